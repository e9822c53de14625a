"""A patient's scores from those of their slides, and the risk that follows."""

from collections.abc import Sequence
from dataclasses import dataclass

from erlens.core.analysis.layers import Layer
from erlens.core.analysis.pooling import patient_score
from erlens.core.cases.case import Case
from erlens.core.cases.details import Details
from erlens.core.cases.worklist import Entry
from erlens.core.patient_ids import is_primary_tumour
from erlens.core.survival.risk import Risk, accepts, predict
from erlens.core.survival.risk_library import default_risk_model, risk_models
from erlens.core.survival.risk_model import RiskModel
from erlens.core.workspace import Workspace
from erlens.models.card import INDETERMINATE_CALL, ScoreSource
from erlens.models.registry import Model


@dataclass(frozen=True)
class Pooled:
    model: Model
    layer: Layer
    # Each scored slide's value and mm2 of tumour.
    slides: list[tuple[float, float]]
    # Whether the model was trained on this patient.
    learnt: bool

    @property
    def value(self) -> float:
        return patient_score(self.slides)

    @property
    def spread(self) -> float:
        return max(self.slides)[0] - min(self.slides)[0]

    @property
    def calls(self) -> list[str]:
        return [self.model.card.call(value) for value, _ in self.slides]

    @property
    def discordant(self) -> bool:
        return len(set(self.calls) - {INDETERMINATE_CALL}) > 1

    @property
    def source(self) -> ScoreSource:
        return self.model.card.source(self.model.digest)


def pooled_scores(entries: Sequence[Entry]) -> dict[str, Pooled]:
    """Over one case's slides of the primary tumour. A copied file counts once."""
    pooled: dict[str, Pooled] = {}
    marks = [mark for entry in entries if entry.record for mark in entry.record.marks]
    for entry in {entry.record.id: entry for entry in entries if entry.record}.values():
        if entry.result and is_primary_tumour(entry.path.name):
            for key, value in entry.result.scores.items():
                if value is not None:
                    if key not in pooled:
                        model = entry.models[key]
                        learnt = model.card.learnt_from(marks)
                        pooled[key] = Pooled(model, entry.layers[key], [], learnt)
                    pooled[key].slides.append((value, entry.result.tumour_mm2))
    return pooled


def risk_choices(
    workspace: Workspace, details: Details, sources: Sequence[ScoreSource], synthetic: bool
) -> dict[str, RiskModel]:
    """The one to use comes first.

    That is the chosen one, a refined one, one fitted for these scores, or else the default.
    """
    models = {n: m for n, m in risk_models(workspace).items() if synthetic or not m.synthetic}
    receptors = details.known("er"), details.known("her2")
    refined = [
        n for n, m in models.items() if m.is_refined and details.is_refined and m.covers(*receptors)
    ]
    plain = [name for name, model in models.items() if not model.is_refined]
    fitted = [name for name in plain if any(accepts(models[name], s) for s in sources)]
    order = [*refined, *fitted, default_risk_model(models).name, *plain]
    order.sort(key=lambda name: name != details.risk_model)
    return {name: models[name] for name in order}


def activity_for(model: RiskModel, pooled: dict[str, Pooled]) -> Pooled | None:
    return next((score for score in pooled.values() if accepts(model, score.source)), None)


def case_risk(workspace: Workspace, case: Case, pooled: dict[str, Pooled]) -> Risk:
    sources = [score.source for score in pooled.values()]
    model = next(iter(risk_choices(workspace, case.details, sources, case.synthetic).values()))
    score = activity_for(model, pooled)
    patient = case.details.patient(model, *((score.value, score.source) if score else (None, None)))
    risk = predict(model, patient).summary
    risk.notes += case.details.cautions
    return risk

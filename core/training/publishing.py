"""From what a run learnt to a model with its card, a risk model and a cohort column."""

from dataclasses import dataclass

import pandas as pd

from erlens.core.cohorts.cohort import Cohort, save_cohort, stored_cohort
from erlens.core.cohorts.selection import Filter, Sample
from erlens.core.cohorts.vocabulary import LUMINAL
from erlens.core.history import Change
from erlens.core.patient_ids import patient_keys
from erlens.core.reports.wording import p_phrase, with_limits
from erlens.core.survival.regression import regress
from erlens.core.survival.risk_fitting import fit_risk_model
from erlens.core.survival.risk_library import save_risk_model
from erlens.core.survival.risk_validation import RELAPSE_ENDPOINTS
from erlens.core.training import runs
from erlens.core.training.check import Check
from erlens.core.training.dataset import roster_of
from erlens.core.training.evaluation import Scored, evaluate
from erlens.core.training.held_out_slides import held_out_slides
from erlens.core.training.outcome import Evaluation
from erlens.core.training.splits import Folds
from erlens.core.workspace import Workspace
from erlens.models.card import Calibration, ModelCard, Pooling, ScoreSource
from erlens.models.errors import UserError
from erlens.models.registry import Encoder, Head, Model, save_model
from erlens.models.roster import Roster


@dataclass(frozen=True)
class Learnt:
    encoder: Encoder
    head: Head
    pooling: Pooling
    calibration: Calibration | None
    method: str
    patients: list[str]
    folds: Folds
    held_out: list[Scored]


def publish(workspace: Workspace, checked: Check, name: str, learnt: Learnt) -> runs.Outcome:
    data, target = checked.data, checked.targets[name]
    assert data is not None
    evaluation, table = evaluate(learnt.held_out, data, target)
    about = data.cohort.about
    synthetic = about.synthetic or learnt.held_out[0].bag.synthetic
    slides = f"{about.slide_kind or 'synthetic' * synthetic} slides".strip()
    files = "feature files" if checked.from_feature_files else slides
    source = f"{files} of {len(set(learnt.patients)):,} patients of {about.name}"
    card = _card(
        checked,
        learnt,
        evaluation,
        name=name,
        task=target.task,
        target=target.column,
        classes=target.classes,
        output="rank" if checked.request.recipe == "features" else "probability",
        synthetic=synthetic,
        population=f"The column {target.column}, and {source}.",
        summary=f"Learnt {target.column} from {source}.",
        credit=f"Data: {about.source}.",
        held_out=roster_of(data.marks(slide.bag.name for slide in learnt.held_out)),
    )
    model = Model(card, learnt.encoder, learnt.head)
    save_model(model, workspace.models)
    origin = card.source(model.digest)
    by_slide = held_out_slides(learnt.held_out, table, data, target)
    runs.save_predictions(
        workspace, checked.request.name, name, data.with_outcomes(table), by_slide
    )
    change = Change(
        action=f"Added the held-out scores of {name}", subject=checked.request.cohort or ""
    )
    with workspace.transaction(change):
        if stored := stored_cohort(workspace, checked.request.cohort or ""):
            save_cohort(workspace, _with_scores(stored, origin, table["score"]), replace=True)
    outcome = runs.Outcome(
        model=name,
        evidence=card.evidence,
        split=learnt.folds.description,
        synthetic=synthetic,
        **dict(evaluation),
    )
    if card.task == "er_activity":
        scored = _with_scores(data.cohort, origin, table["score"])
        scored.about.synthetic = synthetic
        _add_risk(workspace, scored, origin, outcome)
    return outcome


def publish_tumour(
    workspace: Workspace,
    checked: Check,
    learnt: Learnt,
    evaluation: Evaluation,
    synthetic: bool,
) -> runs.Outcome:
    source = f"{'synthetic ' * synthetic}tiles of {len(set(learnt.patients)):,} patients"
    card = _card(
        checked,
        learnt,
        evaluation,
        name=checked.request.name,
        task="tumour",
        classes=("not tumour", "tumour"),
        output="probability",
        synthetic=synthetic,
        population=f"Labelled {source}.",
        summary=f"Learnt from {source}. Check it by eye.",
        credit="",
    )
    save_model(Model(card, learnt.encoder, learnt.head), workspace.models)
    return runs.Outcome(
        model=card.name,
        evidence=card.evidence,
        split=learnt.folds.description,
        synthetic=synthetic,
        **dict(evaluation),
    )


def _card(checked: Check, learnt: Learnt, evaluation: Evaluation, **fields: object) -> ModelCard:
    method = (
        f"Recipe {checked.request.recipe}, {learnt.method}. Tested by {learnt.folds.description}."
    )
    patients = set(learnt.patients)
    files = [item.name for item in checked.inputs if item.patient in patients]
    shared = {
        "encoder": learnt.encoder.spec,
        "pooling": learnt.pooling,
        "calibration": learnt.calibration,
        "trained_on": roster_of(checked.data.marks(files)) if checked.data else Roster.of(patients),
        "licence": f"Encoder licence: {learnt.encoder.spec.licence}.",
        "performance": evaluation.measurements,
        "limits": [method, *checked.encoder_lines(learnt.encoder.reads_slides)],
    }
    return ModelCard.model_validate(shared | fields)


def _column(origin: ScoreSource) -> str:
    """Not the bare name, as a model called "er" would overwrite the patients' own column."""
    return f"{origin.model} (held out)"


def _with_scores(cohort: Cohort, origin: ScoreSource, held_out: pd.Series) -> Cohort:
    name, about = _column(origin), cohort.about
    update = {
        "scores": about.scores | {name: origin},
        "titles": about.titles | {name: origin.title},
    }
    column = held_out.reindex(patient_keys(cohort.patients["patient"])).to_numpy()
    return Cohort(about.model_copy(update=update), cohort.patients.assign(**{name: column}))


def _add_risk(
    workspace: Workspace, cohort: Cohort, origin: ScoreSource, outcome: runs.Outcome
) -> None:
    """The ER paper's Cox model on held-out scores: always reported, kept if it may be used."""
    endpoint = next((e for e in (*RELAPSE_ENDPOINTS, "os") if e in cohort.endpoints), None)
    if endpoint is None or not {"age", "stage"} <= set(cohort.variables):
        return
    luminal = [Filter("receptor_group", "=", (LUMINAL,))] * ("receptor_group" in cohort.variables)
    column = _column(origin)
    try:
        sample = Sample.of(cohort, luminal).having(column)
        full, plain = (
            regress(sample, endpoint, [*more, "age", "stage"])[0] for more in ([column], [])
        )
        term = full.terms[column]
        outcome.notes.append(
            f"Cox model of {endpoint.upper()} on {full.n:,} patients with {full.events} "
            "events: hazard ratio "
            f"{with_limits(term.hazard_ratio)} per SD of the score, {p_phrase(term.p)}. C-index "
            f"{full.concordance:.3f}, against {plain.concordance:.3f} for age and stage alone."
        )
        if origin.evidence == "patient":
            risk = fit_risk_model(sample, endpoint, f"{origin.model[:59]}-risk", column)
            save_risk_model(risk, workspace.risk_models)
            outcome.risk_model = risk.name
    except UserError as error:
        outcome.notes.append(f"No risk model. {error}")

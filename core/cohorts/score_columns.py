"""Slides' scores as columns. Each holds one version of one model, by one method."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from erlens.core.analysis.kept import METHOD_VERSION
from erlens.core.analysis.pooling import patient_score
from erlens.core.cohorts.cohort import Cohort
from erlens.core.store.models import active_models, library
from erlens.core.store.slides import SlideScore
from erlens.core.workspace import Workspace
from erlens.models.card import ScoreSource
from erlens.models.registry import Model


def with_slide_scores(
    workspace: Workspace, cohort: Cohort, scores: Iterable[tuple[str, SlideScore]]
) -> Cohort:
    """Each score comes with its patient, whose slides are pooled by their area of tumour."""
    comparable = defaultdict(list)
    for patient, kept in scores:
        comparable[kept.version].append((patient, kept))
    if not comparable:
        return cohort
    models = library(workspace)
    tumour = active_models(workspace, cohort.about.synthetic)["tumour"].digest
    held_out = {source.digest: column for column, source in cohort.about.scores.items()}
    columns, added = {}, []
    for group in comparable.values():
        values = cohort.patients["patient"].map(_by_patient(group))
        source = _source([kept.source for _, kept in group], models)
        marks = _marks(group[0][1], source, models, tumour)
        if not marks and (column := held_out.get(source.digest)):
            columns[column] = cohort.patients[column].fillna(values)
            continue
        name = "-".join([source.model, *marks])
        name += f"-{source.digest[:6]}" * (name in cohort.patients)
        title = ", ".join([source.title, *marks.values()])
        added.append((bool(marks), name, source, title, values))
    about = cohort.about.model_copy(deep=True)
    # Current ones come first, as a risk model takes the first column of its image model.
    for _, name, source, title, values in sorted(added, key=lambda column: column[:2]):
        columns[name], about.scores[name], about.titles[name] = values, source, title
    return Cohort(about, cohort.patients.assign(**columns))


def _by_patient(scores: Iterable[tuple[str, SlideScore]]) -> dict[str, float]:
    slides = defaultdict(list)
    for patient, kept in scores:
        slides[patient].append((kept.value, kept.tumour_mm2))
    return {patient: patient_score(own) for patient, own in slides.items()}


def _is_current(source: ScoreSource, models: Mapping[str, Model]) -> bool:
    return source.model in models and models[source.model].digest == source.digest


def _source(sources: Iterable[ScoreSource], models: Mapping[str, Model]) -> ScoreSource:
    """The same weights may have scored under two names, or at two evidence levels."""
    source = min(set(sources), key=lambda s: (not _is_current(s, models), s.model, s.evidence))
    if _is_current(source, models):
        return models[source.model].card.source(source.digest)
    return source


def _marks(
    kept: SlideScore, source: ScoreSource, models: Mapping[str, Model], tumour: str
) -> dict[str, str]:
    """Each way that it differs from a score made now, as worded in a name and in a title."""
    marks = {}
    if not _is_current(source, models):
        marks[source.digest[:6]] = f"earlier version {source.digest[:6]}"
    if kept.method != METHOD_VERSION:
        marks[f"method-{kept.method or 'unknown'}"] = f"earlier method {kept.method or ''}".strip()
    if kept.tumour_digest not in ("", tumour):
        marks[f"tumour-{kept.tumour_digest[:6]}"] = f"other tumour model {kept.tumour_digest[:6]}"
    return marks

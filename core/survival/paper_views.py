"""The ER paper's comparisons, for cohorts that have the columns."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from erlens.core.cohorts.cohort import Cohort
from erlens.core.cohorts.selection import Filter, Sample, Split
from erlens.core.cohorts.values import plain
from erlens.core.cohorts.vocabulary import LUMINAL, TNBC
from erlens.core.survival.comparison import Comparison, compare, compare_by
from erlens.core.survival.risk_library import risk_models
from erlens.core.survival.risk_model import RiskModel
from erlens.core.survival.risk_validation import RISK_GROUPS, RISK_GROUPS_MEANING, risk_groups
from erlens.core.workspace import Workspace

RISK_VIEW = "Low risk, high risk and TNBC"
View = Callable[[Sample, str, float | None], Comparison]


def activity_columns(cohort: Cohort) -> list[str]:
    """Measured ER activity, then image models' scores of it."""
    measured = [
        column
        for column in cohort.variables
        if plain(column).replace("_", " ").startswith(("eeres", "er activity"))
        and column not in cohort.about.scores
        and pd.api.types.is_numeric_dtype(cohort.patients[column])
    ]
    return measured + [
        c for c, source in cohort.about.scores.items() if source.task == "er_activity"
    ]


def receptor_groups(sample: Sample, endpoint: str, limit: float | None) -> Comparison:
    return compare_by(_only(sample, LUMINAL, TNBC), endpoint, "receptor_group", None, limit)


def high_and_low_activity(
    column: str, sample: Sample, endpoint: str, limit: float | None
) -> Comparison:
    """Split at the median, which does not look at outcomes."""
    luminal = _only(sample, LUMINAL) if "receptor_group" in sample.rows else sample
    return compare_by(luminal, endpoint, column, Split("median"), limit)


def risk_groups_and_tnbc(
    model: RiskModel, sample: Sample, endpoint: str, limit: float | None
) -> Comparison:
    sample = _only(sample, LUMINAL, TNBC)
    _, judged = risk_groups(model, _only(sample, LUMINAL))
    names = judged["group"].astype(object).reindex(sample.rows.index)
    names = names.mask(sample.rows["receptor_group"] == TNBC, TNBC)
    follow_up = sample.keeping(names.notna(), "Lacks a value that the risk model needs").followed(
        endpoint, limit
    )
    comparison = compare(
        follow_up, pd.Categorical(names[follow_up.sample.rows.index], [*RISK_GROUPS, TNBC])
    )
    comparison.summary.notes.append(RISK_GROUPS_MEANING)
    if judged["learnt"].any():
        comparison.summary.notes.append(
            f"'{model.name}' was fitted on {judged['learnt'].sum()} of these patients, so the gap "
            "between its risk groups is optimistic."
        )
    return comparison


def view_models(workspace: Workspace) -> dict[str, RiskModel]:
    """Those on age and stage, as in the paper. The first is the default."""
    return {name: model for name, model in risk_models(workspace).items() if not model.is_refined}


def available_views(cohort: Cohort, model: RiskModel) -> dict[str, View]:
    groups = set(cohort.patients.get("receptor_group", ()))
    views: dict[str, View] = {}
    if {LUMINAL, TNBC} <= groups:
        views["ER+/HER2- against TNBC"] = receptor_groups
    for column in activity_columns(cohort):
        views[f"High against low {cohort.title(column)}"] = partial(high_and_low_activity, column)
    if {LUMINAL, TNBC} <= groups and {"age", "stage"} <= set(cohort.variables):
        views[RISK_VIEW] = partial(risk_groups_and_tnbc, model)
    return views


def _only(sample: Sample, *groups: str) -> Sample:
    return sample.filtered([Filter("receptor_group", "=", groups)])

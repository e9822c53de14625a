"""Tests a frozen risk model on patients that it has not seen."""

import numpy as np
import pandas as pd

from erlens.core.cohorts.selection import FollowUp, Sample
from erlens.core.survival.comparison import Comparison, compare
from erlens.core.survival.concordance import concordance
from erlens.core.survival.incidence import observed_incidence
from erlens.core.survival.kaplan_meier import Estimate
from erlens.core.survival.risk_inputs import competing_deaths, identities, with_inputs
from erlens.core.survival.risk_library import record_validation
from erlens.core.survival.risk_model import (
    HORIZONS,
    MIN_AT_RISK,
    USUAL_HORIZON,
    CalibrationBin,
    RiskModel,
    Validation,
)
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError

RELAPSE_ENDPOINTS = ("pfs", "rfs", "dfs")
RISK_GROUPS = ("Low risk", "High risk")
RISK_GROUPS_MEANING = (
    "As in the ER paper, high risk is the top tenth of the model's own cohort. Everyone else is "
    "called low risk, which many are not."
)


def risk_groups(model: RiskModel, sample: Sample) -> tuple[Sample, pd.DataFrame]:
    """The patients that the model can judge, with a row of its verdicts for each.

    The columns named by a month hold the risk by then.
    """
    column = _activity_column(model, sample)
    sample, inputs = with_inputs(sample, model.inputs, column, model.stage_prefix)
    rows = sample.rows
    inside = pd.Series(True, rows.index)
    if model.receptor_groups and "receptor_group" in rows:
        inside = rows["receptor_group"].isin(model.receptor_groups)
    for name in model.receptors.keys() & set(rows):
        inside &= rows[name].isna() | (rows[name] == model.receptors[name])
    sample, inputs = sample.keeping(inside, "Outside the model's receptor group"), inputs[inside]
    index, risks = model.index(inputs), model.risks(inputs)
    judged: dict[str | int, object] = {
        "index": index,
        "group": pd.Categorical.from_codes(model.is_high_risk(index).astype(int), RISK_GROUPS),
        "learnt": model.trained_on.includes(identities(sample.rows)),
        **{m: risks[:, m] for m in HORIZONS if m <= min(USUAL_HORIZON, model.last_month)},
    }
    return sample, pd.DataFrame(judged, sample.rows.index)


def validate(
    model: RiskModel, sample: Sample, endpoint: str | None = None
) -> tuple[Validation, Comparison]:
    """A progression model is tested on relapse where the cohort records only that."""
    alike = RELAPSE_ENDPOINTS if model.endpoint in RELAPSE_ENDPOINTS else ()
    usable = [e for e in (model.endpoint, *alike) if e in sample.cohort.endpoints]
    endpoint = endpoint or next(iter(usable), model.endpoint)
    sample, judged = risk_groups(model, sample.followed(endpoint).sample)
    if judged["learnt"].all():
        raise UserError(
            f"'{model.name}' was fitted on these patients, so they cannot test it. "
            "Choose another cohort or another model."
        )
    sample = sample.keeping(~judged["learnt"], "The model was fitted on this patient")
    return assess(model, sample.followed(endpoint), judged)


def validate_for_card(
    workspace: Workspace, model: RiskModel, sample: Sample, endpoint: str | None = None
) -> tuple[Validation, Comparison]:
    """Made-up patients say nothing of a real model, so their test is not kept."""
    validation, by_group = validate(model, sample, endpoint)
    if model.synthetic or not sample.cohort.about.synthetic:
        record_validation(workspace, model, validation)
    return validation, by_group


def assess(
    model: RiskModel, follow_up: FollowUp, judged: pd.DataFrame
) -> tuple[Validation, Comparison]:
    """`judged` is as `risk_groups` gives it."""
    sample = follow_up.sample
    judged = judged.loc[sample.rows.index]
    index = concordance(follow_up.months, follow_up.event, judged["index"].to_numpy())
    by_group = compare(follow_up, judged["group"].array)
    reached = [m for m in HORIZONS if m in judged and np.sum(follow_up.months >= m) >= MIN_AT_RISK]
    month = max(reached, default=None)
    validation = Validation(
        cohort=sample.cohort.about.name,
        chosen=sample.filters_in_words(),
        endpoint=follow_up.endpoint,
        n=len(judged),
        events=int(follow_up.event.sum()),
        concordance=index.value,
        concordance_interval=(index.low, index.high),
        horizon=month,
        calibration=_calibration(model, follow_up, judged[month], month) if month else [],
        risk_group_p=by_group.summary.logrank_p,
        left_out=sample.left_out_counts,
    )
    return validation, by_group


def _calibration(
    model: RiskModel, follow_up: FollowUp, predicted: pd.Series, month: int
) -> list[CalibrationBin]:
    count = int(np.clip(follow_up.event.sum() // 10, 2, 5))
    bins = np.searchsorted(np.quantile(predicted, np.arange(1, count) / count), predicted)
    competing = competing_deaths(follow_up) & model.is_refined
    calibration = []
    for rows in (bins == index for index in np.unique(bins)):
        months = follow_up.months[rows]
        lines = observed_incidence(months, follow_up.event[rows], competing[rows], month)
        values = np.array(lines)[:, month]
        known = np.isfinite(values) & (month <= months.max() or values[0] == 1)
        observed = Estimate(*(v if k else None for v, k in zip(values, known, strict=True)))
        calibration.append(
            CalibrationBin(n=int(rows.sum()), predicted=predicted[rows].mean(), observed=observed)
        )
    return calibration


def _activity_column(model: RiskModel, sample: Sample) -> str | None:
    if model.activity is None:
        return None
    scores, wanted = sample.cohort.about.scores, model.activity.source
    if wanted is None:
        return sample.cohort.column(model.activity.column)
    for column, source in scores.items():
        if source.digest == wanted.digest:
            return column
    raise UserError(
        f"'{model.name}' needs scores from '{wanted.model}'. Analyse this cohort's slides with it."
    )

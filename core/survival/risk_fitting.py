"""Fits a risk model on one cohort."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from erlens.core.cohorts.selection import FollowUp, Sample, levels
from erlens.core.cohorts.vocabulary import NEGATIVE, POSITIVE
from erlens.core.survival.equation import Equation, fit_equation
from erlens.core.survival.incidence import observed_incidence
from erlens.core.survival.kaplan_meier import Curve
from erlens.core.survival.risk_inputs import (
    competing_deaths,
    identities,
    stage_prefixes,
    with_inputs,
)
from erlens.core.survival.risk_model import HORIZONS, MIN_AT_RISK, REFINING, Activity, RiskModel
from erlens.models.card import model_name
from erlens.models.errors import UserError
from erlens.models.roster import Roster

# The way that each is known to move the risk.
_DIRECTIONS = {"years_under_45": 1, "log_size": 1, "log_nodes": 1, "grade": 1, "pr": -1}


def fit_risk_model(
    sample: Sample, endpoint: str, name: str, activity: str | None = None
) -> RiskModel:
    """On age and stage, and on the column `activity` if one is given."""
    source = sample.cohort.about.scores.get(activity or "")
    if source and source.evidence != "patient":
        raise UserError(
            f"'{source.model}' is {source.evidence}: it is not shown to work for patients, so its "
            "scores cannot feed a risk. Use a patient-level model or a measured score."
        )
    terms = ["age", "stage", *["activity"] * bool(activity)]
    sample, inputs = with_inputs(sample, terms, activity)
    follow_up = sample.followed(endpoint)
    inputs = inputs.loc[follow_up.sample.rows.index]
    followed = int((follow_up.months >= HORIZONS[0]).sum())
    if followed < MIN_AT_RISK:
        raise UserError(
            f"Only {followed} patients were followed for a year, and a risk "
            f"model needs {MIN_AT_RISK}. Include more patients, or check the time's unit."
        )
    data, last = (follow_up.months, follow_up.event, inputs), int(follow_up.months.max())
    equation, fit = fit_equation(*data, terms, last)
    model = _model(name, follow_up, inputs, equation)
    if activity:
        simpler, simpler_fit = fit_equation(*data, terms[:2], last)
        model.activity = Activity(
            column=activity,
            source=source,
            sd=inputs["activity"].std(),
            age_and_stage=simpler,
            added_p=fit.likelihood_ratio(simpler_fit)[2],
        )
    return model


def fit_refined_model(
    sample: Sample, everyone: Sample, endpoint: str, name: str, terms: Sequence[str]
) -> RiskModel:
    """Cause-specific Cox models to 15 years.

    Other deaths do not depend on the receptors, so they are fitted on `everyone`, by age alone.
    Overall survival is breast-cancer death and those together.
    """
    last, cause = HORIZONS[-1], "dss" if endpoint == "os" else endpoint
    sample, inputs = with_inputs(sample, ["age", *REFINING, "pr"])
    own, all_followed = (s.followed(cause, last) for s in (sample, everyone.having("age")))
    inputs, kept = inputs.loc[own.sample.rows.index], list(terms)
    while True:
        equation, fit = fit_equation(own.months, own.event, inputs, kept, last)
        # In a small group a term can point the wrong way by chance, and would mislead a patient.
        agreement = fit.coef / fit.se * [_DIRECTIONS.get(term, 0) for term in kept]
        if agreement.min() >= 0:
            break
        del kept[agreement.argmin()]
    competing, _ = fit_equation(
        all_followed.months, competing_deaths(all_followed), all_followed.sample.rows, ["age"], last
    )
    return _model(name, own.sample.followed(endpoint, last), inputs, equation, competing)


def _model(
    name: str,
    follow_up: FollowUp,
    inputs: pd.DataFrame,
    equation: Equation,
    competing: Equation | None = None,
) -> RiskModel:
    sample, times = follow_up.sample, (follow_up.months, follow_up.event)
    rows, months = sample.rows, range(len(equation.hazard))
    others = competing_deaths(follow_up) & (competing is not None)
    whole = sample.followed(follow_up.endpoint)
    statuses = {name: levels(rows.get(name, pd.Series())) for name in ("er", "her2")}
    model = RiskModel(
        name=model_name(name),
        endpoint=follow_up.endpoint,
        cohort=sample.cohort.about.name,
        population=_population(sample),
        receptor_groups=_receptor_groups(rows),
        receptors={n: str(s[0]) for n, s in statuses.items() if s in ([POSITIVE], [NEGATIVE])},
        stage_prefix=stage_prefixes(rows).iloc[0],
        synthetic=sample.cohort.about.synthetic,
        n=len(rows),
        events=int(follow_up.event.sum()),
        left_out=sample.left_out_counts,
        median_follow_up=Curve.fit(whole.months, ~whole.event).median().value,
        equation=equation,
        competing=competing,
        at_risk=Curve.fit(*times).at_risk_at(np.array(months)).tolist(),
        cohort_survival=(1 - observed_incidence(*times, others, months[-1])[0]).round(5).tolist(),
        percentiles=[],
        trained_on=Roster.of(identities(rows)),
    )
    model.percentiles = np.percentile(model.index(inputs), np.arange(101)).round(12).tolist()
    return model


def _receptor_groups(rows: pd.DataFrame) -> list[str]:
    return [str(group) for group in levels(rows.get("receptor_group", pd.Series()))]


def _population(sample: Sample) -> str:
    rows, name = sample.rows, sample.cohort.about.name
    groups = _receptor_groups(rows)
    chosen = sample.filters_in_words(but="receptor_group")
    who = f"patients of {name}" + f" with {chosen}" * bool(chosen)
    by_receptor = {each.column for each in sample.filters} & {"receptor_group", "er", "pr", "her2"}
    if 0 < len(groups) <= 2 and rows["receptor_group"].notna().all():
        return f"{' or '.join(groups)} {who}"
    if "receptor_group" in by_receptor:
        return f"{', '.join(groups)} {who}"
    return who if by_receptor else f"{who}, all receptor subtypes together"

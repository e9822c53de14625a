"""Survival of groups side by side: curves, tests, hazard ratios and restricted means."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from pydantic import BaseModel

from erlens.core.cohorts.selection import FollowUp, Sample, Split, groups_of
from erlens.core.survival.cox import fit_cox
from erlens.core.survival.kaplan_meier import Z95, Curve, Estimate
from erlens.core.survival.logrank import holm, logrank, pair_p
from erlens.models.errors import UserError

LANDMARK_MONTHS = (36, 60, 120)
FEW_EVENTS = 10


class Landmark(BaseModel):
    survival: float | None
    interval: tuple[float | None, float | None]
    at_risk: int


class Group(BaseModel):
    name: str
    n: int
    events: int
    # Each of these is [value, low, high].
    median: Estimate
    restricted_mean: Estimate
    hazard_ratio: Estimate | None
    months: dict[int, Landmark]


class Pair(BaseModel):
    groups: tuple[str, str]
    p: float
    holm_p: float


class Summary(BaseModel):
    endpoint: str
    n: int
    events: int
    groups: list[Group]
    logrank_chi2: float | None
    logrank_df: int | None
    logrank_p: float | None
    pairwise: list[Pair]
    restricted_mean_months: float
    left_out: dict[str, int]
    notes: list[str]


@dataclass(frozen=True)
class Comparison:
    summary: Summary
    curves: dict[str, Curve]
    sample: Sample
    # What the groups are of.
    title: str


def compare_by(
    sample: Sample,
    endpoint: str,
    column: str | None,
    split: Split | None = None,
    limit: float | None = None,
) -> Comparison:
    """A number is split among the patients who are compared. No column gives one curve."""
    follow_up = (sample.having(column) if column else sample).followed(endpoint, limit)
    rows = follow_up.sample.rows
    if column is None:
        return compare(
            follow_up, pd.Categorical.from_codes(np.zeros(len(rows), int), ["All patients"])
        )
    return compare(follow_up, groups_of(rows[column], split), sample.cohort.title(column))


def compare(follow_up: FollowUp, groups: pd.Categorical, title: str = "") -> Comparison:
    groups = groups.remove_unused_categories()
    months, event, codes = follow_up.months, follow_up.event, groups.codes
    names = list(groups.categories)
    curves = {
        name: Curve.fit(months[codes == i], event[codes == i]) for i, name in enumerate(names)
    }
    overall = logrank(months, event, codes)
    notes = []
    if len(names) == 1:
        notes.append("There is only one group, so there is nothing to test.")
    elif overall is None:
        notes.append("No event happened while two groups were followed, so there is no test.")
    elif event.sum() < FEW_EVENTS:
        notes.append(f"With only {event.sum()} events, the p-value is a rough guide at best.")
    ratios = _hazard_ratios(follow_up, codes, curves, notes) if overall else {}
    # The longest time that every group's curve reaches.
    horizon = float(min(curve.months[-1] for curve in curves.values()))
    summary = Summary(
        endpoint=follow_up.endpoint,
        n=len(months),
        events=int(event.sum()),
        groups=[_group(name, curve, ratios.get(name), horizon) for name, curve in curves.items()],
        logrank_chi2=overall.chi2 if overall else None,
        logrank_df=overall.df if overall else None,
        logrank_p=overall.p if overall else None,
        pairwise=_pairwise(follow_up, codes, names),
        restricted_mean_months=horizon,
        left_out=follow_up.sample.left_out_counts,
        notes=notes,
    )
    return Comparison(summary, curves, follow_up.sample, title)


def _group(name: str, curve: Curve, ratio: Estimate | None, horizon: float) -> Group:
    mean, se = curve.restricted_mean(horizon)
    points = {month: curve.at(month) for month in LANDMARK_MONTHS}
    return Group(
        name=name,
        n=int(curve.at_risk[0]),
        events=int(curve.events.sum()),
        median=curve.median(),
        restricted_mean=Estimate(mean, max(mean - Z95 * se, 0), min(mean + Z95 * se, horizon)),
        hazard_ratio=ratio,
        months={
            month: Landmark(
                survival=value, interval=(low, high), at_risk=int(curve.at_risk_at(month))
            )
            for month, (value, low, high) in points.items()
        },
    )


def _hazard_ratios(
    follow_up: FollowUp, codes: np.ndarray, curves: dict[str, Curve], notes: list[str]
) -> dict[str, Estimate]:
    """Against the first group that has events. A group with none has no finite ratio."""
    names = list(curves)
    eventful = [code for code, name in enumerate(names) if curves[name].events.any()]
    notes += [
        f"{name} has no events, so it has no hazard ratio."
        for code, name in enumerate(names)
        if code not in eventful
    ]
    if len(eventful) < 2:
        return {}
    rows, others = np.isin(codes, eventful), [names[code] for code in eventful[1:]]
    x = (codes[rows, None] == eventful[1:]).astype(float)
    try:
        fit = fit_cox(follow_up.months[rows], follow_up.event[rows], x, others)
    except UserError as error:
        notes.append(f"No hazard ratios. {error}")
        return {}
    if fit.proportional_hazards_p()[1] < 0.05:
        notes.append(
            "The hazards are not proportional: each ratio is an average over time, and the "
            "restricted mean is the safer summary."
        )
    limits = np.exp(fit.coef[:, None] + Z95 * np.outer(fit.se, [0, -1, 1]))
    ratios = {name: Estimate(*row) for name, row in zip(others, limits.tolist(), strict=True)}
    return {names[eventful[0]]: Estimate(1.0, None, None), **ratios}


def _pairwise(follow_up: FollowUp, codes: np.ndarray, names: list[str]) -> list[Pair]:
    tested = {}
    for first, second in combinations(range(len(names)), 2):
        rows = (codes == first) | (codes == second)
        p = pair_p(follow_up.months[rows], follow_up.event[rows], codes[rows] == first)
        if p is not None:
            tested[names[first], names[second]] = p
    adjusted = holm(np.array(list(tested.values())))
    return [
        Pair(groups=pair, p=p, holm_p=holm_p)
        for (pair, p), holm_p in zip(tested.items(), adjusted, strict=True)
    ]

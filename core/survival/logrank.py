"""The log-rank test."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc


class LogRank(NamedTuple):
    chi2: float
    df: int
    p: float


class RiskSets:
    """Who is still at risk at each event time, prepared once for many groupings."""

    def __init__(self, months: np.ndarray, event: np.ndarray) -> None:
        times, self.events = np.unique(months[event], return_counts=True)
        self.event = event
        # The number of event times that each patient was there for.
        self.seen = np.searchsorted(times, months, side="right")
        total = self.at_risk(np.zeros(len(months), int), 1)[:, 0]
        self.total = total.astype(float)
        self.spread = self.events * (total - self.events) / np.maximum(total - 1, 1)
        hazard = np.append(0, np.cumsum(self.events / total))
        # Summed over a group, these give its observed minus expected events.
        self.excess = event - hazard[self.seen]

    def at_risk(self, groups: np.ndarray, count: int) -> np.ndarray:
        """Event times by groups."""
        size = (len(self.events) + 1) * count
        leaving = np.bincount(self.seen * count + groups, minlength=size).reshape(-1, count)
        return leaving[:0:-1].cumsum(axis=0)[::-1]


def logrank(months: np.ndarray, event: np.ndarray, groups: np.ndarray) -> LogRank | None:
    """None where no event happened while two groups were at risk."""
    from lifelines.statistics import multivariate_logrank_test

    first = months[event].min(initial=np.inf)
    # Whoever left before the first event adds nothing, and a group of them no degree of freedom.
    rows = months >= first
    if len(np.unique(groups[rows])) < 2 or (event & (months == first))[rows].all():
        return None
    test = multivariate_logrank_test(months[rows], groups[rows], event[rows])
    return LogRank(float(test.test_statistic), test.degrees_of_freedom, float(test.p_value))


def pair_p(months: np.ndarray, event: np.ndarray, first: np.ndarray) -> float | None:
    """Of the patients marked `first` against the others. Twelve groups make 66 such tests."""
    sets = RiskSets(months, event)
    share = sets.at_risk(first.astype(int), 2)[:, 1] / sets.total
    variance = sets.spread @ (share * (1 - share))
    return float(chdtrc(1, sets.excess[first].sum() ** 2 / variance)) if variance > 1e-9 else None


def holm(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p)
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted[np.argsort(order)]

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
    names, codes = np.unique(groups, return_inverse=True)
    sets = RiskSets(months, event)
    share = sets.at_risk(codes, len(names)) / sets.total[:, None]
    covariance = np.diag(sets.spread @ share) - (share.T * sets.spread) @ share
    excess = np.bincount(codes, sets.excess)
    df = int(np.linalg.matrix_rank(covariance, 1e-9))
    if df == 0:
        return None
    chi2 = float(excess @ np.linalg.pinv(covariance, 1e-10) @ excess)
    return LogRank(chi2, df, float(chdtrc(df, chi2)))


def holm(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p)
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted[np.argsort(order)]

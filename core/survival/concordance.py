"""Harrell's C-index, with its infinitesimal jackknife interval, in n log n time."""

import numpy as np

from erlens.core.survival.jackknife import Jackknife
from erlens.core.survival.kaplan_meier import Estimate


def concordance(
    months: np.ndarray, event: np.ndarray, risk: np.ndarray, strata: np.ndarray | None = None
) -> Estimate:
    """Above 0.5 where higher `risk` goes with earlier events. A pair lies within one stratum."""
    return with_influence(months, event, risk, strata).estimate()


def with_influence(
    months: np.ndarray, event: np.ndarray, risk: np.ndarray, strata: np.ndarray | None = None
) -> Jackknife:
    """NaN where no pair can be compared."""
    codes = np.zeros(len(months), int) if strata is None else strata
    pairs, net = np.zeros((2, len(months)))
    for rows in codes == np.unique(codes)[:, None]:
        pairs[rows], net[rows] = _pairs(months[rows], event[rows], risk[rows])
    if not pairs.any():
        return Jackknife(np.nan, np.zeros(len(months)))
    somers = net.sum() / pairs.sum()
    return Jackknife(float(somers + 1) / 2, (net - somers * pairs) / pairs.sum())


def time_order(months: np.ndarray, event: np.ndarray) -> np.ndarray:
    """One who is censored outlives an event at the same time; two events at one time tie."""
    return 2 * np.unique(months, return_inverse=True)[1] + ~event


def _pairs(
    months: np.ndarray, event: np.ndarray, risk: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each patient's comparable pairs, and how many more are concordant than discordant."""
    order, rank = time_order(months, event), np.unique(risk.round(12), return_inverse=True)[1]
    # Each patient as the earlier of a pair, then as the later.
    pairs_first, net_first = _lower_minus_higher(-order, rank, np.ones_like(event))
    pairs_second, net_second = _lower_minus_higher(order, rank, event)
    return pairs_first * event + pairs_second, net_first * event - net_second


def _lower_minus_higher(
    order: np.ndarray, rank: np.ndarray, counted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each patient: the counted ones before, and how many more rank lower than higher."""
    sorting = np.argsort(order[counted], kind="stable")
    ranks, span = rank[counted][sorting], rank.max() + 1
    before = np.searchsorted(order[counted][sorting], order)
    net = np.zeros(len(order), int)
    # Those before a patient split into blocks of powers of two, as in a Fenwick tree.
    for level in range(len(ranks).bit_length()):
        keys = np.sort((np.arange(len(ranks)) >> level) * span + ranks)
        asking = (before >> level) & 1 == 1
        block = (before[asking] >> level) - 1
        wanted = block * span + rank[asking]
        lower = np.searchsorted(keys, wanted) - (block << level)
        higher = ((block + 1) << level) - np.searchsorted(keys, wanted, side="right")
        net[asking] += lower - higher
    return before, net

"""The best cut-point of a marker, with a p that allows for having searched."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.special import chdtrc

from erlens.core.cohorts.selection import FollowUp, Sample, is_numeric
from erlens.core.progress import Progress, silent
from erlens.core.survival.cox import require_events
from erlens.core.survival.logrank import RiskSets
from erlens.models.errors import UserError

QUANTILES = np.linspace(0.1, 0.9, 81)
_BLOCK = 16


@dataclass(frozen=True)
class CutSearch:
    """A patient is "low" at or below a cut."""

    cuts: np.ndarray
    share_low: np.ndarray
    chi2: np.ndarray
    # The largest chi-squared of the same search on each shuffle of the marker.
    shuffled_best: np.ndarray

    @property
    def best(self) -> int:
        return int(self.chi2.argmax())

    @property
    def cut(self) -> float:
        return float(self.cuts[self.best])

    @property
    def uncorrected_p(self) -> float:
        return float(chdtrc(1, self.chi2[self.best]))

    @property
    def corrected_p(self) -> float:
        as_good = np.sum(self.shuffled_best >= self.chi2[self.best] - 1e-9)
        return float(as_good + 1) / (len(self.shuffled_best) + 1)


class BestCut(BaseModel):
    cut: float
    # Corrected for the search.
    p: float
    uncorrected_p: float
    permutations: int
    n: int
    events: int
    left_out: dict[str, int]

    @classmethod
    def found_by(cls, search: CutSearch, follow_up: FollowUp) -> Self:
        return cls(
            cut=search.cut,
            p=search.corrected_p,
            uncorrected_p=search.uncorrected_p,
            permutations=len(search.shuffled_best),
            n=len(follow_up.months),
            events=int(follow_up.event.sum()),
            left_out=follow_up.sample.left_out_counts,
        )


def search_column(
    sample: Sample,
    endpoint: str,
    column: str,
    limit: float | None = None,
    permutations: int = 1000,
    progress: Progress = silent,
) -> tuple[CutSearch, FollowUp]:
    if not is_numeric(sample.rows[column]):
        raise UserError(
            f"'{column}' is not a number, so it has no cut-point. Choose another column."
        )
    follow_up = sample.having(column).followed(endpoint, limit)
    marker = follow_up.sample.rows[column].to_numpy(float)
    search = search_cutpoint(follow_up.months, follow_up.event, marker, permutations, progress)
    return search, follow_up


def search_cutpoint(
    months: np.ndarray,
    event: np.ndarray,
    marker: np.ndarray,
    permutations: int = 1000,
    progress: Progress = silent,
) -> CutSearch:
    require_events(event, 1)
    cuts = np.unique(np.quantile(marker, QUANTILES, method="inverted_cdf"))
    share_low = np.searchsorted(np.sort(marker), cuts, side="right") / len(marker)
    # Ties can push a cut past the range, and leave a group of a few patients.
    within = share_low <= QUANTILES[-1] + 1 / len(marker)
    cuts, share_low = cuts[within], share_low[within]
    if not len(cuts):
        raise UserError("Nearly all patients have the same value, so there is no cut to search.")
    profile = _chi2_by_cut(RiskSets(months, event), len(cuts) + 1)
    bands = np.searchsorted(cuts, marker, side="left")
    rng = np.random.default_rng(0)
    shuffled = np.empty(permutations)
    for index in range(permutations):
        shuffled[index] = profile(rng.permutation(bands)).max()
        if index % 50 == 0:
            progress(index / permutations, "Repeating the search on shuffled values")
    return CutSearch(cuts, share_low, profile(bands), shuffled)


def _chi2_by_cut(sets: RiskSets, count: int) -> Callable[[np.ndarray], np.ndarray]:
    """From each patient's band of the marker, every cut's log-rank chi-squared at once.

    The low group grows by one band at each cut. Its variance needs the square of its number at
    risk, which is a sum over its pairs of patients, each for as long as the earlier one stays.
    """
    linear, quadratic = (
        np.append(0, np.cumsum(sets.spread / sets.total**power))[sets.seen] for power in (1, 2)
    )
    # In order of leaving. Pairs are listed within a block, and only counted between blocks.
    order, padding = np.argsort(sets.seen), (0, -len(sets.seen) % _BLOCK)
    weights = np.pad(quadratic[order], padding).reshape(-1, _BLOCK)
    first, second = np.triu_indices(_BLOCK, 1)
    pair_weights, starts = weights[:, first].ravel(), count * np.arange(len(weights))[:, None]

    def chi2(bands: np.ndarray) -> np.ndarray:
        blocks = np.pad(bands[order], padding, constant_values=count - 1).reshape(-1, _BLOCK)
        low, weight = (
            np.bincount((starts + blocks).ravel(), each, starts.size * count)
            .reshape(-1, count)
            .cumsum(axis=1)
            for each in (None, weights.ravel())
        )
        between = (weight[:-1].cumsum(axis=0) * low[1:]).sum(axis=0)
        later_band = np.maximum(blocks[:, first], blocks[:, second]).ravel()
        pairs = between + np.bincount(later_band, pair_weights, count).cumsum()
        variance = np.bincount(bands, linear - quadratic, count).cumsum() - 2 * pairs
        excess = np.bincount(bands, sets.excess, count).cumsum()
        return (excess**2 / np.maximum(variance, 1e-9))[:-1]

    return chi2

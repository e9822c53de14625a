"""Measures of agreement, with intervals that respect what is and is not independent."""

from collections.abc import Callable

import numpy as np

RESAMPLES = 1000


def auc(truth: np.ndarray, score: np.ndarray) -> float:
    positive = truth.astype(bool)
    positives, negatives = np.sort(score[positive]), np.sort(score[~positive])
    if not (len(positives) and len(negatives)) or np.isnan(score).any():
        return np.nan
    # The mean of the two sides counts a tie as half.
    below = [negatives.searchsorted(positives, side) for side in ("left", "right")]
    return float(np.mean(below)) / len(negatives)


def residuals(values: np.ndarray, held_fixed: np.ndarray) -> np.ndarray:
    design = np.column_stack([np.ones(len(values)), held_fixed])
    return values - design @ np.linalg.lstsq(design, values, rcond=None)[0]


def correlation(a: np.ndarray, b: np.ndarray, held_fixed: np.ndarray | None = None) -> float:
    """Pearson's r; partial where `held_fixed` gives columns to remove from both sides."""
    if held_fixed is not None:
        a, b = residuals(a, held_fixed), residuals(b, held_fixed)
    return float(np.corrcoef(a, b)[0, 1]) if np.ptp(a) and np.ptp(b) else np.nan


def correlation_within(a: np.ndarray, b: np.ndarray, strata: np.ndarray) -> float:
    """Pearson's r once each stratum's means are removed."""
    codes = strata.astype(int)
    sizes = np.bincount(codes).clip(min=1)
    a, b = ((v - (np.bincount(codes, v) / sizes)[codes]).round(12) for v in (a, b))
    return correlation(a, b)


def with_interval(
    statistic: Callable[..., float], groups: np.ndarray, *columns: np.ndarray
) -> tuple[float, tuple[float, float]]:
    """The statistic and its 95% bootstrap interval, resampling whole groups (patients, blocks)."""
    distinct, codes = np.unique(groups, return_inverse=True)
    rng, count = np.random.default_rng(0), len(distinct)
    values = []
    for _ in range(RESAMPLES):
        drawn = np.bincount(rng.integers(count, size=count), minlength=count)
        rows = np.arange(len(codes)).repeat(drawn[codes])
        values.append(statistic(*(column[rows] for column in columns)))
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return round(float(statistic(*columns)), 4), (round(float(low), 4), round(float(high), 4))

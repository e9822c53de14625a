"""Cumulative incidence from cause-specific hazards, by whole months.

One cause alone gives one minus survival. With more, each event rules out the others.
"""

from collections.abc import Sequence

import numpy as np

from erlens.core.survival.kaplan_meier import Curve, log_log_band


def cumulative_incidence(steps: np.ndarray) -> np.ndarray:
    """`steps` has each month's hazard: causes on the first axis and months on the last."""
    total = steps.sum(axis=0)
    falls = -np.diff(np.exp(-total.cumsum(axis=-1)), prepend=1)
    shares = np.divide(steps, total, out=np.zeros_like(steps), where=total > 0)
    return (shares * falls).cumsum(axis=-1)


def incidence_with_limits(
    steps: np.ndarray, covariances: Sequence[np.ndarray], counted: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of the first `counted` causes together, with 95% limits by the delta method.

    `covariances` are those of each cause's steps.
    """
    each = cumulative_incidence(steps)
    risk, free = each[:counted].sum(axis=0), 1 - each.sum(axis=0)
    variance = np.zeros_like(risk)
    for cause, covariance in enumerate(covariances):
        # A step in month s takes patients then, and leaves fewer for the months from s to t.
        slopes = np.tril((cause < counted) * free - (risk[:, None] - risk))
        variance += ((slopes @ covariance) * slopes).sum(axis=1)
    spared = np.clip(1 - risk, 1e-12, 1)
    low, high = log_log_band(spared, variance / spared**2)
    return risk, 1 - high, 1 - low


def observed_incidence(
    months: np.ndarray, event: np.ndarray, competing: np.ndarray, last: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Aalen and Johansen's estimate with its limits, by month up to `last`.

    It is one minus Kaplan-Meier's where nothing competes.
    """
    if not competing.any():
        curve = Curve.fit(months, event)
        at = np.searchsorted(curve.months, np.arange(last + 1), side="right")
        risk, high, low = (1 - np.append(1, s)[at] for s in (curve.survival, curve.low, curve.high))
        return risk, low, high
    steps, covariances = [], []
    for curve in (Curve.fit(months, happened) for happened in (event, competing)):
        within, hazard = np.ceil(curve.months).astype(int), curve.events / curve.at_risk
        sums = [np.bincount(within, hazard / n, last + 1)[: last + 1] for n in (1, curve.at_risk)]
        steps.append(sums[0])
        covariances.append(np.diag(sums[1]))
    return incidence_with_limits(np.array(steps), covariances, 1)

"""Kaplan-Meier curves, with R survival's conventions: Greenwood's variance, log-log intervals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Z95 = 1.959963984540054


class Estimate(NamedTuple):
    """A value and its 95% interval. None where follow-up does not reach that far."""

    value: float | None
    low: float | None
    high: float | None


def log_log_band(survival: np.ndarray, log_variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 95% limits of a survival probability whose logarithm has this variance."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        spread = np.exp(Z95 * np.sqrt(log_variance) / -np.log(survival))
    spread = np.where(survival == 1, 1, spread)
    return survival**spread, survival ** (1 / spread)


@dataclass(frozen=True)
class Curve:
    """One entry for each time at which a patient had the event or was censored."""

    months: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray
    censored: np.ndarray
    survival: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def fit(cls, months: np.ndarray, event: np.ndarray) -> "Curve":
        times, index, leaving = np.unique(months, return_inverse=True, return_counts=True)
        events = np.bincount(index, event).astype(int)
        at_risk = leaving[::-1].cumsum()[::-1]
        survival = np.cumprod(1 - events / at_risk)
        band = log_log_band(survival, _greenwood_terms(at_risk, events).cumsum())
        return cls(times, at_risk, events, leaving - events, survival, *band)

    def at_risk_at(self, months: np.ndarray | float) -> np.ndarray:
        return np.append(self.at_risk, 0)[np.searchsorted(self.months, months)]

    def at(self, month: float) -> Estimate:
        if month > self.months[-1] and self.survival[-1] > 0:
            return Estimate(None, None, None)
        steps = np.searchsorted(self.months, month, side="right")
        values = [np.append(1, line)[steps] for line in (self.survival, self.low, self.high)]
        return Estimate(*(None if np.isnan(value) else float(value) for value in values))

    def median(self) -> Estimate:
        def crossing(line: np.ndarray) -> float | None:
            reached, passed = self.months[line <= 0.5 + 1e-9], self.months[line < 0.5 - 1e-9]
            # A curve that rests at exactly one half has its median midway along that step.
            end = passed[0] if len(passed) else self.months[-1]
            return float(reached[0] + end) / 2 if len(reached) else None

        return Estimate(crossing(self.survival), crossing(self.low), crossing(self.high))

    def restricted_mean(self, horizon: float) -> tuple[float, float]:
        """The area under the curve up to `horizon`, and its standard error."""
        edges = np.concatenate([[0], np.minimum(self.months, horizon), [horizon]])
        areas = np.diff(edges) * np.append(1, self.survival)
        after = areas[::-1].cumsum()[::-1][1:]
        variance = after**2 @ _greenwood_terms(self.at_risk, self.events)
        return float(areas.sum()), float(np.sqrt(variance))


def _greenwood_terms(at_risk: np.ndarray, events: np.ndarray) -> np.ndarray:
    survivors = at_risk - events
    return np.where(survivors > 0, events / at_risk / np.maximum(survivors, 1), 0)

"""Cox regression with Efron's ties, as R's survival package fits it.

It is written on arrays because lifelines loops over event times, which is too slow for a page that
fits a dozen models on every click, and gives no variance for absolute risk. The tests hold it to
both.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from erlens.core.survival.kaplan_meier import Curve
from erlens.models.errors import UserError

MIN_EVENTS = 5
_MAX_STEPS = 25


def require_events(event: np.ndarray, terms: int) -> None:
    needed = max(MIN_EVENTS, 2 * terms)
    if event.sum() < needed:
        raise UserError(
            f"There are only {event.sum()} events, and this needs at least {needed}. "
            "Include more patients, use fewer variables or choose another endpoint."
        )


class _Likelihood:
    """The partial likelihood at one set of coefficients, for patients sorted by time."""

    def __init__(
        self, months: np.ndarray, event: np.ndarray, x: np.ndarray, coef: np.ndarray
    ) -> None:
        self.x, self.event = x, event
        new_time = np.append(True, np.diff(months) > 0)
        starts = np.flatnonzero(new_time)
        self.time = np.cumsum(new_time) - 1
        # From here on, arrays with an entry per event.
        self.event_time = at = self.time[event]
        self.event_months = months[event]
        tied = np.bincount(at)[at]
        self.removed = (np.arange(len(at)) - np.searchsorted(at, at)) / tied
        self.risk = np.exp(np.clip(x @ coef, -200, 200))
        weighted = np.column_stack([self.risk, x * self.risk[:, None]])
        at_risk = weighted[::-1].cumsum(axis=0)[::-1][starts]
        failing = np.add.reduceat(weighted * event[:, None], starts)
        sums = at_risk[at] - self.removed[:, None] * failing[at]
        self.total = sums[:, 0]
        self.mean = sums[:, 1:] / sums[:, :1]
        self.residuals = x[event] - self.mean
        self.value = float(np.log(self.risk[event] / self.total).sum())

    def information(self, weight: np.ndarray | float = 1.0) -> np.ndarray:
        """The sum over events of the risk set's covariance, each times its `weight`."""
        share, times = weight / self.total, self.time[-1] + 1
        exposure = np.bincount(self.event_time, share, times).cumsum()[self.time]
        exposure -= (
            self.event * np.bincount(self.event_time, share * self.removed, times)[self.time]
        )
        return (self.x.T * self.risk * exposure) @ self.x - (self.mean.T * weight) @ self.mean


@dataclass(frozen=True)
class CoxFit:
    names: Sequence[str]
    centre: np.ndarray
    coef: np.ndarray
    covariance: np.ndarray
    log_likelihood: float
    # One for each stratum that has events.
    _strata: list[_Likelihood]
    _overall: Curve

    @property
    def se(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance))

    @property
    def p(self) -> np.ndarray:
        return chdtrc(1, (self.coef / self.se) ** 2)

    def likelihood_ratio(self, nested: "CoxFit") -> tuple[float, int, float]:
        """Chi-squared, its degrees of freedom and p, against a smaller fit to the same patients."""
        chi2 = max(2 * (self.log_likelihood - nested.log_likelihood), 0)
        df = len(self.coef) - len(nested.coef)
        return chi2, df, float(chdtrc(df, chi2))

    def baseline(self, months: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At the covariates' centre: cumulative hazard, its variance, and its drift with `coef`."""
        (fit,) = self._strata
        steps = np.column_stack([1 / fit.total, 1 / fit.total**2, fit.mean / fit.total[:, None]])
        sums = np.vstack([np.zeros(steps.shape[1]), steps.cumsum(axis=0)])
        at = sums[np.searchsorted(fit.event_months, months, side="right")]
        return at[:, 0], at[:, 1], at[:, 2:]

    def proportional_hazards_p(self) -> tuple[np.ndarray, float]:
        """Each term's p and the global one for an effect that changes with time, as cox.zph."""
        curve = self._overall
        before = 1 - np.append(1, curve.survival)
        elapsed = [before[np.searchsorted(curve.months, fit.event_months)] for fit in self._strata]
        mean = np.concatenate(elapsed).mean()
        parts = [(fit, own - mean) for fit, own in zip(self._strata, elapsed, strict=True)]
        score = _total(own @ fit.residuals for fit, own in parts)
        mixed = _total(fit.information(own) for fit, own in parts)
        variance = _total(fit.information(own**2) for fit, own in parts)
        variance -= mixed @ self.covariance @ mixed
        overall = score @ np.linalg.pinv(variance) @ score
        each = score**2 / np.maximum(np.diag(variance), 1e-300)
        return chdtrc(1, each), float(chdtrc(len(score), overall))


def fit_cox(
    months: np.ndarray,
    event: np.ndarray,
    x: np.ndarray,
    names: Sequence[str],
    strata: np.ndarray | None = None,
) -> CoxFit:
    """Patients with the same code in `strata` share a baseline hazard."""
    require_events(event, len(names))
    order = np.argsort(months, kind="stable")
    centre = x.mean(axis=0)
    months, event, x = months[order], event[order], x[order] - centre
    codes = np.zeros(len(x), int) if strata is None else strata[order]
    parts = [
        (months[rows], event[rows], x[rows]) for rows in codes == np.unique(codes[event])[:, None]
    ]
    scale = x.std(axis=0)
    _require_independent(x, scale, names, codes)

    def likelihood(coef: np.ndarray) -> tuple[float, list[_Likelihood]]:
        each = [_Likelihood(*part, coef) for part in parts]
        return sum(part.value for part in each), each

    coef = np.zeros(len(names))
    value, current = likelihood(coef)
    step = np.ones(len(names))
    for _ in range(_MAX_STEPS):
        information = _total(part.information() for part in current) / np.outer(scale, scale)
        strengths, directions = np.linalg.eigh(information)
        if strengths[0] < 1e-8:
            step = directions[:, 0] / scale
            break
        covariance = np.linalg.inv(information) / np.outer(scale, scale)
        step = covariance @ _total(part.residuals.sum(axis=0) for part in current)
        if np.abs(step * scale).max() < 1e-8:
            overall = Curve.fit(months, event)
            return CoxFit(names, centre, coef, covariance, value, current, overall)
        while (trial := likelihood(coef + step))[0] < value - 1e-7:
            step /= 2
        coef, (value, current) = coef + step, trial
    raise UserError(
        f"The fit does not converge: '{names[np.abs(step * scale).argmax()]}' separates the events "
        "completely, as when a group has none. Filter that group out, or leave the variable out."
    )


def _total(parts: Iterable[np.ndarray]) -> np.ndarray:
    return np.sum(list(parts), axis=0)


def _require_independent(
    x: np.ndarray, scale: np.ndarray, names: Sequence[str], strata: np.ndarray
) -> None:
    for name, constant in zip(names, np.ptp(x, axis=0) == 0, strict=True):
        if constant:
            raise UserError(f"'{name}' is the same for all these patients. Leave it out.")
    means = np.array([x[strata == code].mean(axis=0) for code in np.unique(strata)])
    within = x - means[np.unique(strata, return_inverse=True)[1]]
    unexplained = np.abs(np.diag(np.linalg.qr(within / scale, mode="r"))) / np.sqrt(len(x))
    if unexplained.min() < 1e-6:
        name = names[int(np.argmax(unexplained < 1e-6))]
        raise UserError(f"'{name}' only repeats the other variables. Leave one of them out.")

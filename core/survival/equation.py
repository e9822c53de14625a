"""A frozen Cox equation for one cause, and the terms that it makes of a patient's values."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from pydantic import BaseModel

from erlens.core.survival.concordance import concordance
from erlens.core.survival.cox import CoxFit, fit_cox
from erlens.core.survival.kaplan_meier import Estimate

# Any other term is the input of its own name.
_TERMS: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {
    "years_under_45": ("age", lambda age: np.maximum(45 - age, 0)),
    "log_size": ("size", np.log),
    "log_nodes": ("nodes", np.log1p),
}


def input_of(term: str) -> str:
    return _TERMS[term][0] if term in _TERMS else term


def _terms(names: Sequence[str], inputs: pd.DataFrame) -> np.ndarray:
    given = {name: inputs[input_of(name)].to_numpy(float) for name in names}
    return np.column_stack([_TERMS[n][1](x) if n in _TERMS else x for n, x in given.items()])


class Covariate(BaseModel):
    name: str
    coef: float
    centre: float
    # The range of its input in the training data.
    low: float
    high: float


class Equation(BaseModel):
    """The lists of baseline values run by whole months from 0."""

    covariates: list[Covariate]
    covariance: list[list[float]]
    hazard: list[float]
    hazard_variance: list[float]
    hazard_drift: list[list[float]]
    concordance: Estimate

    def offsets(self, inputs: pd.DataFrame) -> np.ndarray:
        """A missing input counts as the training patients' average."""
        terms = _terms([c.name for c in self.covariates], inputs)
        return np.nan_to_num(terms - [c.centre for c in self.covariates])

    def log_hazard(self, inputs: pd.DataFrame) -> np.ndarray:
        return self.offsets(inputs) @ [c.coef for c in self.covariates]

    def steps(self, inputs: pd.DataFrame) -> np.ndarray:
        """Each patient's hazard in each month."""
        return np.outer(np.exp(self.log_hazard(inputs)), np.diff(self.hazard, prepend=0))

    def step_covariance(self, patient: pd.DataFrame) -> np.ndarray:
        """Of one patient's steps, from the baseline and the coefficients, as in R's survfit."""
        gradient = np.outer(self.hazard, self.offsets(patient)[0]) - self.hazard_drift
        slopes = np.diff(gradient, axis=0, prepend=0)
        baseline = np.diag(np.diff(self.hazard_variance, prepend=0))
        relative = np.exp(self.log_hazard(patient)[0])
        return relative**2 * (baseline + slopes @ self.covariance @ slopes.T)


def fit_equation(
    months: np.ndarray, event: np.ndarray, inputs: pd.DataFrame, terms: Sequence[str], last: int
) -> tuple[Equation, CoxFit]:
    """With a baseline up to the month `last`."""
    x = _terms(terms, inputs)
    fit = fit_cox(months, event, x, terms)
    baseline = fit.baseline(np.arange(last + 1))
    hazard, variance, drift = (part.round(10).tolist() for part in baseline)
    ranges = (inputs[input_of(name)].agg(["min", "max"]) for name in terms)
    equation = Equation(
        covariates=[
            Covariate(name=name, coef=coef, centre=centre, low=low, high=high)
            for name, coef, centre, (low, high) in zip(
                terms, fit.coef, fit.centre, ranges, strict=True
            )
        ],
        covariance=fit.covariance.tolist(),
        hazard=hazard,
        hazard_variance=variance,
        hazard_drift=drift,
        concordance=concordance(months, event, x @ fit.coef),
    )
    return equation, fit

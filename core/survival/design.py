"""A cohort's columns as the terms and strata of a Cox model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from erlens.core.cohorts.selection import FollowUp, Sample, groups_of, is_continuous, is_numeric
from erlens.core.survival.cox import CoxFit, fit_cox
from erlens.core.survival.kaplan_meier import Z95, Estimate
from erlens.models.errors import UserError

MAX_STRATA = 100


class Meaning(NamedTuple):
    column: str
    label: str
    # The change in the term that its hazard ratio is given for.
    step: float


@dataclass(frozen=True)
class Design:
    """Every model that is fitted from it is of the same patients."""

    follow_up: FollowUp
    x: pd.DataFrame
    meanings: dict[str, Meaning]
    strata: np.ndarray | None

    @classmethod
    def of(
        cls, follow_up: FollowUp, columns: Sequence[str], strata: Sequence[str] = ()
    ) -> "Design":
        sample = follow_up.sample
        terms = [term for column in dict.fromkeys(columns) for term in _terms(sample, column)]
        x = pd.DataFrame({name: values for name, values, _ in terms})
        meanings = {name: meaning for name, _, meaning in terms}
        return cls(follow_up, x, meanings, _strata(sample, strata) if strata else None)

    def terms_of(self, columns: Sequence[str]) -> list[str]:
        return [name for name, meaning in self.meanings.items() if meaning.column in columns]

    def fit(self, terms: Sequence[str]) -> CoxFit:
        months, event = self.follow_up.months, self.follow_up.event
        return fit_cox(months, event, self.x[list(terms)].to_numpy(), terms, self.strata)

    def risk(self, fit: CoxFit) -> np.ndarray:
        return self.x[list(fit.names)].to_numpy() @ fit.coef


def hazard_ratio(fit: CoxFit, term: str, step: float) -> tuple[Estimate, float]:
    """With its Wald p."""
    at = list(fit.names).index(term)
    limits = np.exp(step * (fit.coef[at] + Z95 * fit.se[at] * np.array([0, -1, 1])))
    return Estimate(*limits.tolist()), float(fit.p[at])


def _terms(sample: Sample, column: str) -> list[tuple[str, np.ndarray, Meaning]]:
    values, title = sample.rows[column], sample.cohort.title(column)
    if values.nunique() < 2:
        raise UserError(f"'{title}' is the same for all these patients. Leave it out.")
    if is_numeric(values):
        # A ratio per unit of a compressed score looks enormous and means little.
        spread = (f"per SD ({values.std():.3g})", values.std())
        usual = spread if is_continuous(values) else ("per unit", 1.0)
        unit, step = {"age": ("per 10 years", 10.0), "stage": ("per stage", 1.0)}.get(column, usual)
        return [(column, values.to_numpy(float), Meaning(column, f"{title}, {unit}", step))]
    groups = groups_of(values)
    reference = groups.value_counts().idxmax()
    return [
        (
            f"{column}={level}",
            np.asarray(groups == level, float),
            Meaning(column, f"{title}: {level} against {reference}", 1.0),
        )
        for level in groups.categories.drop(reference)
    ]


def _strata(sample: Sample, columns: Sequence[str]) -> np.ndarray:
    """Each value is a stratum, as a centre's number is no quantity to split."""
    codes = sample.rows.groupby(list(dict.fromkeys(columns)), observed=True).ngroup().to_numpy()
    if codes.max() >= min(MAX_STRATA, len(codes) / 2):
        titles = " and ".join(map(sample.cohort.title, columns))
        raise UserError(
            f"{titles} would make {codes.max() + 1:,} strata of {len(codes):,} patients. "
            "Stratify by a column with fewer values."
        )
    return codes

"""The results of a cohort's analyses."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Self

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from erlens.api.arguments import FilePath, as_path, checked
from erlens.api.result import Result
from erlens.core.reports import bundle
from erlens.core.reports.print_figures import Width
from erlens.core.reports.summaries import (
    comparison_lines,
    cutpoint_lines,
    fitted_lines,
    regression_lines,
)
from erlens.core.reports.survival_reports import CutpointReport, KmReport, Style, SurvivalReport
from erlens.core.reports.survival_tables import profile_table
from erlens.core.survival.comparison import Group, Summary
from erlens.core.survival.cutpoint import BestCut
from erlens.core.survival.kaplan_meier import Estimate
from erlens.core.survival.regression import Regression
from erlens.core.survival.risk_model import RiskModel


class Publishable(Result):
    _report: SurvivalReport

    @classmethod
    def of(cls, report: SurvivalReport) -> Self:
        result = cls(**report.numbers().model_dump())
        result._report = report
        return result

    @property
    def methods(self) -> str:
        """A paragraph for a paper."""
        return self._report.methods()

    @checked
    def figure(
        self,
        kind: str | None = None,
        *,
        years: bool = False,
        bands: bool = True,
        labels: Mapping[str, str] | None = None,
    ) -> go.Figure:
        """The main figure, or the one that `kind` names. `labels` maps a label to your words."""
        return bundle.figure_of(
            self._report, kind, Style(years=years, bands=bands, labels=labels or {})
        )

    @checked
    def save(
        self,
        path: FilePath,
        kind: str | None = None,
        *,
        width: Width = "double",
        years: bool = False,
        bands: bool = True,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        """A figure as .pdf, .svg or .png, the tables as .html, or the whole analysis as .zip."""
        style = Style(width=width, years=years, bands=bands, labels=labels or {})
        bundle.save_report(self._report, as_path(path), kind, style)


class KaplanMeier(Publishable, Summary):
    _report: KmReport

    @property
    def table(self) -> pd.DataFrame:
        """A row per group. Times are in months, and NaN is a value that was not reached."""
        names = pd.Index([group.name for group in self.groups], name="group")
        return pd.DataFrame([_group_row(group) for group in self.groups], names)

    @property
    def curves(self) -> pd.DataFrame:
        """A row for each time in each group at which a patient had the event or was censored."""
        parts = {
            name: pd.DataFrame(asdict(c)) for name, c in self._report.comparison.curves.items()
        }
        return pd.concat(parts, names=["group"]).reset_index("group").reset_index(drop=True)

    def _lines(self) -> list[str]:
        return comparison_lines(self)


class Cox(Publishable, Regression):
    @property
    def table(self) -> pd.DataFrame:
        """A row per term. `coef` is per unit; the hazard ratio is per the step in `label`."""
        rows = [
            {
                "label": term.label,
                "coef": term.coef,
                "se": term.se,
                **_columns("hazard_ratio", term.hazard_ratio),
                "p": term.p,
                "proportional_hazards_p": term.proportional_hazards_p,
                **_columns("univariable", term.univariable),
                "univariable_p": term.univariable_p,
            }
            for term in self.terms.values()
        ]
        return pd.DataFrame(rows, pd.Index(list(self.terms), name="term"))

    def _lines(self) -> list[str]:
        return regression_lines(self)


class Cutpoint(Publishable, BestCut):
    _report: CutpointReport

    @property
    def table(self) -> pd.DataFrame:
        """A row for each cut that was tried."""
        return profile_table(self._report.search)

    def _lines(self) -> list[str]:
        return cutpoint_lines(self)


@checked
def save_figure(
    figure: go.Figure,
    path: FilePath,
    *,
    width: Width = "double",
    labels: Mapping[str, str] | None = None,
) -> None:
    """Writes a result's `.figure()` as .pdf, .svg or .png, for a journal's column."""
    bundle.save_figure(figure, as_path(path), width, labels or {})


class FittedRisk(Result):
    name: str
    endpoint: str
    n: int
    events: int
    left_out: dict[str, int]
    _model: RiskModel

    @classmethod
    def of(cls, model: RiskModel) -> Self:
        result = cls(**model.model_dump(include=set(cls.model_fields)))
        result._model = model
        return result

    @property
    def concordance(self) -> Estimate:
        """On the patients that it was fitted to."""
        return self._model.equation.concordance

    @property
    def table(self) -> pd.DataFrame:
        """A row per covariate: its coefficient per unit, and that coefficient's standard error."""
        equation = self._model.equation
        columns = {
            "coef": [covariate.coef for covariate in equation.covariates],
            "se": np.sqrt(np.diag(equation.covariance)),
        }
        return pd.DataFrame(columns, pd.Index([c.name for c in equation.covariates], name="term"))

    def _lines(self) -> list[str]:
        return fitted_lines(self._model)


def _group_row(group: Group) -> dict[str, float]:
    row = {
        "n": group.n,
        "events": group.events,
        **_columns("hazard_ratio", group.hazard_ratio or [None] * 3),
        **_columns("median", group.median),
        **_columns("restricted_mean", group.restricted_mean),
    }
    for month, point in group.months.items():
        row |= _columns(f"survival_{month}", [point.survival, *point.interval])
        row[f"at_risk_{month}"] = point.at_risk
    return row


def _columns(name: str, estimate: Sequence[float | None]) -> dict[str, float]:
    names = (name, f"{name}_low", f"{name}_high")
    return dict(zip(names, np.array(estimate, float).tolist(), strict=True))

"""One analysis of a cohort, as its figures, tables and numbers, for every interface."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from pydantic import BaseModel

from erlens.core.cohorts.selection import Sample
from erlens.core.cohorts.vocabulary import ENDPOINTS
from erlens.core.progress import Progress, silent
from erlens.core.reports import methods_text, survival_tables
from erlens.core.reports.cox_figures import auc_figure, forest_figure, subgroup_figure
from erlens.core.reports.print_figures import Width
from erlens.core.reports.survival_figures import cutpoint_figure, kaplan_meier_figure
from erlens.core.reports.wording import p_phrase, p_value, permutation_p_phrase, population
from erlens.core.survival.requests import (
    CoxRequest,
    CutpointRequest,
    KmRequest,
    PaperRequest,
    Request,
)
from erlens.core.workspace import Workspace


class Style(BaseModel, frozen=True):
    width: Width = "double"
    years: bool = False
    bands: bool = True
    # From a label as it is drawn, to the user's words.
    labels: Mapping[str, str] = {}


@dataclass
class SurvivalReport(ABC):
    workspace: Workspace
    request: Request
    # The patients who were asked about, and those of them who were analysed.
    chosen: Sample
    analysed: Sample

    @abstractmethod
    def numbers(self) -> BaseModel: ...

    @abstractmethod
    def figures(self, style: Style) -> dict[str, go.Figure]:
        """The main one first, with their own labels."""

    @abstractmethod
    def tables(self, style: Style) -> dict[str, pd.DataFrame]: ...

    @abstractmethod
    def statistics(self) -> list[str]:
        """The sentences of the methods paragraph that say what was computed."""

    def methods(self) -> str:
        return methods_text.paragraph(self.request, self.analysed, self.statistics())


class KmReport(SurvivalReport):
    def __init__(
        self, workspace: Workspace, sample: Sample, request: KmRequest | PaperRequest
    ) -> None:
        self.comparison = request.run(workspace, sample)
        super().__init__(workspace, request, sample, self.comparison.sample)

    def numbers(self) -> BaseModel:
        return self.comparison.summary

    def figures(self, style: Style) -> dict[str, go.Figure]:
        return {
            "kaplan-meier": kaplan_meier_figure(self.comparison, None, style.years, style.bands)
        }

    def tables(self, style: Style) -> dict[str, pd.DataFrame]:
        summary = self.comparison.summary
        groups = survival_tables.groups_table(summary, style.years)
        if summary.logrank_p is not None:
            groups["Log-rank p"] = [p_value(summary.logrank_p)] + [""] * (len(groups) - 1)
        pairs = {"pairs": survival_tables.pairwise_table(summary)}
        return {"groups": groups} | (pairs if len(summary.pairwise) > 1 else {})

    def statistics(self) -> list[str]:
        return methods_text.comparison(self.comparison, getattr(self.request, "split", None))


class CoxReport(SurvivalReport):
    def __init__(self, workspace: Workspace, sample: Sample, request: CoxRequest) -> None:
        self.regression, analysed = request.run(workspace, sample)
        super().__init__(workspace, request, sample, analysed)

    def numbers(self) -> BaseModel:
        return self.regression

    def figures(self, style: Style) -> dict[str, go.Figure]:
        result = self.regression
        title = f"{population(self.analysed)}. {ENDPOINTS[result.endpoint]}"
        figures = {"forest": forest_figure(result, title)}
        if result.nested and result.nested.auc:
            figures["auc"] = auc_figure(result.nested, title, style.years)
        if result.interactions:
            figures["subgroups"] = subgroup_figure(result, title)
        return figures

    def tables(self, style: Style) -> dict[str, pd.DataFrame]:
        result = self.regression
        tables = {"cox": survival_tables.terms_table(result)}
        if result.added and result.nested:
            tables["nested-models"] = survival_tables.nested_table(result.added, result.nested)
        if result.interactions:
            tables["subgroups"] = survival_tables.subgroups_table(result)
        return tables

    def statistics(self) -> list[str]:
        return methods_text.regression(self.regression)


class CutpointReport(SurvivalReport):
    def __init__(
        self,
        workspace: Workspace,
        sample: Sample,
        request: CutpointRequest,
        progress: Progress = silent,
    ) -> None:
        self.best, self.search, self.comparison = request.run(workspace, sample, progress)
        self.verdict = f"Corrected {permutation_p_phrase(self.best.p, self.best.permutations)}"
        super().__init__(workspace, request, sample, self.comparison.sample)

    def numbers(self) -> BaseModel:
        return self.best

    def figures(self, style: Style) -> dict[str, go.Figure]:
        return {
            "best-cut": kaplan_meier_figure(
                self.comparison, self.verdict, style.years, style.bands
            ),
            "cut-points": cutpoint_figure(self.search, self.comparison.title),
        }

    def tables(self, style: Style) -> dict[str, pd.DataFrame]:
        best = self.best
        row: dict[str, Any] = {
            "Marker": self.comparison.title,
            "Best cut": f"{best.cut:.4g}",
            "Patients": best.n,
            "Events": best.events,
            "Corrected": permutation_p_phrase(best.p, best.permutations),
            "Uncorrected": p_phrase(best.uncorrected_p),
        }
        profile = survival_tables.profile_table(self.search)
        return {"best-cut": pd.DataFrame([row]), "cut-points": profile}

    def statistics(self) -> list[str]:
        return methods_text.cutpoint(self.best, self.comparison.title, len(self.search.cuts))

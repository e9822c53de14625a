"""Importing and opening cohorts, and choosing their patients."""

from collections.abc import Mapping
from typing import Annotated

import pandas as pd
from annotated_types import Ge

from erlens.api.arguments import Answers, FilePath, Names, as_answers, as_list, as_path, checked
from erlens.api.survival import Cox, Cutpoint, FittedRisk, KaplanMeier
from erlens.core.cohorts.importing import import_tables, remarks_table
from erlens.core.cohorts.joining import Her2Rule
from erlens.core.cohorts.library import cohort_matches, cohort_names, open_cohort
from erlens.core.cohorts.selection import Sample
from erlens.core.cohorts.slide_matching import match_table
from erlens.core.reports.import_summary import ImportSummary
from erlens.core.reports.summaries import counted, import_lines
from erlens.core.reports.survival_reports import CoxReport, CutpointReport, KmReport
from erlens.core.survival.requests import (
    CoxRequest,
    CutpointRequest,
    KmRequest,
    PaperRequest,
    fit_named,
)
from erlens.core.survival.variables import filtered_by
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError


class Cohort:
    """A cohort's patients as they were when it was opened, or those that filters kept."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample

    @property
    def name(self) -> str:
        return self._sample.cohort.about.name

    @property
    def endpoints(self) -> list[str]:
        return self._sample.cohort.endpoints

    @property
    def table(self) -> pd.DataFrame:
        """A row per patient. It is a copy: changing it changes no analysis."""
        return self._sample.rows.copy().reset_index(drop=True)

    @property
    def remarks(self) -> pd.DataFrame:
        """Each row that the import left out, and each value that it did not use."""
        return remarks_table(self._sample.cohort)

    @property
    def slides(self) -> pd.DataFrame:
        """A row per scored slide of the workspace: the patient who gets its scores, and why."""
        return match_table(cohort_matches(Workspace(), self._sample.cohort))

    @checked
    def where(self, *filters: Names) -> "Cohort":
        """The patients who pass filters such as "age>=50", "stage=I,II" or "er!=negative"."""
        texts = [text for given in filters for text in as_list(given)]
        return Cohort(filtered_by(Workspace(), self._sample, texts))

    @checked
    def km(
        self,
        endpoint: str,
        by: str | None = None,
        *,
        split: str | float | None = None,
        limit: float | None = None,
    ) -> KaplanMeier:
        """Kaplan-Meier estimates by group, with log-rank tests and hazard ratios.

        `split` divides a numeric `by`: "median", "tertiles", a quantile ("q0.9") or a value.
        `limit` stops follow-up at that month.
        """
        cut = None if split is None else str(split)
        request = KmRequest(endpoint=endpoint, by=by, split=cut, limit=limit)
        return KaplanMeier.of(KmReport(Workspace(), self._sample, request))

    @checked
    def paper_comparison(
        self, endpoint: str, name: str, *, model: str | None = None, limit: float | None = None
    ) -> KaplanMeier:
        """One of the ER paper's comparisons, by its name on the Survival tab."""
        request = PaperRequest(endpoint=endpoint, name=name, model=model, limit=limit)
        return KaplanMeier.of(KmReport(Workspace(), self._sample, request))

    @checked
    def cutpoint(
        self,
        endpoint: str,
        by: str,
        *,
        permutations: Annotated[int, Ge(99)] = 1000,
        limit: float | None = None,
    ) -> Cutpoint:
        """The best split of a number, with a p that allows for the search."""
        request = CutpointRequest(endpoint=endpoint, by=by, permutations=permutations, limit=limit)
        return Cutpoint.of(CutpointReport(Workspace(), self._sample, request))

    @checked
    def cox(
        self,
        endpoint: str,
        covariates: Names,
        *,
        add: Names | None = None,
        strata: Names | None = None,
        subgroups: Names | None = None,
        limit: float | None = None,
    ) -> Cox:
        """A multivariable Cox model. With `add`, `.added` says what those columns add to it.

        Each value of `strata` has its own baseline hazard. `subgroups` gives the added column's
        ratio within the groups of each of these columns, with a test of interaction.
        """
        request = CoxRequest(
            endpoint=endpoint,
            covariates=as_list(covariates),
            add=as_list(add),
            strata=as_list(strata),
            subgroups=as_list(subgroups),
            limit=limit,
        )
        return Cox.of(CoxReport(Workspace(), self._sample, request))

    @checked
    def fit_risk(self, name: str, endpoint: str, *, activity: str | None = None) -> FittedRisk:
        """Fits a risk model on age, stage and the column `activity`, and saves it as `name`."""
        return FittedRisk.of(fit_named(Workspace(), self._sample, endpoint, name, activity))

    def __len__(self) -> int:
        return len(self._sample.rows)

    def __repr__(self) -> str:
        whole = self._sample.cohort
        synthetic = " (synthetic)" * whole.about.synthetic
        lines = [
            f"{self.name}{synthetic}: {len(self):,} patients. "
            f"Endpoints: {', '.join(self.endpoints) or 'none'}.",
            f"Columns: {whole.some_variables()}",
            *counted("Left out", self._sample.left_out_counts),
        ]
        return "\n".join(lines)


class ImportedCohort(Cohort):
    """Prints what the import understood, which `summary` holds."""

    def __init__(self, sample: Sample, summary: ImportSummary) -> None:
        super().__init__(sample)
        self.summary = summary

    def __repr__(self) -> str:
        return "\n".join(import_lines(self.summary))


@checked
def import_cohort(
    name: str,
    *files: FilePath,
    her2: Her2Rule = "ish",
    columns: Mapping[str, str] | None = None,
    answers: Answers | None = None,
    sheet: str = "",
    left_out: FilePath | None = None,
    replace: bool = False,
    keep: Names | None = None,
) -> ImportedCohort:
    """Joins tables on the patient, and stores them as a cohort.

    `her2` says whether ISH overrules IHC. `columns` corrects matches, from field to column.
    `answers` settles what the import asks. `left_out` is a CSV file to write `.remarks` to.
    `keep` names columns of names or dates, which are otherwise not stored.
    With `replace`, the patients who are still there keep their scores and expression.
    """
    workspace = Workspace()
    draft = import_tables(
        workspace,
        name,
        [as_path(file) for file in files],
        her2,
        columns or {},
        as_answers(answers),
        sheet,
        as_path(left_out) if left_out else None,
        replace,
        as_list(keep),
    )
    return ImportedCohort(Sample.of(open_cohort(workspace, name)), ImportSummary.of(draft))


@checked
def cohort(name: str) -> Cohort:
    """Opens a cohort, with the scores of its patients' analysed slides."""
    return Cohort(Sample.of(open_cohort(Workspace(), name)))


@checked
def cohorts() -> list[str]:
    """The names of the cohorts in the workspace, newest first."""
    return cohort_names(Workspace())


def stored_name(given: str | Cohort | None) -> str | None:
    """For work that reads a cohort from the workspace, where filters would be lost unnoticed."""
    if not isinstance(given, Cohort):
        return given
    if given._sample.left_out:
        raise UserError(f"This takes a whole cohort. Give '{given.name}' without where().")
    return given.name

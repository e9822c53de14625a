"""The analyses as they are asked for, with endpoints and columns named as a person types them.

A request's fields are the arguments of the API's method, so it can be written out as Python.
"""

from abc import abstractmethod
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BaseModel

from erlens.core.cohorts.cohort import Cohort
from erlens.core.cohorts.selection import Sample, Split, parse_split
from erlens.core.cohorts.values import plain
from erlens.core.progress import Progress, silent
from erlens.core.survival.comparison import Comparison, compare_by
from erlens.core.survival.cutpoint import BestCut, CutSearch, search_column
from erlens.core.survival.paper_views import activity_columns, available_views, view_models
from erlens.core.survival.regression import Regression, regress
from erlens.core.survival.risk_fitting import fit_risk_model
from erlens.core.survival.risk_library import add_risk_model
from erlens.core.survival.risk_model import RiskModel
from erlens.core.survival.variables import with_variables
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError


class Request(BaseModel, frozen=True):
    method: ClassVar[str]
    endpoint: Annotated[str, AfterValidator(str.lower)]
    limit: float | None = None

    @abstractmethod
    def names(self, cohort: Cohort) -> list[str]:
        """Of the variables that it reads."""


class KmRequest(Request, frozen=True):
    method = "km"
    by: str | None = None
    split: str | None = None

    def names(self, cohort: Cohort) -> list[str]:
        return [self.by] if self.by else []

    def run(self, workspace: Workspace, sample: Sample) -> Comparison:
        if self.split and not self.by:
            raise UserError("A split needs a column to divide. Name it.", "--by")
        sample = with_variables(workspace, sample, self.names(sample.cohort))
        column = sample.cohort.column(self.by) if self.by else None
        split = parse_split(self.split) if self.split else None
        return compare_by(sample, self.endpoint, column, split, self.limit)


class PaperRequest(Request, frozen=True):
    method = "paper_comparison"
    name: str
    model: str | None = None

    def names(self, cohort: Cohort) -> list[str]:
        return ["receptor_group", "age", "stage", *activity_columns(cohort)]

    def run(self, workspace: Workspace, sample: Sample) -> Comparison:
        models = view_models(workspace)
        if (model := models.get(self.model or next(iter(models)))) is None:
            raise UserError(f"'{self.model}' is not one of the models {', '.join(models)}.")
        views = available_views(sample.cohort, model)
        for name, view in views.items():
            if plain(name) == plain(self.name):
                return view(sample, self.endpoint, self.limit)
        raise UserError(
            f"'{sample.cohort.about.name}' allows no comparison '{self.name}'. It allows: "
            f"{'; '.join(views) or 'none, as it has neither receptor groups nor ER activity'}."
        )


class CoxRequest(Request, frozen=True):
    method = "cox"
    covariates: list[str]
    add: list[str] = []
    strata: list[str] = []
    subgroups: list[str] = []

    def names(self, cohort: Cohort) -> list[str]:
        return [*self.covariates, *self.add, *self.strata, *self.subgroups]

    def run(self, workspace: Workspace, sample: Sample) -> tuple[Regression, Sample]:
        roles = (self.covariates, self.add, self.strata, self.subgroups)
        sample = with_variables(workspace, sample, self.names(sample.cohort))
        covariates, *others = (list(map(sample.cohort.column, names)) for names in roles)
        return regress(sample, self.endpoint, covariates, self.limit, *others)


class CutpointRequest(Request, frozen=True):
    method = "cutpoint"
    by: str
    permutations: int = 1000

    def names(self, cohort: Cohort) -> list[str]:
        return [self.by]

    def run(
        self, workspace: Workspace, sample: Sample, progress: Progress = silent
    ) -> tuple[BestCut, CutSearch, Comparison]:
        sample = with_variables(workspace, sample, [self.by])
        column = sample.cohort.column(self.by)
        search, follow_up = search_column(
            sample, self.endpoint, column, self.limit, self.permutations, progress
        )
        split = Split("value", search.cut)
        comparison = compare_by(sample, self.endpoint, column, split, self.limit)
        return BestCut.found_by(search, follow_up), search, comparison


def fit_named(
    workspace: Workspace, sample: Sample, endpoint: str, name: str, activity: str | None
) -> RiskModel:
    """Fits a risk model and saves it."""
    column = sample.cohort.column(activity) if activity else None
    model = fit_risk_model(sample, endpoint.lower(), name, column)
    add_risk_model(workspace, model)
    return model

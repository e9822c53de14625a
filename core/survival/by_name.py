"""The analyses, for endpoints and columns that are named as a person types them."""

from collections.abc import Sequence

from erlens.core.cohorts.selection import Sample, parse_split
from erlens.core.survival.comparison import Comparison, compare_by
from erlens.core.survival.regression import Regression, regress
from erlens.core.survival.risk_fitting import fit_risk_model
from erlens.core.survival.risk_library import add_risk_model
from erlens.core.survival.risk_model import RiskModel
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError


def compare_named(
    sample: Sample, endpoint: str, by: str | None, split: str | None, limit: float | None
) -> Comparison:
    if split and not by:
        raise UserError("A split needs a column to divide. Name it.", "--by")
    column = sample.cohort.column(by) if by else None
    return compare_by(
        sample, endpoint.lower(), column, parse_split(split) if split else None, limit
    )


def regress_named(
    sample: Sample,
    endpoint: str,
    covariates: Sequence[str],
    add: Sequence[str],
    limit: float | None,
) -> Regression:
    columns, added = ([sample.cohort.column(name) for name in names] for names in (covariates, add))
    return regress(sample, endpoint.lower(), columns, limit, added)[0]


def fit_named(
    workspace: Workspace, sample: Sample, endpoint: str, name: str, activity: str | None
) -> RiskModel:
    """Fits a risk model and saves it."""
    column = sample.cohort.column(activity) if activity else None
    model = fit_risk_model(sample, endpoint.lower(), name, column)
    add_risk_model(workspace, model)
    return model

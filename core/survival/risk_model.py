"""A frozen Cox model: enough to give one patient's absolute risk, and no patient's row."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

from erlens.core.survival.kaplan_meier import Estimate, log_log_band
from erlens.core.workspace import FORMAT_VERSION, Workspace
from erlens.models.card import ModelName, ScoreSource
from erlens.models.errors import UserError
from erlens.models.registry import STARTER_FOLDER
from erlens.models.roster import Roster
from erlens.models.storage import read_document, write_atomically

STARTER_RISK_FOLDER = STARTER_FOLDER / "risk"
HORIZONS = (12, 36, 60, 120, 180)
MIN_AT_RISK = 30
# The ER paper's cut: the top tenth of the training cohort is high risk.
HIGH_RISK_PERCENTILE = 90
EVENTS = {
    "os": "death from any cause",
    "pfs": "progression",
    "dss": "death from breast cancer",
    "dfs": "recurrence",
    "rfs": "relapse",
}


class Covariate(BaseModel):
    # "age", "stage" or "activity".
    name: str
    coef: float
    centre: float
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

    def offsets(self, patients: pd.DataFrame) -> np.ndarray:
        values = patients[[c.name for c in self.covariates]].to_numpy(float)
        return values - [c.centre for c in self.covariates]

    def log_hazard(self, patients: pd.DataFrame) -> np.ndarray:
        return self.offsets(patients) @ [c.coef for c in self.covariates]

    def survival(self, patient: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One patient's curve with its 95% limits, by month, as R's survfit gives them."""
        relative, hazard = np.exp(self.log_hazard(patient)[0]), np.array(self.hazard)
        gradient = np.outer(hazard, self.offsets(patient)[0]) - self.hazard_drift
        variance = self.hazard_variance + np.einsum(
            "ti,ij,tj->t", gradient, self.covariance, gradient
        )
        survival = np.exp(-relative * hazard)
        return survival, *log_log_band(survival, relative**2 * variance)


class Activity(BaseModel):
    """Where the activity covariate came from: an image model, or a measured column."""

    column: str
    source: ScoreSource | None
    sd: float
    # The same patients without it, and the likelihood-ratio p for adding it.
    age_and_stage: Equation
    added_p: float


class CalibrationBin(BaseModel):
    n: int
    predicted: float
    observed: Estimate


class Validation(BaseModel):
    cohort: str
    endpoint: str
    n: int
    events: int
    concordance: float | None
    concordance_interval: tuple[float | None, float | None]
    horizon: int | None
    calibration: list[CalibrationBin]
    risk_group_p: float | None
    left_out: dict[str, int]


class RiskModel(BaseModel):
    format_version: int = FORMAT_VERSION
    name: ModelName
    endpoint: str
    cohort: str
    population: str
    # Patients outside these get no estimate. Empty where the cohort did not say.
    receptor_groups: list[str]
    synthetic: bool = False
    credit: str = ""
    n: int
    events: int
    left_out: dict[str, int]
    median_follow_up: float | None
    equation: Equation
    activity: Activity | None = None
    # The training cohort, by month.
    at_risk: list[int]
    cohort_survival: list[float]
    # Its log hazards at percentiles 0 to 100.
    percentiles: list[float]
    trained_on: Roster
    validations: list[Validation] = []
    # The model that answers for horizons beyond this one's follow-up.
    long_term: str | None = None

    @property
    def last_month(self) -> int:
        return sum(count >= MIN_AT_RISK for count in self.at_risk) - 1

    @property
    def horizons(self) -> list[int]:
        """One year is offered only by a model that does not reach three."""
        reached = [month for month in HORIZONS if month <= self.last_month]
        return reached[1:] or reached

    @property
    def image_digest(self) -> str | None:
        """Of the image model whose scores it takes."""
        return self.activity.source.digest if self.activity and self.activity.source else None

    def naming(self, image_model: str) -> "RiskModel":
        """For the same weights under another name."""
        model = self.model_copy(deep=True)
        if (activity := model.activity) and (source := activity.source):
            activity.column = activity.column.replace(source.model, image_model, 1)
            activity.source = source.model_copy(update={"model": image_model})
        return model

    def is_high_risk(self, log_hazard: np.ndarray) -> np.ndarray:
        return log_hazard > self.percentiles[HIGH_RISK_PERCENTILE] + 1e-9


def risk_models(workspace: Workspace) -> dict[str, RiskModel]:
    shipped = sorted(STARTER_RISK_FOLDER.glob("*.json"), reverse=True)
    return {p.stem: read_document(p, RiskModel) for p in shipped} | own_risk_models(workspace)


def own_risk_models(workspace: Workspace) -> dict[str, RiskModel]:
    """Those that were fitted or imported here."""
    read = partial(read_document, kind=RiskModel)
    paths = sorted(workspace.risk_models.glob("[!.]*.json"))
    return {path.stem: model for path in paths if (model := workspace.intact(path, read))}


def find_risk_model(
    workspace: Workspace, name: str | None, endpoint: str | None = None
) -> RiskModel:
    """By name, or else the first for the endpoint, which is a shipped one where there is one."""
    models, endpoint = risk_models(workspace), endpoint and endpoint.lower()
    if name is None:
        for model in models.values():
            if model.endpoint == (endpoint or "pfs") and not (model.activity or model.synthetic):
                return model
        endpoints = ", ".join(dict.fromkeys(model.endpoint for model in models.values()))
        raise UserError(f"No risk model is for '{endpoint}'. Choose from: {endpoints}.")
    if name not in models:
        raise UserError(f"There is no risk model '{name}'. Choose from: {', '.join(models)}.")
    if endpoint not in (None, models[name].endpoint):
        raise UserError(f"'{name}' is for {models[name].endpoint}, not {endpoint}. Give only one.")
    return models[name]


def models_by_horizon(models: dict[str, RiskModel], name: str) -> dict[int, RiskModel]:
    """The named model as far as it reaches, and its long-term twin beyond."""
    chain = [models[other] for other in (models[name].long_term, name) if other in models]
    return dict(sorted({month: model for model in chain for month in model.horizons}.items()))


def save_risk_model(model: RiskModel, folder: Path) -> None:
    write_atomically(folder / f"{model.name}.json", model.model_dump_json() + "\n")


def remove_risk_model(workspace: Workspace, name: str) -> None:
    workspace.history.remove(workspace.risk_models / f"{name}.json")


def replace_risk_model(workspace: Workspace, model: RiskModel) -> None:
    workspace.history.keep(workspace.risk_models / f"{model.name}.json")
    save_risk_model(model, workspace.risk_models)


def add_risk_model(workspace: Workspace, model: RiskModel) -> None:
    with workspace.lock():
        if model.name in risk_models(workspace):
            raise UserError(f"There is already a risk model '{model.name}'. Choose another name.")
        replace_risk_model(workspace, model)

"""A frozen Cox model: enough to give one patient's absolute risk, and no patient's row."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from erlens.core.cohorts.vocabulary import NEGATIVE, PATHOLOGICAL, POSITIVE, TNBC
from erlens.core.survival.equation import Equation
from erlens.core.survival.incidence import cumulative_incidence, incidence_with_limits
from erlens.core.survival.kaplan_meier import Estimate
from erlens.core.workspace import FORMAT_VERSION
from erlens.models.card import ModelName, ScoreSource
from erlens.models.roster import Roster

HORIZONS = (12, 36, 60, 120, 180)
MIN_AT_RISK = 30
USUAL_HORIZON = 60
REFINING = ("size", "nodes", "grade")
# The ER paper's cut: the top tenth of the training cohort is high risk.
HIGH_RISK_PERCENTILE = 90
EVENTS = {
    "os": "death from any cause",
    "pfs": "progression",
    "dss": "death from breast cancer",
    "dfs": "recurrence",
    "rfs": "relapse",
}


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
    # In words, the filters that chose its patients.
    chosen: str = ""
    era: str = ""
    # True for the model's own cohort, where each site was judged by a fit to the others.
    by_site: bool = False


class RiskModel(BaseModel):
    format_version: int = FORMAT_VERSION
    name: ModelName
    endpoint: str
    cohort: str
    population: str
    # Patients outside these get no estimate. Empty where the cohort did not say.
    receptor_groups: list[str]
    # The ER or HER2 status that all of its patients had.
    receptors: dict[str, str] = {}
    # Of its patients' stages.
    stage_prefix: str = PATHOLOGICAL
    synthetic: bool = False
    credit: str = ""
    # When its patients were diagnosed, and what must be said with each of its answers.
    era: str = ""
    cautions: list[str] = []
    n: int
    events: int
    left_out: dict[str, int]
    median_follow_up: float | None
    equation: Equation
    # For deaths without the event. Only the models refined by size, nodes and grade have one.
    competing: Equation | None = None
    activity: Activity | None = None
    # The training cohort, by month.
    at_risk: list[int]
    cohort_survival: list[float]
    # Its patients' `index` at percentiles 0 to 100.
    percentiles: list[float]
    trained_on: Roster
    validations: list[Validation] = []

    @property
    def is_refined(self) -> bool:
        return self.competing is not None

    @property
    def is_unproven(self) -> bool:
        """Whether it has been tested, and has never beaten chance."""
        lows = [test.concordance_interval[0] or 0 for test in self.validations]
        return bool(lows) and max(lows) <= 0.5

    @property
    def inputs(self) -> list[str]:
        if self.is_refined:
            return ["age", *REFINING, "pr"]
        return ["age", "stage", *["activity"] * bool(self.activity)]

    @property
    def causes(self) -> list[Equation]:
        return [self.equation, *filter(None, [self.competing])]

    @property
    def counted(self) -> int:
        """How many of the causes its event takes in."""
        return len(self.causes) if self.endpoint == "os" else 1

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

    def covers(self, er: str, her2: str) -> bool:
        groups = {"ER-/HER2-" if g in (TNBC, "ER-/PR+/HER2-") else g for g in self.receptor_groups}
        alike = self.receptors.items() <= {"er": er, "her2": her2}.items()
        return alike and (not groups or receptor_name(er, her2) in groups)

    def incidence(self, inputs: pd.DataFrame) -> np.ndarray:
        """By cause, patient and month."""
        return cumulative_incidence(np.array([cause.steps(inputs) for cause in self.causes]))

    def risks(self, inputs: pd.DataFrame) -> np.ndarray:
        """By patient and month."""
        return self.incidence(inputs)[: self.counted].sum(axis=0)

    def curve(self, patient: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One patient's risk with its 95% limits, by month."""
        steps = np.array([cause.steps(patient)[0] for cause in self.causes])
        covariances = [cause.step_covariance(patient) for cause in self.causes]
        return incidence_with_limits(steps, covariances, self.counted)

    def index(self, inputs: pd.DataFrame) -> np.ndarray:
        """What patients are ranked by. With a competing cause, the order depends on the horizon."""
        if self.is_refined:
            return self.risks(inputs)[:, USUAL_HORIZON]
        return self.equation.log_hazard(inputs)

    def is_high_risk(self, index: np.ndarray) -> np.ndarray:
        return index > self.percentiles[HIGH_RISK_PERCENTILE] + 1e-9


def receptor_name(er: str, her2: str) -> str:
    signs = {POSITIVE: "+", NEGATIVE: "-"}
    return f"ER{signs.get(er, '?')}/HER2{signs.get(her2, '?')}"

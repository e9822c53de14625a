"""What a test of a model found, as it is stored and shown."""

import pandas as pd
from pydantic import BaseModel

from erlens.core.reports.confusion import Confusion
from erlens.core.reports.training_figures import Tested
from erlens.models.evidence import Measurement


class Call(BaseModel):
    """The patients who were given one of the two calls."""

    name: str
    # Those with a true class, and how many of them had this one.
    patients: int
    right: int
    # Those of a middle third, for whom neither call is right or wrong.
    between: int
    # The share of all patients with a true class who have this one.
    prevalence: float


class Baseline(BaseModel):
    """A logistic model of the same patients' classes, from other columns than the score."""

    columns: list[str]
    auc: Measurement
    accuracy: float


class Evaluation(BaseModel):
    """`auc` and `pearson_r` are of patients in the population of use: ER-positive, where known."""

    target: str
    n_patients: int
    n_slides: int
    auc: float | None
    auc_interval: tuple[float, float] | None
    pearson_r: float | None
    measurements: list[Measurement]
    confusion: Confusion | None = None
    # The Mes call against endocrine resistance, by "patient" and by "slide".
    response: dict[str, Confusion] = {}
    classes: tuple[str, str] = ("Low", "High")
    calls: list[Call] = []
    clinical_baseline: Baseline | None = None
    by_site: list[dict[str, str | int | float | None]] = []
    notes: list[str] = []

    def with_rows(
        self, patients: pd.DataFrame, slides: pd.DataFrame | None, synthetic: bool
    ) -> Tested:
        return Tested(patients, slides, self.target, self.classes, synthetic)

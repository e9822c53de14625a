"""What a test of a model found, as it is stored and shown."""

from pydantic import BaseModel

from erlens.models.evidence import Measurement


class Confusion(BaseModel):
    true_positive: int
    false_positive: int
    false_negative: int
    true_negative: int
    # Patients that would get no call. Above, they count by the side that they lean to.
    indeterminate: int
    accuracy: float
    ppv: float | None
    npv: float | None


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
    calls: list[Call] = []
    clinical_baseline: Baseline | None = None
    by_site: list[dict[str, str | int | float | None]] = []
    notes: list[str] = []

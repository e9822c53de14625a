"""Model cards: what a model needs in order to run, and what may be said of its output."""

import re
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints, computed_field

from models.errors import UserError

FORMAT_VERSION = 1
MIN_PATIENTS = 30

Task = Literal["tumour", "mes_epi", "er_activity"]
TASKS: tuple[Task, ...] = ("tumour", "mes_epi", "er_activity")
TASK_TITLES: dict[Task, str] = {
    "tumour": "Tumour",
    "mes_epi": "Mes/Epi",
    "er_activity": "ER activity",
}

Evidence = Literal["failed", "map-only", "patient"]
EVIDENCE_MEANINGS: dict[Evidence, str] = {
    "failed": "Did not beat chance on held-out data, so it cannot be used.",
    "map-only": "Beats chance on held-out regions. Not shown to work for patients.",
    "patient": "Beats chance on at least 30 held-out patients of the population of use.",
}

# Names become file names.
_NAME = r"^[a-z0-9][a-z0-9_-]{0,63}$"
ModelName = Annotated[str, StringConstraints(pattern=_NAME)]


class Measurement(BaseModel, frozen=True):
    """One figure measured on data that the model did not learn from."""

    what: str
    metric: str
    value: float
    n: int
    unit: str
    interval: tuple[float, float] | None = None
    # Set on the figures that decide the evidence level: what a useless model would reach.
    chance: float | None = None
    in_population_of_use: bool = False

    @property
    def beats_chance(self) -> bool:
        if self.chance is None or self.interval is None:
            return False
        return self.interval[0] > self.chance


class Trunk(BaseModel, frozen=True):
    """A convolutional network that turns a tile into a grid of features."""

    architecture: Annotated[str, StringConstraints(pattern=r"^[\w.]+$")]
    # Index into timm's feature levels; later layers are cut off.
    feature_level: int
    # Squeeze-and-excitation pools over the whole tile, which would print tile borders on maps.
    squeeze_excite: bool
    mpp: float = Field(gt=0)
    tile_px: int = Field(gt=0)
    mean: tuple[float, float, float]
    std: tuple[float, float, float]


class ScoreSource(BaseModel, frozen=True):
    """The image model behind a score."""

    model: str
    digest: str
    task: Task
    evidence: Evidence


class ModelCard(BaseModel, frozen=True):
    """A linear head on a trunk. Its output, through a sigmoid, runs from classes[0] to [1]."""

    format_version: int = FORMAT_VERSION
    name: ModelName
    task: Task
    summary: str
    trunk: Trunk
    classes: tuple[str, str]
    # A regression head is scaled so that the sigmoid gives the rank among its training regions.
    output: Literal["probability", "rank"]
    threshold: float = Field(default=0.5, gt=0, lt=1)
    synthetic: bool = False
    population: str
    credit: str
    licence: str
    performance: tuple[Measurement, ...]
    limits: tuple[str, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def evidence(self) -> Evidence:
        """Derived from the measurements on every load, so a typed level has no effect."""
        decisive = [m for m in self.performance if m.chance is not None]
        regions = [m for m in decisive if m.unit != "patients"]
        patients = [
            m
            for m in decisive
            if m.unit == "patients" and m.in_population_of_use and m.n >= MIN_PATIENTS
        ]
        if patients and all(m.beats_chance for m in patients):
            return "patient"
        if regions and all(m.beats_chance for m in regions):
            return "map-only"
        return "failed"


def model_name(typed: str) -> str:
    name = "-".join(typed.casefold().split())
    if not re.fullmatch(_NAME, name):
        raise UserError(
            f"'{typed}' cannot name a model. Use up to 64 letters a-z, digits, "
            "dashes and underscores."
        )
    return name

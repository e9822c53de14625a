"""Model cards: what a model needs in order to run, and what may be said of its output."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, StringConstraints, computed_field, model_validator

from erlens.models.encoder import FEATURE_FILES, EncoderSpec
from erlens.models.errors import UserError
from erlens.models.evidence import Evidence, HeldOutTest, Measurement, evidence_level
from erlens.models.roster import Roster

FORMAT_VERSION = 3
# No call is made where the calibrated probability lies in here.
INDETERMINATE = (0.35, 0.65)
INDETERMINATE_CALL = "indeterminate"

Task = Literal["tumour", "mes_epi", "er_activity", "other"]
TASKS: tuple[Task, ...] = ("tumour", "mes_epi", "er_activity", "other")
TASK_TITLES: dict[Task, str] = {
    "tumour": "Tumour",
    "mes_epi": "Mes/Epi",
    "er_activity": "ER activity",
    "other": "Other",
}

# Fields of tumour; of all tissue, as feature files hold; or squares of the whole slide.
Pooled = Literal["tumour", "tissue", "squares"]

EVIDENCE_MEANINGS: dict[Evidence, str] = {
    "failed": "Did not beat chance on held-out data, so it cannot be used.",
    "map-only": "Beats chance on held-out regions. Not shown to work for patients.",
    "patient": "Beats chance on at least 30 held-out patients of the population of use.",
}

# Results are stored under a hash of these, so the list never changes.
_IDENTITY = (
    *("format_version", "name", "task", "summary", "trunk", "classes", "output", "threshold"),
    *("calibration", "target", "trained_on", "synthetic", "population", "credit", "licence"),
    *("performance", "limits", "evidence"),
)
# Names become file names.
_NAME = r"^[a-z0-9][a-z0-9_-]{0,63}$"
ModelName = Annotated[str, StringConstraints(pattern=_NAME)]
# How a validation's first measurement began, up to version 2.
_VALIDATION_HEADLINE = re.compile(r"On (.+?)\. (?:ER-positive patients|Patients)[:,] ")


class Calibration(BaseModel, frozen=True):
    """From a slide's score to the probability of the higher class, fitted on training patients."""

    slope: float
    intercept: float

    def probability(self, score: np.ndarray | float) -> np.ndarray:
        return 0.5 + 0.5 * np.tanh((self.slope * score + self.intercept) / 2)


class Pooling(BaseModel, frozen=True):
    """How fields' scores become a slide's. Analysis, training and validation all apply it."""

    over: Pooled = "tumour"
    weights: Literal["area", "attention"] = "area"

    @property
    def description(self) -> str:
        what = "squares of the whole slide" if self.over == "squares" else f"the {self.over}"
        return f"the mean over {what}{', weighted by attention' * (self.weights == 'attention')}"


class ScoreSource(BaseModel, frozen=True):
    """The image model behind a score."""

    model: str
    digest: str
    task: Task
    evidence: Evidence

    @property
    def title(self) -> str:
        return f"{TASK_TITLES[self.task]} score ({self.model}, {self.evidence})"


class ModelCard(BaseModel, frozen=True):
    """An encoder, a pooling and a linear head, whose sigmoid runs from classes[0] to [1]."""

    format_version: int = FORMAT_VERSION
    name: ModelName
    task: Task
    summary: str
    encoder: EncoderSpec
    pooling: Pooling = Pooling()
    classes: tuple[str, str]
    # A regression head is scaled so that the sigmoid gives the rank among its training regions.
    output: Literal["probability", "rank"]
    threshold: float = Field(default=0.5, gt=0, lt=1)
    calibration: Calibration | None = None
    # The column that it learnt, and who from.
    target: str = ""
    trained_on: Roster | None = None
    synthetic: bool = False
    population: str
    credit: str
    licence: str
    # Measured in training, and on whom.
    performance: tuple[Measurement, ...]
    held_out: Roster | None = None
    # Oldest first. Each is of patients that no earlier test had.
    validations: tuple[HeldOutTest, ...] = ()
    limits: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_earlier_versions(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        if "trunk" in fields:
            fields = cls._from_version_1(fields)
        if "validations" not in fields and "performance" in fields:
            fields = cls._from_version_2(fields)
        return fields | {"format_version": FORMAT_VERSION}

    @staticmethod
    def _from_version_1(fields: dict[str, Any]) -> dict[str, Any]:
        """It called the encoder its trunk, and named attention only in the method's sentence."""
        encoder = EncoderSpec.model_validate(fields["trunk"])
        from_files = encoder.architecture == FEATURE_FILES
        attends = any("attention head" in limit for limit in fields.get("limits", ()))
        pooling = Pooling(
            over="squares" if encoder.whole_slide else "tissue" if from_files else "tumour",
            weights="attention" if attends else "area",
        )
        return fields | {"encoder": encoder, "pooling": pooling}

    @staticmethod
    def _from_version_2(fields: dict[str, Any]) -> dict[str, Any]:
        """It added each validation's measurements to `performance`, under its cohort's name."""
        listed = [Measurement.model_validate(m) for m in fields["performance"]]
        cohorts = {found[1] for m in listed if (found := _VALIDATION_HEADLINE.match(m.what))}
        tests: list[tuple[str, list[Measurement]]] = [("", [])]
        for m in listed:
            named = (name for name in cohorts if m.what.startswith(_on(name)))
            cohort = max(named, key=len, default="")
            own = m.model_copy(update={"what": m.what.removeprefix(_on(cohort))})
            current, so_far = tests[-1]
            if cohort and (cohort != current or any(own.what == other.what for other in so_far)):
                tests.append((cohort, []))
            tests[-1 if cohort else 0][1].append(own)
        return fields | {
            "performance": tests[0][1],
            "validations": [{"cohort": name, "measurements": own} for name, own in tests[1:]],
        }

    def identity(self) -> dict[str, Any]:
        """What a stored result's copy of the card must agree on, laid out as in version 1."""
        fields = {
            "format_version": 1,
            "trunk": self.encoder.identity(),
            "performance": self.measurements,
        }
        return {name: fields.get(name) or getattr(self, name) for name in _IDENTITY}

    @property
    def title(self) -> str:
        return self.target if self.task == "other" else TASK_TITLES[self.task]

    @property
    def tests(self) -> list[HeldOutTest]:
        training = HeldOutTest(cohort="", patients=self.held_out, measurements=self.performance)
        return [training, *self.validations]

    @property
    def measurements(self) -> tuple[Measurement, ...]:
        """Those of training, then those of each validation under its cohort's name."""
        later = (
            m.model_copy(update={"what": _on(test.cohort) + m.what})
            for test in self.validations
            for m in test.measurements
        )
        return (*self.performance, *later)

    def call(self, score: float) -> str:
        probability = self.calibration.probability(score) if self.calibration else 0.5
        if INDETERMINATE[0] < probability < INDETERMINATE[1]:
            return INDETERMINATE_CALL
        return self.classes[int(probability > 0.5)]

    def source(self, digest: str) -> ScoreSource:
        return ScoreSource(model=self.name, digest=digest, task=self.task, evidence=self.evidence)

    def learnt_from(self, marks: Iterable[str]) -> bool:
        """`marks` are a patient's keys, and the fingerprints of their slides."""
        return self.trained_on is not None and self.trained_on.includes_any(marks)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def evidence(self) -> Evidence:
        """Derived from the measurements on every load, so a typed level has no effect."""
        return evidence_level(self.tests)


def _on(cohort: str) -> str:
    return f"On {cohort}. "


def model_name(typed: str) -> str:
    name = "-".join(typed.casefold().split())
    if not re.fullmatch(_NAME, name):
        raise UserError(
            f"'{typed}' cannot name a model. Use up to 64 letters a-z, digits, "
            "dashes and underscores."
        )
    return name

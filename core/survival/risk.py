"""One patient's risk, within what the model's cohort can support."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import BaseModel

from erlens.core.cohorts.pathology import LARGEST_MM, MALE, MOST_NODES, parse_grade, parse_sex
from erlens.core.cohorts.staging import stage_in
from erlens.core.cohorts.vocabulary import (
    NEGATIVE,
    PATHOLOGICAL,
    POSITIVE,
    STAGE_NAMES,
    STAGE_PREFIXES,
    parse_receptor,
)
from erlens.core.survival.equation import input_of
from erlens.core.survival.incidence import cumulative_incidence
from erlens.core.survival.risk_model import EVENTS, REFINING, RiskModel, receptor_name
from erlens.models.card import ScoreSource
from erlens.models.errors import UserError

AGES = (18, 110)
CAVEAT = (
    "An estimate for a group of similar patients. Treatment is not modelled, and none is advised. "
    "Research use only."
)
_UNPROVEN = (
    "In its tests this model did not tell patients apart better than chance. Trust only the "
    "average of its group."
)


@dataclass(frozen=True)
class Patient:
    age: float
    stage: int | None = None
    er: str = POSITIVE
    her2: str = NEGATIVE
    activity: float | None = None
    # The image model that gave `activity`; None if it was typed.
    activity_source: ScoreSource | None = None
    stage_prefix: str = PATHOLOGICAL
    sex: str | None = None
    # In millimetres.
    size: float | None = None
    nodes: int | None = None
    grade: int | None = None
    pr: str | None = None

    @property
    def has_refining(self) -> bool:
        """Whether anything is given that only a refined model uses."""
        return any(getattr(self, name) is not None for name in (*REFINING, "pr"))

    @property
    def inputs(self) -> dict[str, float | None]:
        numbers = {name: getattr(self, name) for name in ("age", "stage", "activity", *REFINING)}
        return numbers | {"pr": {POSITIVE: 1, NEGATIVE: 0}.get(self.pr or "")}


class Risk(BaseModel):
    model: str
    endpoint: str
    event: str
    population: str
    era: str
    # Such as "pathological".
    staging: str
    n: int
    events: int
    synthetic: bool
    # The chance of having had the event, by month.
    risk: dict[int, float]
    interval: dict[int, tuple[float, float]]
    # That of dying first of something else, where the model keeps the two apart.
    other_deaths: dict[int, float] | None
    age_and_stage_risk: dict[int, float] | None
    # By input: the risk, less what it would be with that input at the cohort's average.
    effects: dict[str, dict[int, float]]
    percentile: int
    # The ER paper's class. Its "low" means only "not in the top tenth", so it is never shown.
    risk_group: str
    notes: list[str]


@dataclass(frozen=True)
class Prediction:
    summary: Risk
    # The risk and its 95% limits, by month, as far as the model's follow-up goes.
    curve: tuple[np.ndarray, ...]
    other_deaths: np.ndarray | None


def parse_patient(
    age: float,
    stage: str | int | None,
    er: str,
    her2: str,
    activity: float | None = None,
    *,
    size: float | None = None,
    nodes: int | None = None,
    grade: str | int | None = None,
    pr: str | None = None,
    sex: str = "female",
) -> Patient:
    staged = None if stage is None else stage_in(str(stage))
    if stage is not None and staged is None:
        raise UserError(f"'{stage}' is not a stage. Give I, II or III, with or without a letter.")
    if grade is not None and parse_grade(str(grade)) is None:
        raise UserError(f"'{grade}' is not a grade. Give 1, 2 or 3.")
    if parse_sex(sex) is None:
        raise UserError(f"'{sex}' is not a sex. Give female or male.")
    return Patient(
        age,
        staged.number if staged else None,
        _status(er),
        _status(her2),
        activity,
        stage_prefix=staged and staged.prefix or PATHOLOGICAL,
        sex=parse_sex(sex),
        size=size,
        nodes=nodes,
        grade=parse_grade(str(grade)),
        pr=None if pr is None else _status(pr),
    )


def _status(typed: str) -> str:
    if status := parse_receptor(typed):
        return status
    raise UserError(f"'{typed}' is not a status. ER, PR and HER2 are positive or negative.")


def predict(model: RiskModel, patient: Patient) -> Prediction:
    _require_covered(model, patient)
    _require_inputs(model, patient)
    given = [name for name in model.inputs if patient.inputs[name] is not None]
    row = pd.DataFrame([patient.inputs], dtype=float)
    risk, low, high = model.curve(row)
    averaged = pd.DataFrame([patient.inputs | {name: None} for name in given], dtype=float)
    other = model.incidence(row)[1, 0] if model.counted < len(model.causes) else None
    without = None
    if model.activity:
        without = cumulative_incidence(model.activity.age_and_stage.steps(row))[0]
    index = model.index(row)
    ranks = [np.searchsorted(model.percentiles, index[0] + tie) for tie in (-1e-9, 1e-9)]

    def at_horizons(line: np.ndarray) -> dict[int, float]:
        return {month: line[month] for month in model.horizons}

    summary = Risk(
        **model.model_dump(include={"endpoint", "population", "era", "n", "events", "synthetic"}),
        model=model.name,
        staging=STAGE_PREFIXES[model.stage_prefix],
        event=EVENTS[model.endpoint],
        risk=at_horizons(risk),
        interval={month: (low[month], high[month]) for month in model.horizons},
        other_deaths=None if other is None else at_horizons(other),
        age_and_stage_risk=None if without is None else at_horizons(without),
        effects=dict(zip(given, map(at_horizons, risk - model.risks(averaged)), strict=True)),
        percentile=int(np.clip(np.mean(ranks) - 0.5, 1, 99)),
        risk_group="high" if model.is_high_risk(index)[0] else "low",
        notes=[*_input_notes(model, patient), *model.cautions, *[_UNPROVEN] * model.is_unproven],
    )
    reach = slice(model.last_month + 1)
    curve = (risk[reach], low[reach], high[reach])
    return Prediction(summary, curve, None if other is None else other[reach])


def accepts(model: RiskModel, source: ScoreSource) -> bool:
    """Scores of two image models are on different scales, even under one name."""
    fitted_for = model.activity.source if model.activity else None
    return fitted_for is not None and fitted_for.digest == source.digest


def _input_notes(model: RiskModel, patient: Patient) -> list[str]:
    notes = []
    for name, c in {input_of(c.name): c for c in model.equation.covariates}.items():
        if (value := patient.inputs[name]) is None:
            notes.append(f"{name.upper()} is not known, and is taken as average.")
        elif not c.low <= value <= c.high:
            notes.append(
                f"This {'node count' if name == 'nodes' else name} is outside the training data "
                f"({c.low:.3g} to {c.high:.3g}), so the estimate is an extrapolation."
            )
    return notes


def _require_covered(model: RiskModel, patient: Patient) -> None:
    if not AGES[0] <= patient.age <= AGES[1]:
        raise UserError(f"Give the age in years, from {AGES[0]} to {AGES[1]}.")
    if patient.sex == MALE:
        raise UserError("There is no estimate for a man: the data behind it hold next to none.")
    if patient.stage == 4:
        raise UserError(
            "There is no estimate for stage IV: such models badly understate its risk. "
            "They are for stages I to III."
        )
    if patient.stage not in (None, *STAGE_NAMES):
        raise UserError(
            "There is no estimate for stage 0 or X. The models are for stages I to III."
        )
    if patient.stage_prefix != model.stage_prefix:
        raise UserError(
            f"There is no estimate for a {STAGE_PREFIXES[patient.stage_prefix]} "
            f"({patient.stage_prefix}) stage: the model learnt from "
            f"{STAGE_PREFIXES[model.stage_prefix]} ({model.stage_prefix}) ones."
        )
    if not model.covers(patient.er, patient.her2):
        raise UserError(
            f"This model has no estimate for {receptor_name(patient.er, patient.her2)} disease: it "
            f"learnt from {model.population}."
            + " Give the size, nodes and grade for one that has."
            * (not model.is_refined)
        )


def _require_inputs(model: RiskModel, patient: Patient) -> None:
    if model.is_refined:
        _require_refining(patient)
    elif patient.has_refining:
        raise UserError(
            f"'{model.name}' does not use size, nodes, grade or PR. Leave them out, or leave the "
            "model to be chosen."
        )
    elif patient.stage is None:
        raise UserError("Give the stage, or else the size, nodes and grade.")
    if model.activity is None:
        if patient.activity is not None:
            used = "age, size, nodes, grade and PR" if model.is_refined else "age and stage"
            raise UserError(
                f"'{model.name}' uses {used} only. Leave out the activity, or choose a "
                "risk model that was fitted with it."
            )
    elif patient.activity is None or not np.isfinite(patient.activity):
        raise UserError(f"'{model.name}' needs an ER activity ({model.activity.column}). Give one.")
    elif patient.activity_source and not accepts(model, patient.activity_source):
        raise UserError(
            f"'{model.name}' was not fitted for scores from '{patient.activity_source.model}'. "
            "Analyse the slide with the image model that it was fitted for."
        )
    elif model.activity.source and not 0 <= patient.activity <= 1:
        raise UserError("An image model's activity score runs from 0 to 1. Check the value.")


def _require_refining(patient: Patient) -> None:
    if lacking := [name for name in REFINING if getattr(patient, name) is None]:
        raise UserError(f"Size, nodes and grade go together. Give the {' and '.join(lacking)} too.")
    if not 0 < (patient.size or 0) <= LARGEST_MM:
        raise UserError(f"Give the size in millimetres, above 0 and up to {LARGEST_MM}.")
    if patient.nodes not in range(MOST_NODES + 1):
        raise UserError(f"Give the number of positive nodes, from 0 to {MOST_NODES}.")

"""One patient's risk, within what the model's cohort can support."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import BaseModel

from erlens.core.cohorts.staging import parse_stage
from erlens.core.cohorts.vocabulary import (
    NEGATIVE,
    POSITIVE,
    STAGE_NAMES,
    TNBC,
    parse_receptor,
)
from erlens.core.survival.risk_model import EVENTS, RiskModel
from erlens.models.card import ScoreSource
from erlens.models.errors import UserError

AGES = (18, 110)
CAVEAT = (
    "Stage is pathological. Treatment is not modelled. Overall survival counts every cause of "
    "death. Research use only."
)


@dataclass(frozen=True)
class Patient:
    age: float
    stage: int
    er: str = POSITIVE
    her2: str = NEGATIVE
    activity: float | None = None
    # The image model that gave `activity`; None if it was typed.
    activity_source: ScoreSource | None = None


class Risk(BaseModel):
    model: str
    endpoint: str
    event: str
    population: str
    n: int
    events: int
    synthetic: bool
    # One minus survival, by month.
    risk: dict[int, float]
    interval: dict[int, tuple[float, float]]
    age_and_stage_risk: dict[int, float] | None
    percentile: int
    risk_group: str
    notes: list[str]


@dataclass(frozen=True)
class Prediction:
    summary: Risk
    # Survival and its 95% limits, by month, as far as the model's follow-up goes.
    curve: tuple[np.ndarray, ...]


def parse_patient(age: float, stage: str, er: str, her2: str, activity: float | None) -> Patient:
    number, er_status, her2_status = parse_stage(stage), parse_receptor(er), parse_receptor(her2)
    if number is None:
        raise UserError(f"'{stage}' is not a stage. Give I, II or III, with or without a letter.")
    if not (er_status and her2_status):
        typed = her2 if er_status else er
        raise UserError(f"'{typed}' is not a status. ER and HER2 are positive or negative.")
    return Patient(age, number, er_status, her2_status, activity)


def predict(model: RiskModel, patient: Patient) -> Prediction:
    _require_covered(model, patient)
    row = pd.DataFrame([{"age": patient.age, "stage": patient.stage, "activity": patient.activity}])
    survival, low, high = model.equation.survival(row)
    log_hazard = model.equation.log_hazard(row)
    without = model.activity.age_and_stage.survival(row)[0] if model.activity else None
    ranks = [np.searchsorted(model.percentiles, log_hazard[0] + tie) for tie in (-1e-9, 1e-9)]
    summary = Risk(
        model=model.name,
        endpoint=model.endpoint,
        event=EVENTS[model.endpoint],
        population=model.population,
        n=model.n,
        events=model.events,
        synthetic=model.synthetic,
        risk={month: 1 - survival[month] for month in model.horizons},
        interval={month: (1 - high[month], 1 - low[month]) for month in model.horizons},
        age_and_stage_risk=None if without is None else {m: 1 - without[m] for m in model.horizons},
        percentile=int(np.clip(np.mean(ranks) - 0.5, 1, 99)),
        risk_group="high" if model.is_high_risk(log_hazard)[0] else "low",
        notes=[
            f"This {c.name} is outside the training data ({c.low:.3g} to {c.high:.3g}), "
            "so the estimate is an extrapolation."
            for c in model.equation.covariates
            if not c.low <= row[c.name][0] <= c.high
        ],
    )
    return Prediction(
        summary, tuple(line[: model.last_month + 1] for line in (survival, low, high))
    )


def accepts(model: RiskModel, source: ScoreSource) -> bool:
    """Scores of two image models are on different scales, even under one name."""
    fitted_for = model.activity.source if model.activity else None
    return fitted_for is not None and fitted_for.digest == source.digest


def _require_covered(model: RiskModel, patient: Patient) -> None:
    if not AGES[0] <= patient.age <= AGES[1]:
        raise UserError(f"Give the age in years, from {AGES[0]} to {AGES[1]}.")
    if patient.stage == 4:
        raise UserError(
            "There is no estimate for stage IV: such models badly understate its risk. "
            "They are for stages I to III."
        )
    if patient.stage not in STAGE_NAMES:
        raise UserError(
            "There is no estimate for stage 0 or X. The models are for stages I to III."
        )
    signs = {POSITIVE: "+", NEGATIVE: "-"}
    group = f"ER{signs.get(patient.er, '?')}/HER2{signs.get(patient.her2, '?')}"
    covered = {"ER-/HER2-" if g in (TNBC, "ER-/PR+/HER2-") else g for g in model.receptor_groups}
    if covered and group not in covered:
        raise UserError(
            f"There is no estimate for {group} disease: this model was fitted on "
            f"{', '.join(model.receptor_groups)} patients. Fit one on a cohort of that group."
        )
    if model.activity is None:
        if patient.activity is not None:
            raise UserError(
                f"'{model.name}' uses age and stage only. Leave out the activity, or choose a "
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

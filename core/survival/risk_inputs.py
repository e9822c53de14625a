"""A cohort's patients as a risk model takes them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from erlens.core.cohorts.pathology import PATHOLOGY_TITLES, read_pathology
from erlens.core.cohorts.selection import FollowUp, Sample, is_numeric
from erlens.core.cohorts.vocabulary import NEGATIVE, PATHOLOGICAL, POSITIVE, STAGE_PREFIXES
from erlens.core.patient_ids import patient_key
from erlens.core.survival.risk_model import REFINING
from erlens.models.errors import UserError


def with_inputs(
    sample: Sample, names: Sequence[str], activity: str | None = None, prefix: str | None = None
) -> tuple[Sample, pd.DataFrame]:
    """The patients who have these inputs, and a row of them for each.

    Their stages are of one kind: that of `prefix`, or else the commonest.
    """
    cohort = sample.cohort
    columns = {name: cohort.column(name) for name in ("age", "stage") if name in names}
    if activity:
        columns["activity"] = cohort.column(activity)
        if not is_numeric(sample.rows[columns["activity"]]):
            raise UserError(f"'{activity}' is not a number, so it cannot be the ER activity.")
    sample = sample.having(*columns.values())
    prefixes = stage_prefixes(sample.rows)
    prefix = prefix or prefixes.mode()[0]
    sample = sample.keeping(prefixes == prefix, f"The stage is not {STAGE_PREFIXES[prefix]}")
    inputs = pd.DataFrame({name: sample.rows[column] for name, column in columns.items()})
    if "stage" not in names:
        sample, inputs = _with_refining(sample, inputs)
    return sample, inputs.loc[sample.rows.index]


def _with_refining(sample: Sample, inputs: pd.DataFrame) -> tuple[Sample, pd.DataFrame]:
    rows = sample.cohort.patients
    found, doubts = read_pathology(rows)
    if lacking := [PATHOLOGY_TITLES[name] for name in REFINING if name not in found]:
        need = f"This model needs size, positive nodes and grade. '{sample.cohort.about.name}'"
        raise UserError(" ".join([f"{need} has no column of: {', '.join(lacking)}.", *doubts]))
    for name in REFINING:
        known = found[name][sample.rows.index].notna()
        sample = sample.keeping(known, f"No usable value for {PATHOLOGY_TITLES[name]}")
    if "stage" in rows:
        sample = sample.keeping(sample.rows["stage"] != 4, "Stage IV")
    pr = rows["pr"].map({POSITIVE: 1, NEGATIVE: 0}) if "pr" in rows else np.nan
    return sample, inputs.join(found[list(REFINING)].assign(pr=pr))


def stage_prefixes(rows: pd.DataFrame) -> pd.Series:
    """A stage that does not say is taken as pathological."""
    given = rows.get("stage_prefix", pd.Series(PATHOLOGICAL, rows.index))
    return given.where(given.isin(list(STAGE_PREFIXES)), PATHOLOGICAL)


def competing_deaths(follow_up: FollowUp) -> np.ndarray:
    """Who died, within the time followed, without having had the event."""
    rows, endpoint = follow_up.sample.rows, follow_up.endpoint
    if "os_event" not in rows:
        return np.zeros(len(rows), bool)
    to_the_end = rows[f"{endpoint}_months"] == follow_up.months
    return ((rows["os_event"] == 1) & (rows[f"{endpoint}_event"] == 0) & to_the_end).to_numpy()


def identities(rows: pd.DataFrame) -> list[str]:
    """Two hospitals both have a patient 17, so the age is part of who someone is."""
    return [
        f"{patient_key(p)}/{int(age)}" for p, age in zip(rows["patient"], rows["age"], strict=True)
    ]

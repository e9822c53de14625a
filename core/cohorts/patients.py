"""Turns one table into a row per patient."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from erlens.core.cohorts.cohort import Remark
from erlens.core.cohorts.columns import ColumnReader, is_many
from erlens.core.cohorts.fields import FIELD_TITLES
from erlens.core.cohorts.outcomes import Outcomes
from erlens.core.cohorts.questions import LEAVE_OUT
from erlens.core.cohorts.receptors import read_receptor
from erlens.core.cohorts.rows import Rows
from erlens.core.cohorts.slide_names import SEPARATOR, slide_columns
from erlens.core.cohorts.staging import read_stage
from erlens.core.cohorts.values import DAYS_PER_MONTH, by_value, is_missing
from erlens.core.cohorts.vocabulary import ENDPOINTS
from erlens.core.patient_ids import is_primary_tumour, patient_name

_REPEAT = "Repeats an earlier row's patient"
OUTCOME_COLUMNS = [f"{endpoint}_{part}" for endpoint in ENDPOINTS for part in ("months", "event")]
CLINICAL_COLUMNS = [
    "age",
    "stage",
    "er",
    "pr",
    "her2",
    "her2_ish",
    "eeres",
    "emt",
    *OUTCOME_COLUMNS,
]


@dataclass(frozen=True)
class PatientTable:
    reader: ColumnReader
    matched: dict[str, str]
    # Indexed by patient key.
    patients: pd.DataFrame
    lines: pd.Series
    left_out: list[Remark]

    @property
    def endpoints(self) -> set[str]:
        return {endpoint for endpoint in ENDPOINTS if f"{endpoint}_months" in self.patients}


def read_patients(rows: Rows, outcomes: Outcomes, used: set[str]) -> PatientTable:
    """`outcomes` are by patient key, and were read from the fields in `used`."""
    reader, matched, names, keys = rows.reader, rows.matched, rows.names, rows.keys
    table = reader.table
    values = clinical_values(rows) | {name: keys.map(own) for name, own in outcomes.items()}
    # Half an endpoint, such as a status with no time, stays an ordinary column. So does a date.
    read = {
        column
        for field, column in matched.items()
        if field in (*values, "patient")
        and field not in OUTCOME_COLUMNS
        or field in used
        and not field.endswith("_date")
    }
    slides = slide_columns(table.cells.drop(columns=list(read - {matched.get("patient")})))
    for column in table.cells.columns.difference([*read, *slides], sort=False):
        taken = (
            column in (*CLINICAL_COLUMNS, "patient") or column in values and values[column].any()
        )
        if (other := reader.other(column)).notna().any():
            values[f"{column} (as given)" if taken else column] = other
    lines = table.cells.index.to_series()
    patients = pd.DataFrame({"patient": names.map(patient_name), **values})
    for column in slides:
        if reader.present(column):
            patients[column] = keys.map(_slides_by_patient(table.cells[column], names, keys))
    reasons = _reasons_to_leave_out(reader, patients, names, keys)
    kept, merged = reasons == "", reasons == _REPEAT
    if is_many(merged.sum(), len(reasons)):
        reader.notes.append(
            f"{(kept | merged).sum():,} rows are merged into {kept.sum():,} patients."
            + " Follow-up runs to the first event, or else to the last visit." * bool(outcomes)
        )
        reasons = reasons[~merged]
    left_out = [
        Remark(file=table.name, line=line, value=names[line], reason=reason)
        for line, reason in reasons[reasons != ""].items()
    ]
    index = pd.Index(keys[kept])
    return PatientTable(
        reader,
        matched,
        patients[kept].set_axis(index),
        lines[kept].set_axis(index),
        sorted(rows.left_out + left_out, key=lambda remark: remark.line),
    )


def _slides_by_patient(slides: pd.Series, names: pd.Series, keys: pd.Series) -> pd.Series:
    """A table may have a row for each slide, and only one row of a patient is kept."""
    listed = slides[~by_value(slides, is_missing).astype(bool) & names.map(is_primary_tumour)]
    return listed.groupby(keys).agg(lambda own: SEPARATOR.join(dict.fromkeys(own)))


def clinical_values(rows: Rows) -> dict[str, pd.Series]:
    reader, matched, values = rows.reader, rows.matched, {}
    if "age" in matched:
        values["age"] = reader.age(matched["age"])
    elif {"birth_date", "start_date"} <= matched.keys():
        years = (rows.dates["start_date"] - rows.dates["birth_date"]) / DAYS_PER_MONTH / 12
        # A year of birth written with two digits may have been put in the wrong century.
        years = years.where(years > 0, years + 100).round(1)
        values["age"] = years.where(years.between(10, 110))
        odd = years.notna() & values["age"].isna()
        reader.note(matched["birth_date"], odd, "Gives an age under 10 or over 110")
    values |= read_stage(reader, matched)
    for field in ("er", "pr", "her2", "her2_ish"):
        if field in matched:
            values[field] = read_receptor(reader, matched[field], field.startswith("her2"))
    return values | {
        field: reader.number(matched[field]) for field in ("eeres", "emt") if field in matched
    }


def _reasons_to_leave_out(
    reader: ColumnReader, patients: pd.DataFrame, names: pd.Series, keys: pd.Series
) -> pd.Series:
    tests = {
        "No patient identifier": names.map(is_missing),
        "No data in the row": patients.drop(columns="patient").isna().all(axis=1),
        "Not a primary tumour sample": ~names.map(is_primary_tumour),
    }
    reasons = pd.Series(np.select(list(tests.values()), list(tests), ""), names.index, object)
    usable = keys[reasons == ""]
    repeated = usable[usable.duplicated(keep=False)]
    if len(repeated):
        # Two samples of one tumour give two scores, which are averaged.
        scores = patients.columns.intersection(["eeres", "emt"])
        clinical = patients.columns.intersection(CLINICAL_COLUMNS).difference(scores)
        rows = patients.loc[repeated.index]
        differing = rows[clinical].groupby(repeated).transform("nunique").gt(1)
        disagree = differing.any(axis=1)
        reasons[repeated.index[repeated.duplicated()]] = _REPEAT
        answer, count = LEAVE_OUT, repeated[disagree].nunique()
        if is_many(count, usable.nunique()):
            fields = ", ".join(FIELD_TITLES[field] for field in clinical[differing.any()])
            text = (
                f"The rows of {count:,} patients differ in: {fields}. If '{names.name}' does "
                "name the patients, are they left out, or does the first row count?"
            )
            answer = reader.questions.ask("repeats", text, [LEAVE_OUT, "first row"])
        if answer == LEAVE_OUT:
            reasons[disagree.index[disagree]] = "The patient's rows disagree"
        # The kept row takes what only a later row states.
        patients.loc[repeated.index] = rows.groupby(repeated).transform("first")
        for name in scores:
            patients.loc[repeated.index, name] = rows[name].groupby(repeated).transform("mean")
    return reasons

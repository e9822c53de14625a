"""Turns one table into a row per patient."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from erlens.core.cohorts import vocabulary
from erlens.core.cohorts.cohort import Remark
from erlens.core.cohorts.columns import ColumnReader
from erlens.core.cohorts.fields import FIELD_TITLES, UNNAMED, match_columns
from erlens.core.cohorts.slide_names import SEPARATOR, slide_column, slide_columns
from erlens.core.cohorts.tables import Table
from erlens.core.cohorts.values import DAYS_PER_MONTH, by_value, is_missing
from erlens.core.cohorts.vocabulary import ENDPOINTS
from erlens.core.patient_ids import TCGA_BARCODE, is_primary_tumour, patient_key, patient_name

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
_SUMMARY_ROW = r"((grand |sub)?totals?|sum|mean|median|average|count):?"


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


def read_patients(
    table: Table, corrections: Mapping[str, str], answers: Mapping[str, Sequence[str]]
) -> PatientTable:
    """`corrections` gives a field's column, or "" for none."""
    # First, as a row of totals would make its columns look differently coded.
    labels = table.cells.iloc[:, 0]
    totals = labels[labels.str.fullmatch(_SUMMARY_ROW, case=False)].iloc[: len(labels) - 1]
    table = replace(table, cells=table.cells.drop(totals.index))
    reader = ColumnReader(table, answers)
    matched = _matched(reader, corrections)
    values = _clinical_values(reader, matched)
    # Dates are not kept: they identify people, and their use is the follow-up time.
    used = {column for field, column in matched.items() if _was_used(field, values)}
    slides = slide_columns(table.cells.columns.difference(list(used - {matched.get("patient")})))
    for column in table.cells.columns.difference([*used, *slides], sort=False):
        taken = column in (*CLINICAL_COLUMNS, "patient")
        if (other := reader.other(column)).notna().any():
            values[f"{column} (as given)" if taken else column] = other
    lines = table.cells.index.to_series()
    names = table.cells[matched["patient"]] if "patient" in matched else "Row " + lines.astype(str)
    patients = pd.DataFrame({"patient": names.map(patient_name), **values})
    keys = names.map(patient_key)
    for column in slides:
        if reader.present(column):
            patients[column] = keys.map(_slides_by_patient(table.cells[column], names, keys))
    reasons = _reasons_to_leave_out(patients, names, keys)
    left_out = [
        Remark(file=table.name, line=line, value=names[line], reason=reason)
        for line, reason in zip(reasons.index, reasons, strict=True)
        if reason
    ]
    left_out += [
        Remark(file=table.name, line=line, value=label, reason="A summary row")
        for line, label in totals.items()
    ]
    kept = reasons == ""
    index = pd.Index(keys[kept])
    return PatientTable(
        reader, matched, patients[kept].set_axis(index), lines[kept].set_axis(index), left_out
    )


def _slides_by_patient(slides: pd.Series, names: pd.Series, keys: pd.Series) -> pd.Series:
    """A table may have a row for each slide, and only one row of a patient is kept."""
    listed = slides[~by_value(slides, is_missing).astype(bool) & names.map(is_primary_tumour)]
    return listed.groupby(keys).agg(lambda own: SEPARATOR.join(dict.fromkeys(own)))


def _matched(reader: ColumnReader, corrections: Mapping[str, str]) -> dict[str, str]:
    cells = reader.table.cells
    filled = [column for column in cells if reader.present(column)]
    found = match_columns(column for column in filled if column not in corrections.values())
    first = cells.columns[0]
    if "patient" not in found and TCGA_BARCODE.match(cells[first].iloc[0]):
        found["patient"] = first
    if "patient" not in found and (slide := slide_column(filled)) and cells[slide].is_unique:
        found["patient"] = slide
    matched = {field: column for field, column in (found | dict(corrections)).items() if column}
    time, event = (matched.pop(f"{UNNAMED}_{part}", None) for part in ("time", "event"))

    def lacking(part: str, other: str) -> list[str]:
        has = [e for e in ENDPOINTS if f"{e}_{other}" in matched and f"{e}_{part}" not in matched]
        return [endpoint for endpoint in has if f"{endpoint}_{part}" not in corrections]

    if time and "os" in lacking("time", "event"):
        matched["os_time"] = time
    elif time and len(lacking("time", "event")) == 1:
        # Follow-up outlasts a relapse, so it is the relapse's time only if the user says so.
        endpoint = lacking("time", "event")[0]
        text = f"Does '{time}' end at the event in '{matched[f'{endpoint}_event']}'?"
        if reader.questions.ask("outcome", text, ["yes", "no"]) == "yes":
            matched[f"{endpoint}_time"] = time
    elif event and (open_ends := lacking("event", "time") + lacking("event", "date")):
        if len(open_ends) == 1 or "os" in open_ends and _counts_deaths(reader, event):
            matched[f"{open_ends[0]}_event"] = event
    elif event and (time or {"start_date", "last_contact_date"} <= matched.keys()):
        free = [endpoint for endpoint in ENDPOINTS if f"{endpoint}_event" not in matched]
        if "os" in free and _counts_deaths(reader, event):
            endpoint = "os"
        else:
            text = f"Which outcome does '{event}' record?"
            endpoint = reader.questions.ask("outcome", text, [*free, "none"])
        if endpoint != "none":
            matched |= {f"{endpoint}_event": event} | ({f"{endpoint}_time": time} if time else {})
    elif time and "last_contact_time" not in matched:
        matched["last_contact_time"] = time
    return {field: matched[field] for field in FIELD_TITLES if field in matched}


def _counts_deaths(reader: ColumnReader, column: str) -> bool:
    values = reader.present(column)
    understood = all(vocabulary.parse_event(value, "os") is not None for value in values)
    return understood and any(map(vocabulary.names_death, values))


def _clinical_values(reader: ColumnReader, matched: dict[str, str]) -> dict[str, pd.Series]:
    by_column = reader.dates([c for field, c in matched.items() if field.endswith("_date")])
    dates = {field: by_column[c] for field, c in matched.items() if field.endswith("_date")}
    values = {}
    if "age" in matched:
        values["age"] = reader.age(matched["age"])
    elif {"birth_date", "start_date"} <= dates.keys():
        years = (dates["start_date"] - dates["birth_date"]) / DAYS_PER_MONTH / 12
        # A year of birth written with two digits may have been put in the wrong century.
        values["age"] = years.where(years > 0, years + 100).round(1)
    if "stage" in matched:
        values["stage"] = reader.stage(matched["stage"])
    for field in ("er", "pr", "her2", "her2_ish"):
        if field in matched:
            values[field] = reader.receptor(matched[field], field.startswith("her2"))
    values |= {
        field: reader.number(matched[field]) for field in ("eeres", "emt") if field in matched
    }
    for endpoint in ENDPOINTS:
        values |= _outcome(reader, matched, dates, endpoint)
    return values


def _outcome(
    reader: ColumnReader, matched: dict[str, str], dates: dict[str, pd.Series], endpoint: str
) -> dict[str, pd.Series]:
    """The time is the event's where there was one, and otherwise that of the last contact."""

    def since_start(field: str) -> pd.Series | None:
        if field not in dates or "start_date" not in dates:
            return None
        months = (dates[field] - dates["start_date"]) / DAYS_PER_MONTH
        reader.note(matched[field], months < 0, "Before the date of diagnosis")
        return months.where(months >= 0)

    time_column, event_column = (matched.get(f"{endpoint}_{part}") for part in ("time", "event"))
    date_column = matched.get(f"{endpoint}_date")
    if event_column:
        event = reader.event(event_column, endpoint)
    elif date_column and "last_contact_date" in matched:
        event = (~by_value(reader.table.cells[date_column], is_missing)).astype(float)
    else:
        return {}
    if time_column:
        # The TCGA-CDR, and Xena after it, count days without saying so.
        cdr = re.fullmatch(r"(OS|DSS|DFI|PFI)\.time", time_column) and "patient" in matched
        in_days = cdr and TCGA_BARCODE.match(reader.present(matched["patient"])[0])
        months = reader.months(time_column, "days" if in_days else None)
    else:
        months = since_start(f"{endpoint}_date")
    of_death = endpoint in ("os", "dss")
    if months is None and endpoint == "dss":
        months = since_start("os_date")
    last_contact = None
    if months is None or months[event == 0].isna().mean() > 0.5:
        last_contact = since_start("last_contact_date")
        if last_contact is None and "last_contact_time" in matched:
            last_contact = reader.months(matched["last_contact_time"])
        if last_contact is not None and (died := since_start("os_date")) is not None:
            last_contact = died.fillna(last_contact)
    if months is None:
        # With no date of death, the last contact of one who died is the death.
        months = last_contact if of_death else None
    elif last_contact is not None:
        months = months.where(event == 1, last_contact.fillna(months))
    if months is None:
        return {}
    known = months.notna() & event.notna()
    return {f"{endpoint}_months": months.where(known), f"{endpoint}_event": event.where(known)}


def _was_used(field: str, values: dict[str, pd.Series]) -> bool:
    """Half an endpoint, such as a status with no time, stays as an ordinary column."""
    endpoint, _, part = field.partition("_")
    return endpoint not in ENDPOINTS or part == "date" or f"{endpoint}_months" in values


def _reasons_to_leave_out(patients: pd.DataFrame, names: pd.Series, keys: pd.Series) -> pd.Series:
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
        differing = rows[clinical].groupby(repeated).transform("nunique").gt(1).any(axis=1)
        reasons[repeated.index[repeated.duplicated()]] = "Repeats an earlier row's patient"
        reasons[differing.index[differing]] = "The patient's rows disagree"
        # The kept row takes what only a later row states.
        patients.loc[repeated.index] = rows.groupby(repeated).transform("first")
        for name in scores:
            patients.loc[repeated.index, name] = rows[name].groupby(repeated).transform("mean")
    return reasons

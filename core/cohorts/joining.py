"""Joins tables on the patient into a cohort."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Literal

import numpy as np
import pandas as pd

from erlens.core.cohorts import vocabulary
from erlens.core.cohorts.classes import with_classes
from erlens.core.cohorts.cohort import About, Cohort, Remark
from erlens.core.cohorts.fields import FIELD_TITLES
from erlens.core.cohorts.outcomes import read_outcomes
from erlens.core.cohorts.patients import CLINICAL_COLUMNS, PatientTable, read_patients
from erlens.core.cohorts.questions import Question, require_answers
from erlens.core.cohorts.rows import keep_apart, read_rows
from erlens.core.cohorts.sheets import used_sheets
from erlens.core.cohorts.staging import STAGE_DETAILS
from erlens.core.cohorts.tables import Table
from erlens.core.cohorts.values import plain
from erlens.models.errors import UserError

Her2Rule = Literal["ish", "ihc"]


@dataclass(frozen=True)
class Choices:
    """What the user has corrected or answered."""

    # Table name, then field, to its column; "" for none.
    columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    answers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    her2: Her2Rule = "ish"


def corrections_by_name(
    tables: Sequence[Table], given: Mapping[str, str]
) -> dict[str, dict[str, str]]:
    """Applies each typed field and column to the tables that have such a column."""
    corrections: dict[str, dict[str, str]] = {table.name: {} for table in tables}
    for name, wanted in given.items():
        if name not in FIELD_TITLES:
            raise UserError(f"'{name}' is not a field. Choose from: {', '.join(FIELD_TITLES)}.")
        found = [(t.name, c) for t in tables for c in ("", *t.cells) if plain(c) == plain(wanted)]
        if not found:
            raise UserError(f"No file has a column '{wanted}'. Check its spelling.")
        for table, column in found:
            corrections[table][name] = column
    return corrections


def read_parts(tables: Sequence[Table], choices: Choices) -> list[PatientTable]:
    """Of a workbook's sheets, only those that are used give a part."""
    rows = used_sheets(
        [read_rows(t, choices.columns.get(t.name, {}), choices.answers) for t in tables]
    )
    keep_apart(rows)
    return [read_patients(own, *read) for own, read in zip(rows, read_outcomes(rows), strict=True)]


def questions_of(parts: Sequence[PatientTable]) -> list[Question]:
    return [question for part in parts for question in part.reader.questions]


def join(name: str, parts: Sequence[PatientTable], her2: Her2Rule = "ish") -> Cohort:
    """The file with the most outcomes leads: it decides who is in, and wins any disagreement.

    Another file adds patients only if it has all of those outcomes; otherwise it adds columns.
    """
    require_answers(questions_of(parts))
    for part in parts:
        if len(parts) > 1 and "patient" not in part.matched:
            raise UserError(
                f"{part.reader.table.name} has no patient column to join on. Say "
                "which column it is."
            )
    ranked = sorted(parts, key=lambda part: -len(part.endpoints))
    lead = ranked[0]
    keys = lead.patients.index
    for part in ranked[1:]:
        if part.endpoints >= lead.endpoints:
            keys = keys.union(part.patients.index, sort=False)
    if keys.empty:
        reason = lead.left_out[0].reason.lower()
        raise UserError(
            f"No row of {lead.reader.table.name} can be used: {reason}. Check the file."
        )
    patients = _merged(ranked, keys)
    left_out = [remark for part in parts for remark in part.left_out]
    unused = [remark for part in parts for remark in dict.fromkeys(part.reader.remarks)]
    for part in ranked[1:]:
        file = part.reader.table.name
        strangers = part.patients.index.difference(keys, sort=False)
        if len(strangers) == len(part.patients):
            raise UserError(
                f"{file} shares no patient with {lead.reader.table.name}. "
                "Check that both patient columns hold the same identifiers."
            )
        reason = f"Not in {lead.reader.table.name}, which has the outcomes"
        left_out += [
            Remark(file=file, line=part.lines[key], value=patient, reason=reason)
            for key, patient in part.patients.loc[strangers, "patient"].items()
        ]
        unused += _disagreements(patients, part)
    about = About(
        name=name.strip(),
        source=", ".join(part.reader.table.name for part in parts),
        left_out=left_out,
        unused_values=unused,
    )
    return Cohort(about, with_classes(_with_receptor_group(patients, her2)).reset_index(drop=True))


def _merged(parts: Sequence[PatientTable], keys: pd.Index) -> pd.DataFrame:
    """Each value is from the first file that has both the patient and the column, even if empty."""
    sources: dict[str, list[pd.Series]] = {}
    for part in parts:
        for name, values in part.patients.items():
            clash = name in sources and sources[name][0].dtype != values.dtype
            sources.setdefault(f"{name} (other file)" if clash else name, []).append(values)
    return pd.DataFrame(
        {name: reduce(_stacked, own).reindex(keys) for name, own in sources.items()}
    )


def _stacked(first: pd.Series, later: pd.Series) -> pd.Series:
    more = later[~later.index.isin(first.index)]
    return pd.concat([first, more]) if len(more) else first


def _disagreements(patients: pd.DataFrame, part: PatientTable) -> list[Remark]:
    more = part.patients.reindex(patients.index)
    remarks = []
    for name in ("age", "stage", "er", "pr", "her2"):
        if name in patients and name in more:
            ours, theirs = patients[name], more[name]
            differs = (ours - theirs).abs() > 1 if name == "age" else ours != theirs
            remarks += [
                Remark(
                    file=part.reader.table.name,
                    line=part.lines[key],
                    column=part.matched.get(name, name),
                    value=str(value),
                    reason="Another file gives a different value, which is used",
                )
                for key, value in theirs[differs & ours.notna() & theirs.notna()].items()
            ]
    return remarks


def _with_receptor_group(patients: pd.DataFrame, rule: Her2Rule) -> pd.DataFrame:
    nothing = pd.Series(np.nan, patients.index, object)
    er, pr, ihc, ish = (patients.get(name, nothing) for name in ("er", "pr", "her2", "her2_ish"))
    her2 = vocabulary.her2_status(ihc, ish) if rule == "ish" else ihc
    derived = {"her2": her2, "receptor_group": vocabulary.receptor_group(er, pr, her2)}
    patients = patients.assign(**{name: v for name, v in derived.items() if v.notna().any()})
    patients = patients.drop(
        columns=[c for c in STAGE_DETAILS if patients.get(c, nothing).isna().all()], errors="ignore"
    )
    leading = ("patient", "receptor_group", *CLINICAL_COLUMNS, *STAGE_DETAILS)
    first = [column for column in leading if column in patients]
    return patients[[*first, *patients.columns.difference(first, sort=False)]]

"""From files on disk to a stored cohort, with an account of what was understood."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from erlens.core.cohorts.cohort import Cohort
from erlens.core.cohorts.csv_files import to_csv
from erlens.core.cohorts.identifiers import private_columns, without_columns
from erlens.core.cohorts.joining import Choices, Her2Rule, corrections_by_name, join, read_parts
from erlens.core.cohorts.patients import PatientTable
from erlens.core.cohorts.replacing import plan_replacement, store_cohort
from erlens.core.cohorts.tables import read_bytes, read_files
from erlens.core.cohorts.values import plain
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.models.storage import write_atomically


@dataclass(frozen=True)
class Draft:
    """A cohort as it would be stored."""

    cohort: Cohort
    # Table, then field, to the column that it was read from.
    matched: dict[str, dict[str, str]]
    notes: list[str]
    # The columns of names and dates, whether kept or not.
    private: list[str]


def draft_cohort(
    name: str, parts: Sequence[PatientTable], her2: Her2Rule = "ish", keep: Sequence[str] = ()
) -> Draft:
    """Names and dates are left out, but for the columns in `keep`."""
    whole = join(name, parts, her2)
    matched = {part.reader.table.name: part.matched for part in parts}
    dates = [c for own in matched.values() for field, c in own.items() if field.endswith("_date")]
    private = private_columns(whole.patients, dates)
    headings = {plain(own["patient"]): "patient" for own in matched.values() if "patient" in own}
    kept = {headings.get(plain(column)) or whole.column(column) for column in keep}
    dropped = [column for column in private if column not in kept]
    notes = [note for part in parts for note in part.reader.notes]
    if columns := [column for column in dropped if column != "patient"]:
        notes.append(f"Not stored, as they hold names, dates or free text: {', '.join(columns)}.")
    if "patient" in dropped:
        notes.append("The patient column holds names, so the patients are numbered instead.")
    return Draft(without_columns(whole, dropped), matched, notes, private)


def import_tables(
    workspace: Workspace,
    name: str,
    files: Sequence[Path],
    her2: Her2Rule,
    columns: Mapping[str, str],
    answers: Mapping[str, Sequence[str]],
    sheet: str,
    remarks_file: Path | None,
    replace: bool,
    keep: Sequence[str],
    store: bool = True,
) -> Draft:
    if not files:
        raise UserError("Give the cohort's name, and then at least one file.")
    if remarks_file and remarks_file.resolve() in [file.expanduser().resolve() for file in files]:
        raise UserError(
            "The list of what is left out would overwrite a table. Name another file.", "--left-out"
        )
    tables = read_files([(file.name, read_bytes(file), sheet) for file in files])
    parts = read_parts(tables, Choices(corrections_by_name(tables, columns), answers))
    draft = draft_cohort(name, parts, her2, keep)
    if remarks_file:
        write_atomically(remarks_file, to_csv(remarks_table(draft.cohort)))
    if store:
        draft.notes.extend(store_cohort(workspace, draft.cohort, replace).notes)
    elif replace:
        draft.notes.extend(plan_replacement(workspace, draft.cohort).notes)
    return draft


def remarks_table(cohort: Cohort) -> pd.DataFrame:
    kinds = {"Row left out": cohort.about.left_out, "Value not used": cohort.about.unused_values}
    rows = [
        (kind, remark.reason, remark.file, remark.line, remark.column, remark.value)
        for kind, remarks in kinds.items()
        for remark in remarks
    ]
    return pd.DataFrame(rows, columns=["What", "Reason", "File", "Line", "Column", "Value"])

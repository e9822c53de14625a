"""From files on disk to a stored cohort, with an account of what was understood."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from erlens.core.cohorts.cohort import Cohort, save_cohort
from erlens.core.cohorts.csv_files import to_csv
from erlens.core.cohorts.joining import Choices, Her2Rule, corrections_by_name, join, read_parts
from erlens.core.cohorts.tables import read_bytes, read_files
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.models.storage import write_atomically


class ImportSummary(BaseModel):
    name: str
    n: int
    endpoints: list[str]
    # Table, then field, to the column that it was read from.
    matched: dict[str, dict[str, str]]
    # Counts, by reason.
    left_out: dict[str, int]
    unused_values: dict[str, int]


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
) -> ImportSummary:
    if not files:
        raise UserError("Give the cohort's name, and then at least one file.")
    if remarks_file and remarks_file.resolve() in [file.expanduser().resolve() for file in files]:
        raise UserError(
            "The list of what is left out would overwrite a table. Name another file.", "--left-out"
        )
    tables = read_files([(file.name, read_bytes(file), sheet) for file in files])
    parts = read_parts(tables, Choices(corrections_by_name(tables, columns), answers))
    cohort = join(name, parts, her2)
    if remarks_file:
        write_atomically(remarks_file, to_csv(remarks_table(cohort)))
    save_cohort(workspace, cohort, replace)
    about = cohort.about
    return ImportSummary(
        name=about.name,
        n=len(cohort.patients),
        endpoints=cohort.endpoints,
        matched={part.reader.table.name: part.matched for part in parts},
        left_out=Counter(remark.reason for remark in about.left_out),
        unused_values=Counter(f"{r.column}: {r.reason}" for r in about.unused_values),
    )


def remarks_table(cohort: Cohort) -> pd.DataFrame:
    kinds = {"Row left out": cohort.about.left_out, "Value not used": cohort.about.unused_values}
    rows = [
        (kind, remark.reason, remark.file, remark.line, remark.column, remark.value)
        for kind, remarks in kinds.items()
        for remark in remarks
    ]
    return pd.DataFrame(rows, columns=["What", "Reason", "File", "Line", "Column", "Value"])

"""A table of labels, read as a cohort that is not stored."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from erlens.core.cohorts.cohort import Cohort, Remark
from erlens.core.cohorts.joining import Choices, join, read_parts
from erlens.core.cohorts.patients import PatientTable
from erlens.core.cohorts.slide_names import slide_columns
from erlens.core.cohorts.slide_rows import require_patient_column, table_rows
from erlens.core.cohorts.tables import read_bytes, read_files
from erlens.core.cohorts.values import category_key, is_missing, plain
from erlens.core.patient_ids import spelling

ROWS_DIFFER = "The patient's rows differ"


def read_labels(path: Path, answers: Mapping[str, Sequence[str]]) -> list[PatientTable]:
    """With the questions that reading it raises."""
    tables = read_files([(path.name, read_bytes(path), "")])
    parts = read_parts(tables, Choices(answers=answers))
    for part in parts:
        require_patient_column(part.reader.table, part.matched)
    return parts


def labels_cohort(path: Path, parts: Sequence[PatientTable]) -> tuple[Cohort, dict[str, str]]:
    """Also the table's own headings, to the fields that they became."""
    cohort = join(path.stem, parts)
    renamed: dict[str, str] = {}
    for part in parts:
        cells, keys = part.reader.table.cells, table_rows(part)["patient"].map(spelling)
        # A patient has one label. Where their rows differ in a column, it is unknown.
        own = cells.columns.intersection(cohort.patients.columns).difference(
            [*part.matched.values(), *slide_columns(cells)]
        )
        given = cells[own].map(category_key).mask(lambda c: c.map(is_missing))
        counts = given.groupby(keys).nunique().reindex(cohort.patients["patient"].map(spelling))
        cohort.patients[own] = cohort.patients[own].mask((counts > 1).to_numpy(bool))
        lines = dict(zip(keys[::-1], keys.index[::-1], strict=True))
        names = cohort.patients["patient"].to_numpy()
        cohort.about.unused_values += [
            Remark(
                file=path.name,
                line=lines[spelling(names[row])],
                column=own[column],
                value=names[row],
                reason=ROWS_DIFFER,
            )
            for row, column in np.argwhere(counts > 1)
        ]
        renamed |= {
            plain(c): field for field, c in part.matched.items() if field in cohort.patients
        }
    return cohort, renamed

"""A table's own rows, to match slides against: its patients keep only one row each."""

from collections.abc import Mapping

import pandas as pd

from erlens.core.cohorts.patients import PatientTable
from erlens.core.cohorts.tables import Table
from erlens.core.cohorts.values import is_missing
from erlens.core.patient_ids import Spellings, patient_name, spelling
from erlens.models.errors import UserError


def require_patient_column(table: Table, matched: Mapping[str, str]) -> None:
    if "patient" not in matched:
        raise UserError(f"{table.name} has no patient column. Give one the heading 'patient'.")


def table_rows(part: PatientTable) -> pd.DataFrame:
    """Those that name a patient, with "patient" spelt as the reader spells it."""
    cells = part.reader.table.cells
    given = cells[part.matched["patient"]]
    given = given[~given.map(is_missing)]
    kept = {spelling(name): name for name in part.patients["patient"]}
    spellings = Spellings(kept)
    names = given.map(
        lambda name: kept.get(spellings.find(spelling(name)) or "") or patient_name(name)
    )
    return cells.loc[given.index].assign(patient=names)

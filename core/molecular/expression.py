"""A matrix as it was measured, to log2 expression with one column for each patient's tumour."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from erlens.core.molecular.sample_columns import LARGEST_LOG
from erlens.core.patient_ids import is_primary_tumour, patient_name
from erlens.models.errors import UserError

Scale = Literal["counts", "normalised", "log2"]
SCALE_MEANINGS: dict[Scale, str] = {
    "counts": "raw counts, turned into log2(CPM + 1)",
    "normalised": "normalised values (TPM, FPKM or RSEM), turned into log2(x + 1)",
    "log2": "already on a log2 scale",
}


@dataclass(frozen=True)
class Expression:
    log2: pd.DataFrame
    scale: Scale
    # Sample to the reason why it has no column.
    left_out: dict[str, str]
    notes: list[str]


def prepare(matrix: pd.DataFrame, scale: Scale | None = None) -> Expression:
    empty = (matrix.isna().mean() > 0.5) | (matrix.fillna(0) == 0).all()
    left_out = {str(name): "No expression values" for name in matrix.columns[empty]}
    left_out |= {name: "Not a primary tumour" for name in matrix if not is_primary_tumour(name)}
    matrix = matrix.loc[:, ~matrix.columns.isin(left_out)]
    complete = matrix.dropna()
    if complete.empty:
        raise UserError("No primary tumour has a full set of values. Check the table.")
    scale = scale or _scale_of(complete.to_numpy())
    if scale != "log2" and complete.min(axis=None) <= -1:
        raise UserError(f"There are negative values, so the scale is not {scale}. Choose log2.")
    values = complete * (1e6 / complete.sum()).astype(np.float32) if scale == "counts" else complete
    log2 = values if scale == "log2" else np.log2(values + 1)
    notes = [f"The values were read as {SCALE_MEANINGS[scale]}."]
    if len(complete) < len(matrix):
        notes.append(f"{len(matrix) - len(complete):,} genes with missing values were left out.")
    log2.columns = patients = log2.columns.map(patient_name)
    if patients.has_duplicates:
        notes.append(
            f"{patients[patients.duplicated()].nunique():,} patients' repeated "
            "samples were averaged."
        )
        log2 = log2.T.groupby(level=0, sort=False).mean().T
    return Expression(log2, scale, left_out, notes)


def _scale_of(values: np.ndarray) -> Scale:
    if values.max() <= LARGEST_LOG:
        if values.shape[1] > 2 and np.median(np.abs(values.mean(axis=1))) < 0.1 * np.median(
            values.std(axis=1)
        ):
            raise UserError(
                "Each gene is centred on zero, as in z-scores, which gives another EMT score. "
                "Use the expression values, or state the scale as log2 to go on."
            )
        return "log2"
    if (values == values.round()).all() and np.ptp(values.sum(axis=0)) > 0.01 * values.sum(
        axis=0
    ).max():
        return "counts"
    # Estimated counts are not whole numbers, but they still vary with each library's size.
    upper = np.array([np.percentile(sample[sample > 0], 75) for sample in values.T[:200]])
    deep = np.median(values.sum(axis=0)) > 3e6
    return "counts" if deep and upper.std() > 0.15 * upper.mean() else "normalised"

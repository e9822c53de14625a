"""What was measured on each patient's slides, as columns."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from erlens.core.analysis.measurements import QUANTITIES
from erlens.core.analysis.scores import Scores
from erlens.core.cohorts.cohort import Cohort


def with_measurements(cohort: Cohort, results: Iterable[tuple[str, Scores]]) -> Cohort:
    """Each result comes with its patient. A column that the cohort has already is left as it is."""
    rows = []
    agreement: dict[str, float] = {}
    for patient, result in results:
        rows.append({"patient": patient, "tissue_mm2": result.tissue_mm2, **result.measurements})
        rows[-1]["tumour_mm2"] = result.tumour_mm2
        agreement |= result.agreement
    if not agreement:
        return cohort
    pooled = _by_patient(pd.DataFrame(rows).reindex(columns=["patient", "tissue_mm2", *QUANTITIES]))
    about, columns = cohort.about.model_copy(deep=True), {}
    for name, r in agreement.items():
        if (column := f"slide_{name}") not in cohort.patients:
            columns[column] = cohort.patients["patient"].map(pooled[name])
            about.titles[column] = f"{QUANTITIES[name].heading} (slides; r {r:.2f} with annotators)"
    return Cohort(about, cohort.patients.assign(**columns))


def _by_patient(slides: pd.DataFrame) -> pd.DataFrame:
    """Areas add up, the length is the longest, and the rest count by their area of tumour."""
    slides = slides.set_index("patient")
    sums, area = slides.groupby(level=0).sum(), slides["tumour_mm2"]
    weighted, weights = (
        table.mul(area, axis=0).groupby(level=0).sum() for table in (slides, slides.notna())
    )
    return (weighted / weights.replace(0, np.nan)).assign(
        tumour_mm2=sums["tumour_mm2"],
        length_mm=slides["length_mm"].groupby(level=0).max(),
        tissue_share=(sums["tumour_mm2"] / sums["tissue_mm2"]).clip(upper=1),
    )

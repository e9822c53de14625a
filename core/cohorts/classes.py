"""Scores in a cohort: the papers' classes, as quantiles, and whether two columns agree."""

import numpy as np
import pandas as pd

from erlens.core.cohorts.vocabulary import POSITIVE

EPI, INTERMEDIATE, MES = "Epi", "Intermediate", "Mes"


def with_classes(patients: pd.DataFrame) -> pd.DataFrame:
    """EERES at everyone's median, and EMT at the tertiles of the ER-positive patients."""
    classes = {}
    if "eeres" in patients:
        eeres = patients["eeres"].dropna()
        classes["eeres_class"] = (eeres > eeres.median()).map({False: "Low", True: "High"})
    if "emt" in patients and "er" in patients:
        emt = patients.loc[patients["er"] == POSITIVE, "emt"].dropna()
        low, high = emt.quantile([1 / 3, 2 / 3])
        classes["emt_class"] = (
            pd.Series(INTERMEDIATE, emt.index).mask(emt < low, EPI).mask(emt > high, MES)
        )
    return patients.assign(**{name: values for name, values in classes.items() if len(values)})


def with_own_classes(patients: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Cut at this table's own median and tertiles."""
    return with_classes(scores.join(patients.filter(["er"]))).drop(columns="er", errors="ignore")


def would_lose(earlier: pd.Series | None, scores: pd.Series) -> bool:
    if earlier is None:
        return False
    held = earlier.notna()
    before, after = (pd.to_numeric(values[held], errors="coerce") for values in (earlier, scores))
    # The same table, scored again or by another release, differs by less than this.
    return not np.allclose(before, after, rtol=0, atol=0.002)

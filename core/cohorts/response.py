"""Which patients were resistant to treatment, and the slides' calls to set against that."""

import re
from collections import defaultdict
from typing import NamedTuple

import pandas as pd

from erlens.core.analysis.pooling import patient_score
from erlens.core.cohorts.library import cohort_slides
from erlens.core.cohorts.selection import Sample, level_name
from erlens.core.cohorts.values import plain
from erlens.core.cohorts.vocabulary import POSITIVE, names_response
from erlens.core.workspace import Workspace
from erlens.models.card import ModelCard

RESPONSES = ("Sensitive", "Resistant")
_NOT = r"(non?|not|in|un|poor|bad)[ _-]?"
_RESISTANT = re.compile(rf"(endocrine[ _-])?resistan\w+|{_NOT}(respon|sensitiv)\w+|refractory")
_SENSITIVE = re.compile(rf"(endocrine[ _-]|good )?(sensitiv|respon)\w+|{_NOT}resistan\w+")
_ANSWERS = {"yes": 1, "y": 1, "true": 1, "1": 1, "no": 0, "n": 0, "false": 0, "0": 0}


class Calls(NamedTuple):
    """Both have the columns patient, probability and resistant; slides also slide and path."""

    slides: pd.DataFrame
    patients: pd.DataFrame


def resistance(values: pd.Series) -> pd.Series | None:
    """1 for resistant and 0 for sensitive. None unless every value can be read as one of them."""
    heading = plain(str(values.name))
    asks = {
        1: bool(re.search(rf"resist|\b{_NOT}respon", heading)),
        0: bool(re.search(r"respon", re.sub(rf"\b{_NOT}respon", "", heading))),
    }

    def read(value: str | float) -> int | None:
        word = plain(level_name(values.name, value))
        if word in _ANSWERS and asks[0] != asks[1]:
            return int(_ANSWERS[word] == asks[1])
        return 1 if _RESISTANT.fullmatch(word) else 0 if _SENSITIVE.fullmatch(word) else None

    codes = {value: read(value) for value in values.dropna().unique()}
    if not codes or None in codes.values():
        return None
    return values.astype(object).map(codes).astype(float)


def recorded_resistance(patients: pd.DataFrame) -> pd.Series | None:
    """From the first column of response that can be read."""
    read = (resistance(patients[column]) for column in patients if names_response(column))
    return next((values for values in read if values is not None), None)


def slide_calls(
    workspace: Workspace, sample: Sample, resistant: pd.Series, card: ModelCard, digest: str
) -> Calls:
    """Of patients whom the model did not learn from: ER-positive ones, where that is known."""
    assert card.calibration
    rows = sample.rows
    if "er" in rows and rows["er"].notna().any():
        rows = rows[rows["er"] == POSITIVE]
    truth = resistant[rows.index].set_axis(rows["patient"]).dropna()
    versions = defaultdict(list)
    for slide in cohort_slides(workspace, sample.cohort):
        for kept in slide.scores:
            if kept.source.digest == digest and slide.match.patient in truth:
                row = (str(slide.match.slide), slide.match.patient, kept.value, kept.tumour_mm2)
                versions[kept.version].append(row)
    # Scores by different methods do not compare, so the commonest method stands alone.
    scored = max(versions.values(), key=len, default=[])
    slides = pd.DataFrame(scored, columns=["path", "patient", "score", "area"])
    pooled = [
        (patient, patient_score(list(zip(own["score"], own["area"], strict=True))))
        for patient, own in slides.groupby("patient")
    ]
    slides["slide"] = slides["path"]
    tables = slides, pd.DataFrame(pooled, columns=["patient", "score"])
    for table in tables:
        table["probability"] = card.calibration.probability(table["score"].to_numpy(float))
        table["resistant"] = table["patient"].map(truth)
    return Calls(*tables)

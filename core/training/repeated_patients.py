"""Notices rows that are one patient's slides, whatever the table calls them.

Such slides would stand on both sides of a split, where a model that has only learnt to recognise
the patient passes its test. What gives them away is many small groups of rows that share a label.
"""

import re
from collections.abc import Iterable, Iterator

import pandas as pd
from scipy.stats import binom

from erlens.core.cohorts.questions import Answers, Questions, require_answers
from erlens.core.cohorts.slide_names import file_stem
from erlens.core.cohorts.values import plain
from erlens.core.patient_ids import barcode_patient
from erlens.core.training.dataset import Dataset, Target
from erlens.models.errors import UserError

# Fewer or larger groups are hospitals, years or diagnoses.
_FEWEST_GROUPS, _MOST_SLIDES = 8, 10
_AGREEMENT, _CHANCE = 0.9, 1e-4
_PATIENTS, _SLIDES = "different patients", "one patient"


def ask_about_rows(data: Dataset, targets: Iterable[Target], answers: Answers) -> Questions:
    questions = Questions(data.cohort.about.name, answers)
    files = pd.Series([item.name for item in data.inputs], [item.patient for item in data.inputs])
    # Where a patient has two files, the table does tell patients from slides.
    if files.index.is_unique and not all(map(barcode_patient, files)):
        for target in targets:
            if text := _doubt(data, files[files.index.isin(target.value.index)], target):
                questions.ask("rows", text, [_PATIENTS, _SLIDES])
    return questions


def require_patients(questions: Questions) -> None:
    require_answers(questions)
    if any(question.answer == (_SLIDES,) for question in questions):
        raise UserError(
            "A patient's slides must stay together. In the labels, head the column of patients "
            "'patient' and the column of files 'slide'."
        )


def _doubt(data: Dataset, files: pd.Series, target: Target) -> str | None:
    labels = target.value[files.index]
    others = [c for c in data.cells if data.renamed.get(plain(c), c) != target.column]
    for shared, groups in _groupings(files, data.cells[others]):
        if _share_labels(groups, labels):
            alike = files[groups == groups.mode()[0]]
            return (
                f"{' and '.join(alike[:2])} have the same {shared} and the same "
                f"'{target.column}', as do many others. Whose slides are they?"
            )
    return None


def _groupings(files: pd.Series, cells: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    """By another column, or by how the files' names start."""
    for column, values in cells[cells.index.isin(files.index)].items():
        given = values[values.notna() & (values != "")]
        # A number is taken for a measurement, unless its rows stand together.
        together = (given != given.shift()).sum() == given.nunique()
        if together or pd.to_numeric(given, errors="coerce").isna().any():
            yield f"'{column}'", given.reindex(files.index)
    parts = files.map(lambda name: re.findall(r"\d+|[^\W\d_]+", file_stem(name)))
    for count in range(1, max(map(len, parts), default=0)):
        yield "start to their names", parts.str[:count].str.join(" ")


def _share_labels(groups: pd.Series, labels: pd.Series) -> bool:
    sizes = groups.value_counts()
    if len(sizes) < _FEWEST_GROUPS or sizes.median() > _MOST_SLIDES:
        return False
    later = groups.notna() & groups.duplicated()
    agreeing = (labels == labels.groupby(groups).transform("first"))[later]
    by_chance = (labels.value_counts(normalize=True) ** 2).sum()
    return bool(
        len(agreeing) >= _FEWEST_GROUPS
        and agreeing.mean() >= _AGREEMENT
        and binom.sf(agreeing.sum() - 1, len(agreeing), by_chance) < _CHANCE
    )

"""Tumour size, positive nodes, grade and sex, from whichever of a table's columns hold them."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from erlens.core.cohorts.fields import heading_words
from erlens.core.cohorts.values import by_value, cell_text, is_missing, parse_number, plain

FEMALE, MALE = "female", "male"
LARGEST_MM, MOST_NODES = 300, 99
PATHOLOGY_TITLES = {"size": "size", "nodes": "positive nodes", "grade": "grade", "sex": "sex"}
_TUMOUR = "tumou?r|neoplasm|invasive|primary|path(?:ologic(?:al)?)?|histo(?:logic(?:al)?)?|[pt]"
_INVOLVED = "pos(?:itive)?|involved|metastatic"
# Over a heading's letters: the subject, and the words that may stand around it.
_HEADINGS = {
    "size": ("size|diameter", f"{_TUMOUR}|max(?:imum)?|largest|total|of|in|[mc]m"),
    "nodes": (
        "nodes|lns?|node(?:count|number)",
        f"{_INVOLVED}|lymph|axillary|examined|number|no|of|[np]",
    ),
    "grade": ("grad(?:e|ing)", f"{_TUMOUR}|nottingham|overall|of"),
    "sex": ("sex|gender", "patients?"),
}
# Fewer patients than this can all have 0 or 1 nodes by chance.
_ENOUGH_TO_JUDGE = 20


class Pathology(NamedTuple):
    # A column for each subject that was found. Size is in millimetres.
    values: pd.DataFrame
    # Why a column that seemed to hold one, or some of its values, went unused.
    doubts: list[str]


class _DoubtError(Exception):
    pass


def parse_grade(text: str) -> int | None:
    grades = {"1": 1, "2": 2, "3": 3, "i": 1, "ii": 2, "iii": 3}
    return grades.get(re.sub(r"^(grade|g) ?|[.,]0+$", "", plain(text)))


def parse_sex(text: str) -> str | None:
    spellings = {FEMALE: ("female", "f", "woman", "w"), MALE: ("male", "m", "man")}
    return next((sex for sex, words in spellings.items() if plain(text) in words), None)


def read_pathology(rows: pd.DataFrame) -> Pathology:
    """`rows` may hold a file's text or a cohort's values."""
    values, doubts = pd.DataFrame(index=rows.index), []
    keys = {column: "".join(heading_words(column)) for column in rows}
    for subject, (name, around) in _HEADINGS.items():
        pattern, found = re.compile(f"(?:{around})*(?:{name})(?:{around})*"), {}
        for column in (column for column, key in keys.items() if pattern.fullmatch(key)):
            cells = rows[column].dropna().map(cell_text).astype(object)
            cells = cells[~by_value(cells, is_missing).astype(bool)]
            try:
                read = _READERS[subject](cells, keys[column])
            except _DoubtError as doubt:
                doubts.append(f"'{column}' is not used: {doubt}.")
                continue
            found[column] = read.dropna()
            if len(unread := read.index[read.isna()]):
                example = cells[unread[0]]
                doubts.append(
                    f"Not understood in '{column}': {len(unread):,}, such as '{example}'."
                )
        if not (found := {column: read for column, read in found.items() if len(read)}):
            continue
        by_row = pd.concat(found.values()).groupby(level=0)
        if by_row.nunique().max() > 1:
            named = " and ".join(f"'{column}'" for column in found)
            doubts.append(f"{named} differ, so neither gives the {PATHOLOGY_TITLES[subject]}.")
        else:
            values[subject] = by_row.first()
    return Pathology(values, doubts)


def _sizes(cells: pd.Series, heading: str) -> pd.Series:
    parts = by_value(cells, plain).astype(object).str.extract(r"^(.*?) ?([mc]m)?$")
    numbers = by_value(parts[0], parse_number).astype(float)
    headed = re.search("[mc]m$", heading)
    bare = numbers[parts[1].isna()].dropna()
    if len(bare) and not headed and bare.median() < 10:
        raise _DoubtError("its heading does not say mm or cm")
    in_cm = parts[1].fillna(headed[0] if headed else "mm") == "cm"
    millimetres = (numbers * np.where(in_cm, 10, 1)).round(1)
    return millimetres.where(millimetres.between(0, LARGEST_MM, "right"))


def _nodes(cells: pd.Series, heading: str) -> pd.Series:
    """Counts, or such as 2/14 for two of fourteen."""
    involved = re.search(f"{_INVOLVED}|^pnodes", heading)
    counts = by_value(cells, lambda cell: parse_number(cell.partition("/")[0].strip())).astype(
        float
    )
    counts = counts.where(counts.isin(range(MOST_NODES)))
    if "examined" in heading and not involved:
        return counts[:0]
    if not (involved or (counts == 0).any() or any("/" in cell for cell in cells)):
        raise _DoubtError("it may count all nodes, not the positive ones")
    if counts.count() >= _ENOUGH_TO_JUDGE and counts.max() <= 3:
        raise _DoubtError("it seems to hold categories, not counts")
    return counts


def _grades(cells: pd.Series, heading: str) -> pd.Series:
    if by_value(cells, parse_number).astype(float).between(4, 8).any():
        raise _DoubtError("it seems to hold scores, not grades 1 to 3")
    return by_value(cells, parse_grade).astype(float)


_READERS: dict[str, Callable[[pd.Series, str], pd.Series]] = {
    "size": _sizes,
    "nodes": _nodes,
    "grade": _grades,
    "sex": lambda cells, _: by_value(cells, parse_sex),
}

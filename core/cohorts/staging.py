"""Stages, as they are written or from T, N and M."""

import re
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import pandas as pd

from erlens.core.cohorts.columns import ColumnReader
from erlens.core.cohorts.fields import heading_words
from erlens.core.cohorts.values import by_value, is_missing, plain
from erlens.core.cohorts.vocabulary import STAGE_NAMES

STAGE_DETAILS = ["stage_group", "stage_prefix"]
_STAGE = re.compile(
    r"(?:(?:ajcc|uicc|stage|stadium|stade|estadio|st)[ .:_-]*)*(y?[pc])? ?(?:stage ?)?"
    r"(iv|i{1,3}|[0-4]|x|tis|is)(?:[.,]0+)?[ -]?(?:([abc])[12]?)?"
)
_LEVELS = {"t": "[0-4x]|is", "n": "[0-3x]", "m": "[01x]"}
_SUFFIX = r"(?: ?\(?mic?\)?|[a-d])?(?: ?\((?!mi)[^)]*\))*"
_CATEGORIES = {
    letter: re.compile(rf"(y?[pc])?{letter} ?({levels})({_SUFFIX})(?![\d])")
    for letter, levels in _LEVELS.items()
}
# The AJCC's anatomic stage of breast cancer (7th and 8th editions), by T and then N0 to N3.
_ANATOMIC = {
    "0": ("0", "IIA", "IIIA", "IIIC"),
    "1": ("IA", "IIA", "IIIA", "IIIC"),
    "2": ("IIA", "IIB", "IIIA", "IIIC"),
    "3": ("IIB", "IIIA", "IIIA", "IIIC"),
    "4": ("IIIB", "IIIB", "IIIB", "IIIC"),
    "x": ("X", "X", "X", "IIIC"),
}


class Stage(NamedTuple):
    # 0 for stage 0 and stage X, which no analysis uses.
    number: int
    letter: str = ""
    prefix: str = ""


def stage_in(text: str) -> Stage | None:
    """From such as "Stage IIA", "yp2" or "pT2 pN1a"."""
    if match := _STAGE.fullmatch(plain(text).rstrip(".")):
        numerals = {name.lower(): number for number, name in STAGE_NAMES.items()}
        number = int(match[2]) if match[2].isdigit() else numerals.get(match[2], 0)
        return Stage(number, (match[3] or "").upper(), match[1] or "")
    t, n, m = (pattern.search(plain(text)) for pattern in _CATEGORIES.values())
    if m and m[2] == "1":
        group = "IV"
    elif not (t and n):
        return None
    elif n[2] == "x":
        group = "X"
    else:
        group = _ANATOMIC[t[2].replace("is", "0")][int(n[2])]
        if n[2] == "1" and "mi" in n[3] and t[2] in ("0", "is", "1"):
            group = "IB"
    prefix = t[1] if t and t[1] else ""
    return stage_in(prefix + group)


def parse_stage(text: str) -> int | None:
    return stage.number if (stage := stage_in(text)) else None


def category(letter: str, text: str) -> str:
    """A cell of a T, N or M column with its letter written out; empty if it is none."""
    written = plain(text) if re.match(r"y?[pc]?[tnm]", plain(text)) else letter + plain(text)
    return written if _CATEGORIES[letter].fullmatch(written) else ""


def read_stage(reader: ColumnReader, matched: Mapping[str, str]) -> dict[str, pd.Series]:
    """The stage as 1 to 4, with its letter and its prefix. T and N stand in for a missing one."""
    cells, options = reader.table.cells, {}
    if "stage" in matched:
        options[matched["stage"]] = reader.decoded(matched["stage"])
    if {"t_category", "n_category"} <= matched.keys():
        columns = {letter: matched.get(f"{letter}_category") for letter in "tnm"}
        parts = [
            by_value(cells[c], partial(category, letter)) for letter, c in columns.items() if c
        ]
        options[matched["t_category"]] = parts[0].str.cat(parts[1:], sep=" ").str.strip()
    if not options:
        return {}
    filled = {c: (~by_value(texts, is_missing)).sum() for c, texts in options.items()}
    column = next(c for c in options if 2 * filled[c] >= max(filled.values()))
    if column != matched.get("stage"):
        reader.notes.append(
            f"The stage is the anatomic one, from '{column}' and '{matched['n_category']}'."
        )
    stages = {text: stage_in(text) for text in options[column].unique()}
    usable = {text: stage for text, stage in stages.items() if stage and stage.number}
    number = options[column].map({t: s.number for t, s in stages.items() if s}).astype(float)
    reader.note(column, number == 0, "Stage 0 and stage X are not analysed")
    lettered = any(stage.letter for stage in usable.values())
    groups = {text: STAGE_NAMES[s.number] + s.letter for text, s in usable.items() if lettered}
    headed = _prefix_in(reader.heading(column))
    prefixes = {text: stage.prefix or headed or None for text, stage in usable.items()}
    return {
        "stage": reader.checked(column, number, "a stage").where(number > 0),
        "stage_group": options[column].map(groups).astype(object),
        "stage_prefix": options[column].map(prefixes).astype(object),
    }


def _prefix_in(heading: str) -> str:
    words = " ".join(heading_words(heading))
    match = re.search(r"\b(yp|yc|p|c)(?:ath|lin| ?stage| ?t(?:nm?)?\b)", words)
    return match[1] if match else ""

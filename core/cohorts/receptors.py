"""ER, PR and HER2 from words, scores, percentages or codes."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from erlens.core.cohorts.columns import MAX_CHOICES, ColumnReader
from erlens.core.cohorts.values import is_missing, parse_number, plain
from erlens.core.cohorts.vocabulary import (
    LEAST_POSITIVE_FMOL,
    LEAST_POSITIVE_PERCENT,
    NEGATIVE,
    POSITIVE,
    parse_her2_score,
    parse_receptor,
)

# The least that is positive, and the most that there can be.
_SCALES = {
    "fraction": (0.01, 1),
    "Allred": (3, 8),
    "percent": (LEAST_POSITIVE_PERCENT, 100),
    "H-score": (1, 300),
    "fmol/mg": (LEAST_POSITIVE_FMOL, np.inf),
}
_SCALE_NAMES = {"Allred": "allred|quick|/ ?8$", "H-score": r"\bh.?score", "fmol/mg": "fmol"}
_NUMBER = r"(\d+(?:[.,]\d+)?(?:e-\d+)?) ?%?"
_AMOUNT = re.compile(rf"([<>≤≥]?)(=?) ?{_NUMBER}(?: ?(?:-|to) ?{_NUMBER})?(?: ?/ ?8| ?fmol.*)?")
Calls = dict[str, str | None]


def read_receptor(reader: ColumnReader, column: str, her2: bool) -> pd.Series:
    cells = reader.decoded(column)
    values = list(cells.unique())
    calls: Calls = {value: parse_receptor(value) for value in values}
    if "-" in calls and not any(re.fullmatch(r"\w*\s?\++", value) for value in values):
        calls["-"] = None  # With no plus beside it, a dash marks an empty cell.
    rest = [value for value in values if calls[value] is None and not is_missing(value)]
    heading = plain(reader.heading(column))
    if her2 and _are_her2_scores(rest, heading):
        # Beside "+++", one plus is a score of 1+.
        scored = rest + ["+"] * any(value.startswith("++") for value in rest)
        calls |= {value: parse_her2_score(value) for value in scored}
    else:
        if not her2:
            calls |= {v: POSITIVE for v in rest if re.fullmatch(r"\++|[1-3] ?\+", v)}
        rest = [value for value in rest if calls[value] is None]
        calls |= _from_numbers(reader, column, cells[cells.isin(rest)], heading, her2)
    return reader.checked(column, cells.map(calls).astype(object), "a receptor status")


def _are_her2_scores(values: Sequence[str], heading: str) -> bool:
    """Bare 1, 2 and 3 may as well be codes for negative, positive and not known."""
    numbers = {parse_number(value) for value in values}
    named = "score" in heading or "ihc" in heading and bool(numbers & {2, 3})
    return named or any("+" in value for value in values) or {0, 3} <= numbers


def _from_numbers(
    reader: ColumnReader, column: str, cells: pd.Series, heading: str, her2: bool
) -> Calls:
    """Those of `cells` that are amounts on one scale, or else codes that the user explains."""
    values = list(cells.unique())
    amounts = {value: amount for value in values if (amount := _amount(value))}
    # Registries write "not known" as 999 or just under it.
    tops = sorted({high for _, high in amounts.values() if not 988 <= high <= 999})
    if amounts and set(amounts.values()) <= {(0, 0), (1, 1)}:
        return {value: POSITIVE if low else NEGATIVE for value, (low, _) in amounts.items()}
    coded = all(re.fullmatch(r"-?\d+(\.0+)?", value) for value in amounts)
    scale = None if her2 or not tops else _scale(tops, values, heading)
    if scale is None and coded and len(values) <= MAX_CHOICES:
        if len(cells) <= 0.1 * len(reader.table.cells):
            return {}
        codes = reader.ask_codes(column, values, POSITIVE, NEGATIVE)
        return {v: None if c is None else POSITIVE if c else NEGATIVE for v, c in codes.items()}
    if her2 or not tops:
        return {}
    if scale is None:
        text = f"On which scale is '{column}'? It runs from {tops[0]:g} to {tops[-1]:g}."
        fitting = [name for name, (_, most) in _SCALES.items() if tops[-1] <= most]
        scale = reader.questions.ask(column, text, [*fitting, "another"])
    if scale not in _SCALES:
        reader.settle(column, values)
        return {}
    least, most = _SCALES[scale]
    return {
        value: POSITIVE if low >= least else NEGATIVE if high < least else None
        for value, (low, high) in amounts.items()
        if low <= most
    }


def _scale(tops: Sequence[float], values: Sequence[str], heading: str) -> str | None:
    """None unless the file says it, or the values can hardly be anything but percentages."""
    if any("%" in value for value in values):
        # A fraction among percentages is a cell whose format was lost.
        bare = [value for value in values if "%" not in value or tops[-1] <= 1]
        return None if any(0 < parse_number(value) < 1 for value in bare) else "percent"
    texts = [heading, *map(plain, values)]
    for scale, name in _SCALE_NAMES.items():
        if any(re.search(name, text) for text in texts):
            return scale if 1 < tops[-1] <= _SCALES[scale][1] else None
    # Codes for "not known" do not make small codes into percentages.
    top = max((number for number in tops if number not in (77, 88, 97, 98, 99)), default=0)
    least = 8 if re.search("%|percent|pct", heading) else 40
    return "percent" if top > least and tops[-1] <= 100 else None


def _amount(text: str) -> tuple[float, float] | None:
    """The least and the most that a cell such as "90", "<1%" or "91-100%" can mean."""
    match = _AMOUNT.fullmatch(plain(text))
    if not match:
        return None
    low, high = parse_number(match[3]), parse_number(match[4] or match[3])
    if match[1] in ("<", "≤"):
        return 0, high - 1e-9 * (match[1] == "<" and not match[2])
    return low, high

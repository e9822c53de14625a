"""A large table's cells as numbers, with text kept only of the columns that may hold names."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
import pandas as pd

from erlens.core.cohorts.tables import Row, Source
from erlens.core.cohorts.values import (
    could_group_thousands,
    decimal_marks,
    is_missing,
    parse_number,
)
from erlens.models.errors import UserError


@dataclass(frozen=True)
class Cells:
    file: str
    # Both are indexed by the line of the file.
    numbers: pd.DataFrame
    texts: pd.DataFrame
    # A column of numbers, to the first line and cell in it that is none.
    strays: dict[str, tuple[int, str]]

    def require_numbers(self, columns: Iterable[str]) -> None:
        for line, cell in sorted(self.strays[name] for name in columns if name in self.strays):
            raise UserError(
                f"{self.file}, line {line}: '{cell}' is not a number. Correct or empty it."
            )


def is_text(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if not is_missing(cell.strip())]
    return 2 * sum(np.isnan(_number(cell, ".")) for cell in filled) > len(filled)


def read_cells(
    source: Source, head: list[Row], numeric: Sequence[int], textual: Sequence[int]
) -> Cells:
    """`head` is the rows already taken from `source`. A column may be wanted both ways."""
    spread = numeric[:: len(numeric) // 50 + 1]
    decimal = _decimal_mark([[row[at].strip() for _, row in head] for at in spread])
    names = [source.columns[at] for at in numeric]
    numbers_of, texts_of = _picker(numeric), _picker(textual)
    lines, rows, texts = [], [], []
    strays: dict[str, tuple[int, str]] = {}
    for line, row in (row for part in (head, source.rows) for row in part):
        cells = numbers_of(row)
        try:
            plain = cells if decimal == "." else _with_points(cells)
            values = np.fromiter(map(float, plain), np.float32, len(cells))
        except ValueError:
            values = np.array([_number(cell, decimal) for cell in cells], np.float32)
            gaps = np.flatnonzero(np.isnan(values)).tolist()
            odd = [at for at in gaps if not is_missing(cells[at].strip())]
            # Words throughout are one more heading, such as each sample's group.
            if len(odd) > 1 and np.isnan(values).all():
                continue
            for at in odd:
                strays.setdefault(names[at], (line, cells[at]))
        values[np.isinf(values)] = np.nan
        lines.append(line)
        rows.append(values)
        texts.append([cell.strip() for cell in texts_of(row)])
    return Cells(
        source.name,
        pd.DataFrame(np.array(rows).reshape(len(rows), len(names)), lines, names),
        pd.DataFrame(texts, lines, [source.columns[at] for at in textual]),
        strays,
    )


def _picker(positions: Sequence[int]) -> Callable[[list[str]], Sequence[str]]:
    if len(positions) > 1:
        return itemgetter(*positions)
    return lambda row: [row[at] for at in positions]


def _with_points(cells: Sequence[str]) -> list[str]:
    # A point that groups thousands is spoilt, so that the row is read with care.
    return "\t".join(cells).replace(".", "x").replace(",", ".").split("\t")


def _number(cell: str, decimal: str) -> float:
    try:
        return float(cell) if decimal == "." else parse_number(cell.strip(), decimal)
    except ValueError:
        return parse_number(cell.strip(), decimal)


def _decimal_mark(columns: list[list[str]]) -> str:
    cells = [cell for column in columns for cell in column]
    if marks := decimal_marks(cells):
        return "," if marks == {","} else "."
    # In 11,446 alone the mark could be either. Decimals mark every value; thousands, only some.
    for mark, other in (",.", ".,"):
        marked = [column for column in columns if could_group_thousands(column, mark)]
        always = [all(c.count(mark) == 1 or is_missing(c) for c in column) for column in marked]
        if marked:
            return mark if 2 * sum(always) > len(marked) else other
    return "."

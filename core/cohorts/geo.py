"""GEO's series matrices, which describe their samples in lines above the expression table."""

import re
from collections.abc import Iterator
from itertools import chain

import pandas as pd

from erlens.core.cohorts.values import Row

_SAMPLE = "!sample_"
_DESCRIBING = ("!series_", _SAMPLE)
_CHARACTERISTICS = re.compile(r"characteristics_ch\d.*", re.IGNORECASE)
# The other lines are about the laboratory and its protocols.
_OF_PATIENTS = re.compile(r"geo_accession|title|source_name_ch\d|characteristics_ch\d")


def expression_rows(rows: Iterator[Row]) -> Iterator[Row]:
    return (row for row in rows if not _first_cell(row).startswith(_DESCRIBING))


def sample_rows(rows: Iterator[Row]) -> Iterator[Row]:
    """A row for each sample of a series matrix, numbered by its column. Other files pass as is."""
    described = []
    for row in rows:
        first = _first_cell(row)
        if first.startswith(_SAMPLE) and _OF_PATIENTS.fullmatch(first.removeprefix(_SAMPLE)):
            described.append([first.removeprefix(_SAMPLE), *row[1][1:]])
        elif any(row[1]) and not first.startswith(_DESCRIBING):
            break
    else:
        row = (0, [])
    if described:
        yield from enumerate(map(list, zip(*described, strict=False)), 1)
    else:
        yield from expression_rows(chain([row], rows))


def with_characteristics(cells: pd.DataFrame) -> pd.DataFrame:
    """Gives each "name: value" a column. A sample that lacks one has its later ones moved up."""
    listing = [column for column in cells if _CHARACTERISTICS.fullmatch(column)]
    found: dict[str, dict[int, str]] = {}
    for column in listing:
        for line, cell in cells[column].items():
            for name, value in re.findall(r"(?:^|; *)([^:;]+): *([^;]*)", cell):
                found.setdefault(name.strip(), {})[line] = value.strip()
    if not found:
        return cells
    # GEOquery has already split them, into columns that end in ":ch1".
    named = {n: v for n, v in found.items() if n not in cells and f"{n}:ch1" not in cells}
    return (
        cells.drop(columns=listing).join(pd.DataFrame(named, cells.index, dtype=object)).fillna("")
    )


def _first_cell(row: Row) -> str:
    return "".join(row[1][:1]).lower()

"""How a table names slides."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import PureWindowsPath
from unicodedata import normalize

import pandas as pd

from erlens.core.cohorts.values import is_missing, plain, share
from erlens.core.slides.formats import SLIDE_SUFFIXES
from erlens.core.store.feature_files import FEATURE_SUFFIXES

_SLIDE_COLUMN = re.compile(r"((slide|file|image|wsi|svs)[ _.-]?)+(id|name|path)?")
_ENDINGS = (*SLIDE_SUFFIXES, *FEATURE_SUFFIXES)
# Between one patient's slides in a cohort's cell. Windows allows it in no file's name.
SEPARATOR = " | "


def slide_columns(rows: pd.DataFrame) -> list[str]:
    """Those that are about slides, by their heading or by their values' endings."""

    def holds_files(values: pd.Series) -> bool:
        filled = (value for value in values.to_numpy() if isinstance(value, str) and value)
        return values.dtype.kind == "O" and share(has_slide_ending, list(islice(filled, 20))) > 0.5

    return [
        column
        for column in rows.columns.drop("patient", errors="ignore")
        if _SLIDE_COLUMN.fullmatch(plain(column)) or holds_files(rows[column])
    ]


def listing_columns(rows: pd.DataFrame) -> list[str]:
    """Not one whose few values most patients share, such as a block's letter: it names no file."""
    found = []
    for column in slide_columns(rows):
        values = rows[column].dropna().astype(str)
        values = values[~values.map(is_missing).astype(bool)]
        if 0 < rows.loc[values.index, "patient"].nunique() <= 2 * values.nunique():
            found.append(column)
    return found


def listed_slides(rows: pd.DataFrame) -> Iterator[tuple[str, PureWindowsPath]]:
    """Each patient with each of their files. Windows's paths take either kind of slash."""
    for column in listing_columns(rows):
        for patient, cell in rows[["patient", column]].dropna().itertuples(index=False):
            # Earlier releases stored numbered slides as numbers.
            for entry in cell.split(SEPARATOR) if isinstance(cell, str) else [f"{cell:.15g}"]:
                several = re.split(r"\s*[,;\n]\s*", entry)
                for name in several if all(map(has_slide_ending, several)) else [entry]:
                    if not is_missing(name):
                        yield patient, PureWindowsPath(name)


def has_slide_ending(name: str) -> bool:
    return name.casefold().endswith(_ENDINGS)


def file_stem(name: str) -> str:
    """A table may list a file with or without its ending. macOS spells accents its own way."""
    folded = normalize("NFC", name).casefold()
    return (folded.rpartition(".")[0] if has_slide_ending(folded) else folded).removesuffix(".ome")

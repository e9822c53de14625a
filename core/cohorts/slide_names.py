"""How a table names slides."""

import re
from collections.abc import Iterable
from pathlib import PureWindowsPath

import pandas as pd

from erlens.core.cohorts.values import plain
from erlens.core.patient_ids import patient_key
from erlens.core.slides.formats import SLIDE_SUFFIXES
from erlens.core.store.feature_files import FEATURE_SUFFIXES

_SLIDE_COLUMN = re.compile(r"(slide|file|image|wsi)([ _-]?(id|name|path))?")
# Between one patient's slides in a cohort's cell. Windows allows it in no file's name.
SEPARATOR = " | "


def slide_columns(columns: Iterable[str]) -> list[str]:
    return [column for column in columns if _SLIDE_COLUMN.fullmatch(plain(column))]


def slide_column(columns: Iterable[str]) -> str | None:
    return next(iter(slide_columns(columns)), None)


def slide_owners(patients: pd.DataFrame) -> dict[str, str]:
    """File key to patient key. A slide that is listed for two patients belongs to neither."""
    listed: dict[str, set[str]] = {}
    for column in slide_columns(patients):
        for patient, cell in patients[["patient", column]].dropna().itertuples(index=False):
            # Earlier releases stored numbered slides as numbers.
            names = cell.split(SEPARATOR) if isinstance(cell, str) else [f"{cell:.15g}"]
            for name in names:
                listed.setdefault(file_key(name), set()).add(patient_key(patient))
    return {key: owners.pop() for key, owners in listed.items() if len(owners) == 1}


def file_key(name: str) -> str:
    """A table may list a file with or without its folder, its ending and its leading zeros."""
    file = PureWindowsPath(name.casefold())
    key = file.stem if file.suffix in (*SLIDE_SUFFIXES, *FEATURE_SUFFIXES) else file.name
    key = key.removesuffix(".ome")
    return (key.lstrip("0") or "0") if key.isdigit() else key

"""Damaged files are set aside, so that they stop nothing else and can still be looked at."""

import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from erlens.models.storage import write_atomically

_NOTE, _SEEN = "note.txt", "seen"
_TITLES = {
    "slides": "A slide's record or maps",
    "cases": "A case's details",
    "boards": "A board's list of cases",
    "cohorts": "A cohort",
    "analyses": "A saved analysis",
    "models": "A model",
    "risk_models": "A risk model",
    "runs": "A training run",
    "history": "An entry of the history",
    "jobs": "The queue of work",
    "workspace.json": "The choice of folder and models",
}


class SetAside(NamedTuple):
    folder: Path
    note: str
    # Whether it was dismissed on a page.
    seen: bool


def damaged_folder(root: Path) -> Path:
    return root / "damaged"


def set_aside(root: Path, path: Path, rebuilt: bytes | None) -> None:
    """`rebuilt` takes its place."""
    place, folder = path.relative_to(root), damaged_folder(root) / str(time.time_ns())
    outcome = "It was rebuilt from the history" if rebuilt else "ERLens goes on without it"
    note = f"{_TITLES[place.parts[0]]} could not be read: {place} was damaged. {outcome}."
    write_atomically(folder / _NOTE, note)
    write_atomically(folder / path.name, path.read_bytes())
    if rebuilt:
        write_atomically(path, rebuilt)
    else:
        path.unlink()
    logging.getLogger("erlens").warning("%s The damaged file is now in %s.", note, folder)


def files_set_aside(root: Path) -> list[SetAside]:
    found = []
    for note in sorted(damaged_folder(root).glob(f"*/{_NOTE}")):
        with suppress(FileNotFoundError):
            seen = note.with_name(_SEEN).exists()
            found.append(SetAside(note.parent, note.read_text("utf-8", "replace"), seen))
    return found


def dismiss(files: Iterable[SetAside]) -> None:
    for file in files:
        with suppress(FileNotFoundError):
            (file.folder / _SEEN).touch()

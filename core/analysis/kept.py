"""What a slide's stages keep on disk. Any of it may vanish, and is then computed again."""

import hashlib
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from erlens.models.storage import replacing

# Part of every key: raise it when the same slide and models would give other maps or scores.
METHOD_VERSION = 3
_UNREADABLE = (FileNotFoundError, BadZipFile, ValueError, EOFError)


def stage_key(*inputs: object) -> str:
    return hashlib.sha256(repr((METHOD_VERSION, *inputs)).encode()).hexdigest()[:24]


def kept_arrays(
    folder: Path | None,
    name: str,
    compute: Callable[[], dict[str, np.ndarray]],
    reusable: Callable[[dict[str, np.ndarray]], bool] = lambda _: True,
) -> dict[str, np.ndarray]:
    if folder is None:
        return compute()
    with suppress(*_UNREADABLE), np.load(folder / f"{name}.npz") as stored:
        if reusable(arrays := dict(stored)):
            return arrays
    arrays = compute()
    with suppress(FileNotFoundError), replacing(folder / f"{name}.npz") as partial:
        np.savez(partial, allow_pickle=False, **arrays)
    return arrays


def keep_rows(folder: Path | None, name: str, rows: np.ndarray) -> None:
    """Each lot is a file of its own, so that a kill or a second writer spoils none."""
    if folder:
        path = folder / f"{name}-{uuid.uuid4().hex[:12]}.npy"
        with suppress(FileNotFoundError), replacing(path) as partial:
            np.save(partial, rows, allow_pickle=False)


def kept_rows(folder: Path | None, name: str) -> Iterator[np.ndarray]:
    for path in folder.glob(f"{name}-*.npy") if folder else ():
        with suppress(*_UNREADABLE):
            yield np.load(path, mmap_mode="r")

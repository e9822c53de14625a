"""Numbers that stand in for names. Each is given once and kept, so every screen and file agrees."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from erlens.core.workspace import Workspace
from erlens.models.storage import write_atomically

Kind = Literal["Slide", "Patient"]


class _Numbers(BaseModel):
    # By kind, then by the digest of a name, then by that of a folder. No name is stored.
    given: dict[Kind, dict[str, dict[str, int]]] = {}


def stand_in(workspace: Workspace, kind: Kind, name: str | Path) -> str:
    """A path tells two slides of one name apart. The name alone means the first of them."""
    file = workspace.stand_ins
    path = name if isinstance(name, Path) else None
    named = _digest(path.name if path else str(name).casefold() if kind == "Patient" else name)
    folder = _digest(path.parent) if path else ""

    def find(numbers: _Numbers) -> int | None:
        folders = numbers.given.get(kind, {}).get(named, {})
        return folders.get(folder) if folder else next(iter(folders.values()), None)

    if (number := find(_read(file))) is None:
        with workspace.lock():
            if (number := find(numbers := _read(file))) is None:
                names = numbers.given.setdefault(kind, {})
                following = sum(map(len, names.values())) + 1
                folders = names.setdefault(named, {})
                number = folders[folder] = folders.pop("", following)
                write_atomically(file, numbers.model_dump_json())
    return f"{kind} {number}"


def _digest(text: str | Path) -> str:
    return hashlib.sha256(str(text).encode(errors="surrogatepass")).hexdigest()[:16]


def _read(file: Path) -> _Numbers:
    """Numbers can be given again, so a damaged file stops nothing."""
    with suppress(FileNotFoundError, ValidationError):
        return _Numbers.model_validate_json(file.read_bytes())
    return _Numbers()

"""Changes that happen whole or not at all, and are kept so that they can be undone.

Files change in place, each after its earlier state has been put in the folder `open`. Renaming
that folder to the change's number commits it. If a kill leaves it, the earlier files go back.
"""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel, Field

from erlens.models.errors import DamagedError
from erlens.models.storage import PARTIAL_FILES, read_document, replacing, write_atomically

# Other files are named after their content, so two of one name are the same.
_DOCUMENTS = (".json", ".parquet")
_thread = threading.local()


class Change(BaseModel, frozen=True):
    format_version: int = 1
    number: int = 0
    time: datetime = Field(default_factory=lambda: datetime.now().astimezone())
    # Names nobody, unlike the subject.
    action: str
    subject: str
    # The files of the slides that it is about, which a served instance may not be allowed to show.
    slides: tuple[str, ...] = ()
    # Whether its files are in the bin until it is undone.
    removal: bool = False
    undoes: int | None = None
    # True for an undo, and false again for the undo of an undo.
    reverses: bool = False

    @property
    def title(self) -> str:
        if not self.undoes:
            return self.action
        return f"{'Undone' if self.reverses else 'Redone'}: {self.action}"

    def opposite(self) -> "Change":
        kept = self.model_dump(include={"action", "subject", "slides", "removal"})
        return Change(**kept, undoes=self.number, reverses=not self.reverses)


class Journal:
    """One change's folder. Each of its parts mirrors the workspace's own layout."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.root, self.folder = root, folder

    def before(self, path: Path) -> Path:
        """The file as it was, if there was one."""
        return self.at("before", path)

    def after(self, path: Path) -> Path:
        """The document as it was left, unless it was removed."""
        return self.at("after", path)

    def at(self, part: str, path: Path) -> Path:
        return self.folder / part / path.relative_to(self.root)

    def paths(self, *parts: str) -> list[Path]:
        """By default, the workspace's files that the change wrote or removed."""
        return [
            self.root / file.relative_to(self.folder / part)
            for part in parts or ("absent", "before")
            for file in sorted((self.folder / part).rglob("*"))
            if file.is_file() and not file.match(PARTIAL_FILES)
        ]

    def holds(self, path: Path) -> bool:
        return self.before(path).exists() or self.at("absent", path).exists()

    def mark(self, part: str, path: Path) -> None:
        self.at(part, path).parent.mkdir(parents=True, exist_ok=True)
        self.at(part, path).touch()

    def changed_since(self, path: Path) -> bool:
        return path.suffix in _DOCUMENTS and _content(path) != _content(self.after(path))


class History:
    """Whoever writes holds the workspace's lock. Outside a transaction nothing is kept."""

    def __init__(self, root: Path) -> None:
        self.root, self.folder = root, root / "history"
        self._open = Journal(root, self.folder / "open")

    @property
    def is_unsettled(self) -> bool:
        """Whether a change is under way, or was cut short."""
        return self._open.folder.exists()

    @property
    def _is_ours(self) -> bool:
        return getattr(_thread, "root", None) == self.root

    @contextmanager
    def transaction(self, change: Change | None) -> Iterator[None]:
        """One inside another is part of it. Without `change` it is not listed."""
        if self._is_ours:
            yield
            return
        _thread.root = self.root
        try:
            yield
            self._commit(change)
        finally:
            _thread.root = None
            self.roll_back()

    def keep(self, path: Path) -> None:
        """To be called before a file is written."""
        if self._is_ours and not self._open.holds(path):
            if path.exists():
                _copy(path, self._open.before(path))
            else:
                self._open.mark("absent", path)

    def write(self, path: Path, content: bytes | str) -> None:
        self.keep(path)
        write_atomically(path, content)

    def remove(self, path: Path) -> None:
        """A file, or a folder's files. They are moved, as an upload may hold gigabytes."""
        for file in [file for file in (path, *sorted(path.rglob("*"))) if file.is_file()]:
            if self._is_ours and not self._open.holds(file):
                _move(file, self._open.before(file))
            else:
                file.unlink()
        for folder in sorted(path.glob("**/"), reverse=True):
            folder.rmdir()

    def rely_on(self, path: Path) -> None:
        """Notes a file that the change left alone, but that its undo must look at."""
        if self._is_ours and path.exists():
            self._open.mark("needs", path)

    def put_back(self, journal: Journal, path: Path) -> None:
        if journal.before(path).exists():
            self.keep(path)
            _copy(journal.before(path), path)
        else:
            self.remove(path)

    def roll_back(self) -> None:
        """Each step can be repeated, so a second kill does no harm."""
        if self.is_unsettled:
            for path in self._open.paths("absent"):
                path.unlink(missing_ok=True)
            for path in self._open.paths("before"):
                _move(self._open.before(path), path)
            shutil.rmtree(self._open.folder)

    def journal(self, number: int) -> Journal:
        return Journal(self.root, self.folder / str(number))

    def changes(self, most: int | None = None) -> list[Change]:
        """Newest first."""
        found = []
        for number in self._numbers()[:most]:
            # The bin may be being emptied, and a damaged entry must not hide the others.
            with suppress(FileNotFoundError, DamagedError):
                path = f"{self.folder}{os.sep}{number}{os.sep}change.json"
                found.append(_read(path, os.stat(path).st_mtime_ns))  # noqa: PTH116 (for speed)
        return found

    def last_saved(self, path: Path) -> Path | None:
        """A copy of the document as the latest change to it left it."""
        journals = map(self.journal, self._numbers())
        latest = next((journal for journal in journals if journal.holds(path)), None)
        return latest.after(path) if latest and latest.after(path).exists() else None

    def clear(self) -> None:
        """Numbers go on from the last, so that an old one never means another change."""
        numbers = self._numbers()
        for number in reversed(numbers):
            # First, so that what a kill leaves of the rest cannot be restored in part.
            (self.journal(number).folder / "change.json").unlink(missing_ok=True)
        (last := self.journal(max(numbers, default=0) + 1).folder).mkdir(parents=True)
        for folder in set(self.folder.iterdir()) - {last}:
            shutil.rmtree(folder)

    def _numbers(self) -> list[int]:
        names = os.listdir(self.folder) if self.folder.exists() else []  # noqa: PTH208 (for speed)
        return sorted((int(name) for name in names if name.isdigit()), reverse=True)

    def _commit(self, change: Change | None) -> None:
        if not self.is_unsettled:
            return
        journal, paths = self._open, self._open.paths()
        if change and not all(_is_same(path, journal.before(path)) for path in paths):
            for path in paths:
                if path.suffix in _DOCUMENTS and path.exists():
                    _copy(path, journal.after(path))
            change = change.model_copy(update={"number": max(self._numbers(), default=0) + 1})
            write_atomically(journal.folder / "change.json", change.model_dump_json())
            journal.folder.rename(self.journal(change.number).folder)
        else:
            shutil.rmtree(unlisted := self.folder / "unlisted", ignore_errors=True)
            shutil.rmtree(journal.folder.rename(unlisted))


@lru_cache(maxsize=50_000)
def _read(path: str, modified: int) -> Change:
    return read_document(Path(path), Change)


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _is_same(one: Path, other: Path) -> bool:
    return one.exists() == other.exists() and _content(one) == _content(other)


def _copy(source: Path, target: Path) -> None:
    """With its time of change, by which lists are ordered and files are recognised."""
    with replacing(target) as partial:
        shutil.copy2(source, partial)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)

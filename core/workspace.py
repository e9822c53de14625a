"""What is stored, and where."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from filelock import FileLock
from pathvalidate import sanitize_filename
from pydantic import BaseModel

from erlens.core.access import home
from erlens.core.damage import set_aside
from erlens.core.history import Change, History
from erlens.models.card import Task
from erlens.models.errors import DamagedError, UserError
from erlens.models.storage import PARTIAL_FILES, read_document, write_atomically

FORMAT_VERSION = 1
_ABANDONED_SECONDS = 86_400
Content = TypeVar("Content")


class Settings(BaseModel):
    format_version: int = FORMAT_VERSION
    slide_folder: str = ""
    active_models: dict[Task, str] = {}
    active_practice_models: dict[Task, str] = {}
    # Active too, each with a layer of its own.
    models_beside: list[str] = []

    @property
    def chosen_models(self) -> list[str]:
        by_task = (*self.active_models.values(), *self.active_practice_models.values())
        return [*by_task, *self.models_beside]


class Workspace:
    def __init__(self, root: Path | None = None) -> None:
        self.root = root.expanduser().absolute() if root else home()
        self.slides = self.root / "slides"
        self.cases = self.root / "cases"
        self.boards = self.root / "boards"
        self.uploads = self.root / "uploads"
        self.downloads = self.root / "downloads"
        self.practice = self.root / "practice"
        self.models = self.root / "models"
        self.risk_models = self.root / "risk_models"
        self.cohorts = self.root / "cohorts"
        self.analyses = self.root / "analyses"
        self.runs = self.root / "runs"
        self.stages = self.root / "stages"
        self.cache = self.root / "cache"
        # Each file's name starts with its slide's fingerprint and a dash.
        self.bags = self.cache / "bags"
        self.thumbnails = self.cache / "thumbnails"
        self.jobs = self.root / "jobs"
        self.locks = self.jobs / "locks"
        self.stand_ins = self.root / "stand_ins.json"
        self.history = History(self.root)
        self._settings = self.root / "workspace.json"
        try:
            # It will hold patient data.
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._settings.exists():
                with self.changing_settings():
                    pass
            if self.history.is_unsettled:
                # So that nothing is read of a change that is half made.
                with self.lock():
                    pass
        except OSError as error:
            raise UserError(
                f"The workspace {self.root} cannot be written: {error.strerror}. "
                "Set ERLENS_HOME to another folder."
            ) from error
        self.settings()

    def settings(self) -> Settings:
        return self.intact(self._settings, partial(read_document, kind=Settings)) or Settings()

    def intact(
        self,
        path: Path,
        read: Callable[[Path], Content],
        rebuild: Callable[[Path], bytes] | None = None,
    ) -> Content | None:
        """What a stored file holds; None if it is absent. A damaged one is set aside.

        `rebuild` gives its content again from the history's last copy of it.
        """
        try:
            with suppress(DamagedError):
                return read(path)
            with self.lock():
                # Another process may have been changing it, or have mended it.
                with suppress(DamagedError):
                    return read(path)
                rebuilt = None
                if rebuild and (saved := self.history.last_saved(path)):
                    with suppress(DamagedError):
                        read(saved)
                        rebuilt = rebuild(saved)
                set_aside(self.root, path, rebuilt)
                return read(path)
        except (FileNotFoundError, NotADirectoryError):
            return None

    @contextmanager
    def changing_settings(self) -> Iterator[Settings]:
        with self.lock():
            settings = self.settings()
            yield settings
            write_atomically(self._settings, settings.model_dump_json(indent=2))

    def keep_upload(self, name: str, content: bytes) -> Path:
        folder = self.uploads / hashlib.sha256(content).hexdigest()[:16]
        path = folder / (sanitize_filename(PureWindowsPath(name).name) or "upload")
        write_atomically(path, content)
        return path

    def sweep(self) -> None:
        """Deletes what a killed writer left half done. Downloads resume, and are spared."""
        for path in self.root.rglob(PARTIAL_FILES):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    path.unlink()

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Held around a read and its write, so that two tabs do not undo each other."""
        # One object for the file, so that a thread may take it again while holding it.
        with FileLock(self.root / ".lock", is_singleton=True) as lock:
            if lock.lock_counter == 1:
                # Whoever held it last may have been killed.
                self.history.roll_back()
            yield

    @contextmanager
    def transaction(self, change: Change | None = None) -> Iterator[History]:
        """Whatever is written through the history meanwhile happens whole, or not at all."""
        with self.lock(), self.history.transaction(change):
            yield self.history

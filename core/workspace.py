"""What is stored, and where."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from filelock import FileLock
from pathvalidate import sanitize_filename
from platformdirs import user_data_path
from pydantic import BaseModel

from models.card import Task
from models.errors import UserError
from models.storage import read_document, write_atomically

FORMAT_VERSION = 1


class Settings(BaseModel):
    format_version: int = FORMAT_VERSION
    slide_folder: str = ""
    active_models: dict[Task, str] = {}
    active_practice_models: dict[Task, str] = {}


def typed_path(typed: str) -> Path:
    # Windows puts quotation marks around a copied path.
    return Path(typed.strip().strip("\"'")).expanduser().resolve()


class Workspace:
    def __init__(self, root: Path | None = None) -> None:
        named = root or os.environ.get("ERLENS_HOME") or user_data_path("erlens", appauthor=False)
        self.root = Path(named).expanduser().absolute()
        self.slides = self.root / "slides"
        self.uploads = self.root / "uploads"
        self.downloads = self.root / "downloads"
        self.practice = self.root / "practice"
        self.models = self.root / "models"
        self.risk_models = self.root / "risk_models"
        self.cohorts = self.root / "cohorts"
        self.runs = self.root / "runs"
        self.cache = self.root / "cache"
        self.jobs = self.root / "jobs"
        self._settings = self.root / "workspace.json"
        try:
            # It will hold patient data.
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._settings.exists():
                with self.changing_settings():
                    pass
        except OSError as error:
            raise UserError(
                f"The workspace {self.root} cannot be written: {error.strerror}. "
                "Set ERLENS_HOME to another folder."
            ) from error
        self.settings()

    def settings(self) -> Settings:
        return read_document(self._settings, Settings) if self._settings.exists() else Settings()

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

    def lock(self) -> FileLock:
        """Held around a read and its write, so that two tabs do not undo each other."""
        return FileLock(self.root / ".lock")

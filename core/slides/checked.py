"""Tells a file that cannot be read just now from one whose content is damaged.

Only damage may be left out of a result. A failed read is tried again on the reopened file, and is
an error if it keeps failing. So is any change to the file, as its pixels may then be another's.
"""

import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np

from erlens.core.slides.formats import slide_files
from erlens.core.slides.pyramid import Area, DamagedRegionError, Margins, ProxyPyramid, Pyramid
from erlens.core.slides.strict_file import buffered
from erlens.models.errors import UserError

Result = TypeVar("Result")
# Before each further try, in seconds.
PAUSES = (0.0, 0.5, 1.5)
_CHUNK_BYTES = 2**20
_in_use: "weakref.WeakValueDictionary[int, CheckedPyramid]" = weakref.WeakValueDictionary()


def changed_error(path: Path) -> UserError:
    return UserError(
        f"{path.name} changed while it was being read. Try again once nothing is writing to it."
    )


def close_files() -> None:
    """Of every slide in this process. One that is read again opens its file again."""
    for reference in _in_use.valuerefs():  # type: ignore[attr-defined]
        if pyramid := reference():
            pyramid.close()


class CheckedPyramid(ProxyPyramid):
    def __init__(self, path: Path, opener: Callable[[Path], Pyramid]) -> None:
        self._path, self._opener, self._lock = path, opener, threading.Lock()
        self._damaged: set[tuple[int, Area]] = set()
        self._read_whole = False
        # Once set, what was made from this pyramid's pixels is in doubt.
        self._failure = ""
        try:
            self._files = slide_files(path)
            self._versions = self._versions_now()
            reader = self._open()
        except OSError as error:
            raise self._unreadable(error.strerror) from error
        super().__init__(reader.header())
        self._reader: Pyramid | None = reader
        _in_use[id(self)] = self

    def read_scaled(
        self, level: int, area: Area, margins: Margins, width: int, height: int
    ) -> np.ndarray:
        try:
            return self._retried(
                lambda reader: reader.read_scaled(level, area, margins, width, height)
            )
        except DamagedRegionError:
            self._damaged.add((level, area))
            raise

    def is_current(self) -> bool:
        with suppress(OSError, UserError):
            self._require_unchanged()
            return True
        return False

    def verify(self, whole_file: bool = True) -> None:
        damaged = self._damaged.copy()
        if damaged:
            self.close()
        # OpenSlide reports a bad sector just as it does a tile that it cannot decode.
        self._retried(lambda _: self._read_files() if damaged and whole_file else None)
        for level, area in damaged:
            with suppress(DamagedRegionError):
                self.read(level, *area)
                self._fail(self._unreadable("It failed for a moment"))

    def close(self) -> None:
        self._reader = None

    def _retried(self, action: Callable[[Pyramid], Result]) -> Result:
        for pause in PAUSES:
            with suppress(OSError):
                return self._checked(action)
            time.sleep(pause)
        try:
            return self._checked(action)
        except OSError as error:
            raise self._unreadable(error.strerror) from error

    def _checked(self, action: Callable[[Pyramid], Result]) -> Result:
        try:
            try:
                return action(self._reader or self._reopen())
            except DamagedRegionError:
                self._require_readable()
                raise
            finally:
                self._require_unchanged()
        except OSError:
            self.close()
            raise

    def _reopen(self) -> Pyramid:
        with self._lock:
            reader = self._reader or self._open()
            if reader.levels != self.levels:
                self._fail(changed_error(self._path))
            self._reader = reader
            return reader

    def _open(self) -> Pyramid:
        self._require_readable()
        try:
            return self._opener(self._path)
        finally:
            self._require_unchanged()

    def _versions_now(self) -> list[tuple[int, int, int]]:
        """A copy can put the time of modification back, but not the time of the status change."""
        return [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, self._files)]

    def _require_unchanged(self) -> None:
        if self._failure:
            raise UserError(self._failure)
        if self._versions_now() != self._versions:
            self._fail(changed_error(self._path))

    def _require_readable(self) -> None:
        for file in self._files:
            with buffered(file) as stream:
                stream.read(1)

    def _read_files(self) -> None:
        for file in () if self._read_whole else self._files:
            with buffered(file) as stream:
                while stream.read(_CHUNK_BYTES):
                    pass
        self._read_whole = True

    def _fail(self, error: UserError) -> None:
        self._failure = str(error)
        self.close()
        raise UserError(self._failure)

    def _unreadable(self, cause: str | None) -> UserError:
        return UserError(
            f"{self._path.name} could not be read. {cause or 'The read failed'}. "
            "Check its drive and its access, and try again."
        )

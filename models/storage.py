"""Files that are whole or absent, and JSON documents that carry a format version."""

import json
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, wraps
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from erlens.models.errors import DamagedError, UserError

Document = TypeVar("Document", bound=BaseModel)
Content = TypeVar("Content")
PARTIAL_FILES = f".{'[0-9a-f]' * 32}.part*"
# Windows' ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION.
_IN_USE, _READER_SECONDS = (5, 32), 10


def despite_readers(change: Callable[[], object]) -> None:
    """Windows neither replaces nor deletes a file while it is being read, as by the viewer."""
    deadline = time.monotonic() + _READER_SECONDS
    while True:
        try:
            change()
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write, which takes the place of `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.part{path.suffix}")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        despite_readers(lambda: partial.replace(path))
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def until_changed(most: int) -> Callable[[Callable[[Path], Content]], Callable[[Path], Content]]:
    """Makes a reader remember its last files. What it returns is shared between callers."""

    def decorate(read: Callable[[Path], Content]) -> Callable[[Path], Content]:
        remembered = lru_cache(most)(lambda path, version: read(path))

        @wraps(read)
        def call(path: Path) -> Content:
            at = path.stat()
            return remembered(path, (at.st_mtime_ns, at.st_ino, at.st_size))

        return call

    return decorate


def newest_first(paths: Iterable[Path]) -> list[Path]:
    """Without those that another process removes meanwhile."""
    times = {}
    for path in paths:
        with suppress(FileNotFoundError):
            times[path] = path.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)


def read_document(path: Path, kind: type[Document]) -> Document:
    return parse_document(path.read_bytes(), kind, str(path))


def parse_document(text: bytes | str, kind: type[Document], source: str) -> Document:
    try:
        fields = dict(json.loads(text))
        version = kind.model_fields.get("format_version")
        if version and fields.get("format_version", 0) > version.default:
            raise UserError(f"{source} was written by a newer ERLens. Upgrade ERLens to open it.")
        return kind.model_validate(fields)
    except (ValueError, TypeError) as error:
        raise DamagedError(
            f"{source} is damaged. Restore it from a backup, or delete it."
        ) from error

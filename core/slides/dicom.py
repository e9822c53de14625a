"""A DICOM slide is a series of files, one for each level, and a folder may hold several series."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from erlens.core.access import may_read
from erlens.core.slides.strict_file import buffered

# The tag (0020,000E). A file's own is followed by another of its group; one that it cites is not.
_SERIES_UID = re.compile(rb"\x20\0\x0e\0.{4}([\d.]+)[\0 ]?\x20\0", re.DOTALL)
_HEADER_BYTES = 2**16


def dicom_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.[dD][cC][mM]"))


def dicom_slides(folder: Path) -> list[Path]:
    """The largest file of each series. OpenSlide finds the others from it."""
    series: dict[bytes, list[Path]] = {}
    for file in filter(may_read, dicom_files(folder)):
        with suppress(OSError):
            series.setdefault(_series_uid(file, file.stat().st_mtime_ns), []).append(file)
    # Beside a slide, a file that names no series is a damaged part of it.
    named = [files for uid, files in series.items() if uid] or series.values()
    return [max(files, key=os.path.getsize) for files in named]


def dicom_series(file: Path) -> list[Path]:
    """The files beside this one that are known to be of its series."""
    uid, series = _series_uid(file, file.stat().st_mtime_ns), []
    for other in filter(may_read, dicom_files(file.parent)):
        with suppress(OSError):
            if _series_uid(other, other.stat().st_mtime_ns) == uid:
                series.append(other)
    return series


@lru_cache(maxsize=20_000)
def _series_uid(file: Path, changed: int) -> bytes:
    with buffered(file) as stream:
        found = _SERIES_UID.search(stream.read(_HEADER_BYTES))
    return found[1] if found else b""

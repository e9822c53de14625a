"""Downloads that resume, and take their final name only once they are verified."""

import hashlib
import shutil
from pathlib import Path

import requests
from filelock import FileLock

from erlens.core.cohorts.cohort import RemoteFile
from erlens.core.progress import Progress, silent
from erlens.core.sources import web
from erlens.models.errors import UserError

ASSUMED_MBIT = 50
_CHUNK = 2**16
_SPARE_BYTES = 200 * 2**20


def size_and_time(size: int, further_minutes: float) -> str:
    minutes = max(1, round(size * 8 / ASSUMED_MBIT / 6e7 + further_minutes))
    return f"{size / 1e6:,.0f} MB, about {minutes} min at {ASSUMED_MBIT} Mbit/s"


def download(file: RemoteFile, folder: Path, progress: Progress = silent) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / file.file_name
    partial = folder / f".{file.file_name}.part"
    with FileLock(folder / ".download.lock"):
        if path.exists() and path.stat().st_size == file.size:
            return path
        partial.touch()
        if shutil.disk_usage(folder).free < file.size - partial.stat().st_size + _SPARE_BYTES:
            raise UserError(
                f"{file.name} needs {file.size / 1e9:.1f} GB in {folder}. Free some space."
            )
        # Twice, as the first try may have resumed from damaged bytes.
        for _ in range(2):
            web.retrying(file.url, lambda: _fetch_rest(file, partial, progress))
            if _verified(file, partial):
                return partial.replace(path)
            partial.write_bytes(b"")
        partial.unlink()
    raise UserError(
        f"{file.name} arrived twice with the wrong checksum, and was discarded. Try again later."
    )


def _fetch_rest(file: RemoteFile, partial: Path, progress: Progress) -> None:
    had = partial.stat().st_size
    if had >= file.size:
        return
    with web.get_range(file.url, had, file.size - 1) as response:
        resumed = web.is_range_from(response, had)
        with partial.open("ab" if resumed else "wb") as stream:
            try:
                for chunk in response.iter_content(_CHUNK):
                    stream.write(chunk)
                    progress(
                        stream.tell() / file.size,
                        f"{stream.tell() / 1e6:,.0f} of {file.size / 1e6:,.0f} MB",
                    )
                    if stream.tell() > file.size:
                        return
            except requests.RequestException:
                pass  # Judged by the size below.
    if partial.stat().st_size < file.size:
        raise web.CutShortError(advanced=resumed and partial.stat().st_size > had)


def _verified(file: RemoteFile, partial: Path) -> bool:
    with partial.open("rb") as stream:
        matches = (
            not file.md5
            or hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
            == file.md5
        )
    return matches and partial.stat().st_size == file.size

"""A file whose failed reads cannot pass for damage."""

import errno
import io
import os
from pathlib import Path


class StrictFile(io.FileIO):
    """It raises OSError where it ends before the size that it was opened with."""

    def __init__(self, path: Path) -> None:
        super().__init__(os.fspath(path))
        self._size = os.fstat(self.fileno()).st_size
        # A parser may take a read that failed for the end of the file, and go on.
        self.failure: OSError | None = None

    def readinto(self, buffer: "bytearray | memoryview") -> int:  # type: ignore[override]
        try:
            start, count = self.tell(), super().readinto(buffer)
            if not count and len(buffer) and start < self._size:
                raise OSError(errno.EIO, "It ended early")
        except OSError as error:
            self.failure = OSError(*error.args)
            raise
        return count or 0


def buffered(path: Path) -> "io.BufferedReader[StrictFile]":
    return io.BufferedReader(StrictFile(path))

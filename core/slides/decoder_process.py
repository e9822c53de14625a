"""The child process that holds slides open and decodes them. decoder.py starts it and asks."""

import faulthandler
import os
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

from erlens.core.logs import place_of
from erlens.core.slides.formats import open_pyramid
from erlens.core.slides.pyramid import DamagedRegionError, Pyramid
from erlens.models.errors import UserError

# As many as the server has, so that no request waits behind one that hangs.
_THREADS = 64
_FROZEN_SECONDS = 60


class _OpenFile:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._pyramid: Pyramid | None = None

    def pyramid(self) -> Pyramid:
        with self._lock:
            self._pyramid = self._pyramid or open_pyramid(self._path)
            return self._pyramid


def serve() -> None:
    """Calls a pyramid's method for each request. A request with no method closes that pyramid."""
    requests, replies = _take_pipes()
    # Ctrl+C reaches every process of the terminal, and is the server's to act on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_if_frozen, daemon=True).start()
    pool, replying = ThreadPoolExecutor(_THREADS), threading.Lock()
    files: dict[int, _OpenFile] = {}

    def answer(number: int, file: _OpenFile, method: str, arguments: tuple[Any, ...]) -> None:
        try:
            reply = getattr(file.pyramid(), method)(*arguments)
        except (DamagedRegionError, OSError, UserError) as error:
            reply = error.with_traceback(None)
        except Exception as error:  # noqa: BLE001
            reply = RuntimeError(place_of(error))
        with replying:
            pickle.dump((number, reply), replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()

    try:
        while True:
            number, handle, path, method, arguments = pickle.load(requests)
            if method:
                files.setdefault(handle, _OpenFile(path))
                pool.submit(answer, number, files[handle], method, arguments)
            else:
                files.pop(handle, None)
    except EOFError:
        # The system closes the pipe however the server ends. No hanging thread is waited for.
        os._exit(0)


def _take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """From the standard streams, which a library may read or print to."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1):
        os.dup2(nothing, stream)
    return requests, replies


def _exit_if_frozen() -> None:
    """A reader that hangs with the interpreter's lock held would hide that the server has gone."""
    while True:
        faulthandler.dump_traceback_later(_FROZEN_SECONDS, exit=True)
        time.sleep(_FROZEN_SECONDS / 10)


if __name__ == "__main__":
    serve()

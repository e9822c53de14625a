"""Starts a process that decodes slides, passes it requests, and notices if it crashes or hangs.

ProcessPoolExecutor would not do: it cannot end a call that hangs, its workers outlive a parent
that is killed, and each would hold its own copy of every open slide.
"""

import itertools
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any

# For one read, or for opening a file.
TIMEOUT_SECONDS = 60.0
_PIPE_BYTES = 2**20
_COMMAND = (sys.executable, "-P", "-m", "erlens.core.slides.decoder_process")


class DecoderStoppedError(Exception):
    pass


class Decoder:
    """One process. Any number of threads may ask at once."""

    def __init__(self) -> None:
        # It inherits the limits on folders, and finds its modules where this process does.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        self._process = subprocess.Popen(
            _COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        )
        _widen(self._process.stdout)
        self.running = True
        self._numbers = itertools.count()
        # A queue's put never blocks, and is safe in a finalizer.
        self._requests: SimpleQueue[bytes] = SimpleQueue()
        self._waiting: dict[int, SimpleQueue[Any]] = {}
        threading.Thread(target=self._send, args=[self._process.stdin], daemon=True).start()
        threading.Thread(target=self._receive, args=[self._process.stdout], daemon=True).start()

    def call(self, handle: int, path: Path, method: str, *arguments: Any) -> Any:
        """A method of the pyramid at `path`, which stays open under `handle`."""
        number = next(self._numbers)
        replies = self._waiting[number] = SimpleQueue()
        try:
            if not self.running:
                raise DecoderStoppedError
            self._requests.put(pickle.dumps((number, handle, path, method, arguments)))
            reply = replies.get(timeout=TIMEOUT_SECONDS)
            if isinstance(reply, Exception):
                raise reply
            return reply
        except Empty:
            self.stop()
            raise DecoderStoppedError from None
        finally:
            del self._waiting[number]
            # An error that its own frame holds would keep the slide open.
            reply = None

    def close(self, handle: int) -> None:
        self._requests.put(pickle.dumps((0, handle, None, None, ())))

    def stop(self) -> None:
        """Does not wait, as a process that is stuck on a lost drive may take long to end."""
        self.running = False
        self._process.kill()
        self._requests.put(b"")
        for replies in self._waiting.copy().values():
            replies.put(DecoderStoppedError())

    def wait(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(TIMEOUT_SECONDS)

    def _send(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            for request in iter(self._requests.get, b""):
                pipe.write(request)
                pipe.flush()

    def _receive(self, pipe: IO[bytes]) -> None:
        try:
            with suppress(EOFError, OSError, pickle.UnpicklingError), pipe:
                while True:
                    self._deliver(*pickle.load(pipe))
        finally:
            self.stop()
            self._process.wait()

    def _deliver(self, number: int, reply: Any) -> None:
        if replies := self._waiting.get(number):
            replies.put(reply)


def _widen(pipe: Any) -> None:
    """A tile then crosses in one write, not twelve. Popen's own option fails if that is refused."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

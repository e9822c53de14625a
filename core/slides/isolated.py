"""Slides that are read in another process, so that a reader's crash cannot end the server.

They share one decoder. When it stops, nothing shows which slide was at fault, so each that was
being read goes on in a decoder of its own.
"""

import itertools
import threading
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from erlens.core.slides.decoder import TIMEOUT_SECONDS, Decoder, DecoderStoppedError
from erlens.core.slides.formats import open_pyramid
from erlens.core.slides.pyramid import Area, Margins, ProxyPyramid, Pyramid
from erlens.models.errors import UserError


class _Decoders:
    def __init__(self) -> None:
        # None in a process that reads its slides itself.
        self.shared: Decoder | None = None
        # The slides that have stopped a decoder of their own.
        self.at_fault: set[Path] = set()
        self._started: weakref.WeakSet[Decoder] = weakref.WeakSet()
        self._lock = threading.RLock()

    def start(self) -> Decoder:
        with self._lock:
            self._started.add(decoder := Decoder())
            return decoder

    def running_shared(self) -> Decoder:
        with self._lock:
            if not (self.shared and self.shared.running):
                self.shared = self.start()
            return self.shared

    def stop(self) -> None:
        with self._lock:
            stopping = list(self._started)
            self.at_fault.clear()
        for decoder in stopping:
            decoder.stop()
        for decoder in stopping:
            decoder.wait()


_decoders = _Decoders()
_handles = itertools.count()


def isolate_readers() -> None:
    """From now on, this process opens its slides in decoders. The first is started at once."""
    _decoders.running_shared()


def open_reader(path: Path) -> Pyramid:
    return IsolatedPyramid(path) if _decoders.shared else open_pyramid(path)


def restart_decoders() -> None:
    """When it returns, the old ones have ended, and so hold no file and no pixels."""
    _decoders.stop()
    if _decoders.shared:
        _decoders.running_shared()


class IsolatedPyramid(ProxyPyramid):
    def __init__(self, path: Path) -> None:
        self._path, self._handle, self._lock = path, next(_handles), threading.Lock()
        self._alone = path in _decoders.at_fault
        self._own: Decoder | None = None
        weakref.finalize(self, _close, self._handle)
        super().__init__(self._call("header"))

    def read_scaled(
        self, level: int, area: Area, margins: Margins, width: int, height: int
    ) -> np.ndarray:
        # Scaled there, so that a quarter of the pixels or fewer cross the pipe.
        return self._call("read_scaled", level, area, margins, width, height)

    def _call(self, method: str, *arguments: Any) -> Any:
        if not self._alone:
            with suppress(DecoderStoppedError):
                return _decoders.running_shared().call(self._handle, self._path, method, *arguments)
            self._alone = True
        try:
            return self._call_alone(method, *arguments)
        except DecoderStoppedError as error:
            _decoders.at_fault.add(self._path)
            raise UserError(
                f"{self._path.name} cannot be read: its reader crashed or hung. It may be damaged: "
                "copy or export it again."
            ) from error

    def _call_alone(self, method: str, *arguments: Any) -> Any:
        """One at a time, so that a bad tile takes none of its neighbours with it."""
        # Without a limit, requests behind a hang would come to hold all the server's threads.
        if not self._lock.acquire(timeout=TIMEOUT_SECONDS):
            raise DecoderStoppedError
        try:
            if not (self._own and self._own.running):
                self._own = _decoders.start()
                weakref.finalize(self, self._own.stop)
            return self._own.call(self._handle, self._path, method, *arguments)
        finally:
            self._lock.release()


def _close(handle: int) -> None:
    if _decoders.shared:
        _decoders.shared.close(handle)

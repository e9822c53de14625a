"""The last few slides stay open, as opening one can take seconds."""

import threading
from functools import lru_cache
from pathlib import Path

from erlens.core.slides.slide import Slide

_opening = threading.Lock()


def shared_slide(path: Path, mpp: float | None, version: tuple[int, int]) -> Slide:
    # The viewer's first requests arrive together, and must share one open slide.
    with _opening:
        return _open(path, mpp, version)


@lru_cache(maxsize=4)
def _open(path: Path, mpp: float | None, version: tuple[int, int]) -> Slide:
    return Slide.open(path, mpp)

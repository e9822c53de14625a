"""The last few slides stay open, as opening one can take seconds."""

import threading
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from erlens.core.slides.checked import changed_error, close_files
from erlens.core.slides.formats import stamp
from erlens.core.slides.isolated import restart_decoders
from erlens.core.slides.slide import Slide

_finding = threading.Lock()


@dataclass
class _Entry:
    slide: Slide | None = None
    # The viewer's first requests arrive together, and must share one open slide.
    opening: threading.Lock = field(default_factory=threading.Lock)


def shared_slide(path: Path, mpp: float | None, version: tuple[int, int]) -> Slide:
    with _finding:
        entry = _entry(path, mpp, version)
    with entry.opening:
        if entry.slide is None or not entry.slide.is_current():
            entry.slide = None
            slide = Slide.open(path, mpp)
            # The caller has recognised that version, and keeps results under its name.
            if stamp(path) != version:
                raise changed_error(path)
            entry.slide = slide
        return entry.slide


def close_slides() -> None:
    """Lets go of their files and pixels, in this process and in its decoders."""
    _entry.cache_clear()
    close_files()
    restart_decoders()


@lru_cache(maxsize=4)
def _entry(path: Path, mpp: float | None, version: tuple[int, int]) -> _Entry:
    return _Entry()

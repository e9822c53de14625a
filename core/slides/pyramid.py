"""What every file format has to deliver: levels of RGB pixels."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import cv2
import numpy as np

WHITE = 255
# The most that is decoded in one piece: a plain picture, or one strip or tile of a TIFF.
MAX_BLOCK_PIXELS = 170_000_000
# Raise it when some file is read differently, so that stored slides are looked at again.
READER_VERSION = 2
# A level of 4.0002 serves a request for 4; the next finer one holds 16 times the pixels.
_LEVEL_TOLERANCE = 1.02
# The x, y, width and height of a box, in its level's pixels.
Area = tuple[int, int, int, int]
# Pixels above, below, left and right.
Margins = tuple[int, int, int, int]
# An offset and a count of bytes.
Span = tuple[int, int]


class Level(NamedTuple):
    width: int
    height: int
    downsample: float


class Section(NamedTuple):
    """Its box in the slide's level-0 pixels, and how many of those a pixel of its own covers."""

    x: int
    y: int
    width: int
    height: int
    scale: float


class DamagedRegionError(Exception):
    """Part of the file was read, but cannot be decoded. A failure to read is an OSError."""


class TooLargeError(Exception):
    """The file would have to be decoded whole, and is over MAX_BLOCK_PIXELS."""


class Pyramid(Protocol):
    levels: list[Level]
    mpp: float | None
    # What its magnification stands for, where that contradicts `mpp`.
    rival_mpp: float | None
    description: str
    icc_profile: bytes | None
    # What is done beyond decoding one RGB image. Results are kept under it.
    reading: tuple[str, ...]
    # Empty unless the file holds several.
    sections: Sequence[Section] = ()

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        """RGB pixels of a box that lies inside the level, given in that level's pixels."""
        ...

    def read_scaled(
        self, level: int, area: Area, margins: Margins, width: int, height: int
    ) -> np.ndarray:
        """The area with its mirror image in the margins, at this size."""
        pixels = self.read(level, *area)
        if any(margins):
            pixels = cv2.copyMakeBorder(pixels, *margins, cv2.BORDER_REFLECT)
        return resized(pixels, width, height)

    def header(self) -> "Header":
        return Header(*(getattr(self, name) for name in Header._fields))

    def is_current(self) -> bool:
        """False once the file has changed or gone, or has been misread."""
        return True

    def verify(self, whole_file: bool = True) -> None:
        """Raises UserError unless the file is as it was, and the damage met so far is lasting."""
        return


class Header(NamedTuple):
    """All of a pyramid but its pixels."""

    levels: list[Level]
    mpp: float | None
    rival_mpp: float | None
    description: str
    icc_profile: bytes | None
    reading: tuple[str, ...]
    sections: Sequence[Section]


class ProxyPyramid(Pyramid):
    """Reads through another pyramid, which it can close and open again."""

    def __init__(self, header: Header) -> None:
        self.levels, self.mpp, self.rival_mpp = header.levels, header.mpp, header.rival_mpp
        self.description, self.icc_profile = header.description, header.icc_profile
        self.reading, self.sections = header.reading, header.sections

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        return self.read_scaled(level, (x, y, width, height), (0, 0, 0, 0), width, height)

    @abstractmethod
    def read_scaled(
        self, level: int, area: Area, margins: Margins, width: int, height: int
    ) -> np.ndarray: ...


class RangedPyramid(Pyramid, Protocol):
    def spans(self, level: int, x: int, y: int, width: int, height: int) -> list[Span]:
        """The bytes of the file that a read of this box needs."""
        ...


def level_for(levels: list[Level], downsample: float) -> int:
    """The coarsest that is fine enough."""
    fine_enough = downsample * _LEVEL_TOLERANCE
    return max((i for i, level in enumerate(levels) if level.downsample <= fine_enough), default=0)


def area_in(level: Level, downsample: float, area: Area) -> Area:
    """An area at this downsample, in a level's pixels: inside that level, and never empty."""
    x, y, width, height = (value * downsample / level.downsample for value in area)
    left, top = min(round(x), level.width - 1), min(round(y), level.height - 1)
    right, bottom = min(round(x + width), level.width), min(round(y + height), level.height)
    return left, top, max(right - left, 1), max(bottom - top, 1)


def resized(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    down, across = pixels.shape[:2]
    if (across, down) == (width, height):
        return pixels
    # Near 1:1, averaging softens and cubic sharpens, and either moves the models' scores.
    method = cv2.INTER_AREA if across > 1.25 * width else cv2.INTER_LANCZOS4
    return cv2.resize(pixels, (width, height), interpolation=method)

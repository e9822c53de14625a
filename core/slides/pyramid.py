"""What every file format has to deliver: levels of RGB pixels."""

from typing import NamedTuple, Protocol

import numpy as np

WHITE = 255
# The most that is decoded in one piece: a plain picture, or one strip or tile of a TIFF.
MAX_BLOCK_PIXELS = 170_000_000


class Level(NamedTuple):
    width: int
    height: int
    downsample: float


class DamagedRegionError(Exception):
    """Part of the file cannot be decoded. The rest stays readable."""


class TooLargeError(Exception):
    """The file would have to be decoded whole, and is over MAX_BLOCK_PIXELS."""


class Pyramid(Protocol):
    levels: list[Level]
    mpp: float | None
    description: str
    icc_profile: bytes | None

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        """RGB pixels of a box that lies inside the level, given in that level's pixels."""
        ...

"""What every file format has to deliver: levels of RGB pixels."""

from typing import NamedTuple, Protocol

import numpy as np

WHITE = 255


class Level(NamedTuple):
    width: int
    height: int
    downsample: float


class DamagedRegionError(Exception):
    """Part of the file cannot be decoded. The rest stays readable."""


class Pyramid(Protocol):
    levels: list[Level]
    mpp: float | None
    description: str

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        """RGB pixels of a box that lies inside the level, given in that level's pixels."""
        ...

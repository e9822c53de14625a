"""Plain pictures, held in memory."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from core.slides.pyramid import Level
from core.slides.scanner import flatten


class PicturePyramid:
    # A picture's dpi describes a screen or a printer, never the microscope.
    mpp: float | None = None
    description = ""

    def __init__(self, path: Path) -> None:
        with Image.open(path) as stored:
            picture = Image.fromarray(flatten(ImageOps.exif_transpose(stored)))
        factors = [
            factor for factor in (1, 4, 16) if factor == 1 or min(picture.size) > 64 * factor
        ]
        self._pixels = [np.asarray(picture.reduce(factor)) for factor in factors]
        self.levels = [
            Level(pixels.shape[1], pixels.shape[0], factor)
            for pixels, factor in zip(self._pixels, factors, strict=True)
        ]

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        return self._pixels[level][y : y + height, x : x + width]

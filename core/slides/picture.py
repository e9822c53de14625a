"""Plain pictures, held in memory."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from erlens.core.slides.pyramid import MAX_BLOCK_PIXELS, Level, Pyramid, TooLargeError
from erlens.core.slides.scanner import flatten
from erlens.core.slides.strict_file import buffered

# Pillow knows many more, and some of those start other programs.
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
# The limit is checked below, with a message of its own.
Image.MAX_IMAGE_PIXELS = None


class PicturePyramid(Pyramid):
    # A picture's dpi describes a screen or a printer, never the microscope.
    mpp: float | None = None
    rival_mpp: float | None = None
    description = ""
    reading: tuple[str, ...] = ()

    def __init__(self, path: Path) -> None:
        with buffered(path) as stream, Image.open(stream, formats=_FORMATS) as stored:
            if stored.width * stored.height > MAX_BLOCK_PIXELS:
                raise TooLargeError
            self.icc_profile: bytes | None = stored.info.get("icc_profile")
            ImageOps.exif_transpose(stored, in_place=True)
            full = flatten(stored)
        factors = [
            factor for factor in (1, 4, 16) if factor == 1 or min(full.shape[:2]) > 64 * factor
        ]
        self._pixels = [
            cv2.resize(full, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
            if factor > 1
            else full
            for factor in factors
        ]
        self.levels = [
            Level(pixels.shape[1], pixels.shape[0], factor)
            for pixels, factor in zip(self._pixels, factors, strict=True)
        ]

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        return self._pixels[level][y : y + height, x : x + width]

"""Scanner formats, read through OpenSlide."""

from pathlib import Path

import numpy as np
import openslide
from PIL import Image

from core.slides.pyramid import DamagedRegionError, Level


class ScannerPyramid:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._slide = openslide.OpenSlide(path)
        about = self._slide.properties
        # The canvas of some formats is far larger than the scan.
        self._origin = [int(about.get(f"openslide.bounds-{axis}", 0)) for axis in "xy"]
        width, height = (
            int(about.get(f"openslide.bounds-{side}", full))
            for side, full in zip(("width", "height"), self._slide.dimensions, strict=True)
        )
        self.levels = [
            Level(max(1, round(width / factor)), max(1, round(height / factor)), factor)
            for factor in self._slide.level_downsamples
        ]
        self._background = "#" + about.get(openslide.PROPERTY_NAME_BACKGROUND_COLOR, "ffffff")
        self.description: str = about.get(openslide.PROPERTY_NAME_COMMENT, "")
        profile = self._slide.color_profile
        self.icc_profile = profile.tobytes() if profile else None
        stated = about.get(openslide.PROPERTY_NAME_MPP_X)
        self.mpp = float(stated) if stated else None

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        factor = self.levels[level].downsample
        corner = (self._origin[0] + round(x * factor), self._origin[1] + round(y * factor))
        try:
            region = self._slide.read_region(corner, level, (width, height))
        except openslide.OpenSlideError:
            # A handle stays in its error state, perhaps from another thread's read, so the
            # shared one is replaced and this read is judged on a handle of its own.
            self._slide = openslide.OpenSlide(self._path)
            try:
                with openslide.OpenSlide(self._path) as own:
                    region = own.read_region(corner, level, (width, height))
            except openslide.OpenSlideError as error:
                raise DamagedRegionError from error
        return flatten(region, self._background)


def flatten(picture: Image.Image, background: str = "#ffffff") -> np.ndarray:
    """Unscanned areas are transparent; dropping the alpha channel would leave them black."""
    if not picture.has_transparency_data:
        return np.asarray(picture.convert("RGB"))
    canvas = Image.new("RGB", picture.size, background)
    rgba = picture.convert("RGBA")
    canvas.paste(rgba, mask=rgba)
    return np.asarray(canvas)

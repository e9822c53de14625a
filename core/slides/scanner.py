"""Scanner formats, read through OpenSlide."""

import errno
import subprocess
import sys
from functools import lru_cache
from pathlib import Path

import numpy as np
import openslide
from PIL import Image

from erlens.core.slides.pyramid import DamagedRegionError, Level, Pyramid
from erlens.core.slides.units import nominal_mpp

# It ends by itself if it hangs, as whoever started it may have been killed meanwhile.
_TRIAL = (
    "import faulthandler, openslide, sys; faulthandler.dump_traceback_later(60, exit=True); "
    "openslide.OpenSlide(sys.argv[1])"
)


@lru_cache(maxsize=20_000)
def _try_opening(path: Path, changed: int) -> None:
    """Some damaged headers end the process, which must not be a whole batch's."""
    trial = subprocess.run([sys.executable, "-P", "-c", _TRIAL, path], capture_output=True)
    # 1 is an ordinary exception, which opening it here will raise again.
    if trial.returncode not in (0, 1):
        raise openslide.OpenSlideError("It crashed while opening the file")


class ScannerPyramid(Pyramid):
    reading: tuple[str, ...] = ()

    def __init__(self, path: Path) -> None:
        _try_opening(path, path.stat().st_mtime_ns)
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
        power = float(about.get(openslide.PROPERTY_NAME_OBJECTIVE_POWER, 0))
        of_lens = about[openslide.PROPERTY_NAME_VENDOR] in ("mirax", "zeiss", "dicom")
        self.rival_mpp = nominal_mpp(power, self.mpp, of_lens)

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        factor = self.levels[level].downsample
        corner = (self._origin[0] + round(x * factor), self._origin[1] + round(y * factor))
        try:
            region = self._slide.read_region(corner, level, (width, height))
        except openslide.OpenSlideError:
            # A handle stays in its error state, perhaps from another thread's read, so the
            # shared one is replaced and this read is judged on a handle of its own.
            self._slide = self._reopened()
            try:
                with self._reopened() as own:
                    region = own.read_region(corner, level, (width, height))
            except openslide.OpenSlideError as error:
                raise DamagedRegionError from error
        return flatten(region, self._background)

    def _reopened(self) -> openslide.OpenSlide:
        try:
            return openslide.OpenSlide(self._path)
        except openslide.OpenSlideError as error:
            # It has been opened before, so its content is not at fault.
            raise OSError(errno.EIO, "It no longer opens") from error


def flatten(picture: Image.Image, background: str = "#ffffff") -> np.ndarray:
    """Unscanned areas are transparent; dropping the alpha channel would leave them black."""
    if not picture.has_transparency_data:
        return np.asarray(picture.convert("RGB"))
    canvas = Image.new("RGB", picture.size, background)
    rgba = picture.convert("RGBA")
    canvas.paste(rgba, mask=rgba)
    return np.asarray(canvas)

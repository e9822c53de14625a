"""A slide: any box of it, at any size, whatever levels its file happens to have."""

import math
import threading
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

import numpy as np

from erlens.core.slides.checked import CheckedPyramid
from erlens.core.slides.colour import to_srgb
from erlens.core.slides.isolated import open_reader
from erlens.core.slides.pyramid import WHITE, Area, DamagedRegionError, Margins, Pyramid, level_for
from erlens.core.slides.units import Mpp, SlidePixels, checked_mpp, plausible
from erlens.models.errors import UserError

SYNTHETIC_MARK = "ERLens synthetic practice slide"
OVERVIEW_MPP = 8.0
# A whole-mount section at 40x is about 60.
MAX_GIGAPIXELS = 250
_OVERVIEW_SIDES = (1024, 4096)
_BLOCK = 2048
_SCALE_TOLERANCE = 0.02
# Level-0 centres of the parts that could not be read.
Gaps = list[tuple[float, float]]
# The arguments of a read.
Box = tuple[float, float, float, int, int]


def tile_box(x: float, y: float, side: int, pixels: int) -> tuple[float, float, float]:
    """A tile's corner and downsample.

    A scan that is nearly the model's scale, or a whole multiple, keeps its pixels or has them
    binned. Then 20x and 40x give the same picture, and nothing is interpolated.
    """
    whole = round(side / pixels)
    if abs(whole * pixels / side - 1) > _SCALE_TOLERANCE:
        return x, y, side / pixels
    margin = (whole * pixels - side) / 2
    return whole * round((x - margin) / whole), whole * round((y - margin) / whole), whole


class Slide:
    def __init__(self, pyramid: Pyramid, name: str, mpp: float | None = None) -> None:
        """`mpp`, where the user supplies one, takes the place of the file's."""
        self._pyramid = pyramid
        self.name = name
        self.width = SlidePixels(pyramid.levels[0].width)
        self.height = SlidePixels(pyramid.levels[0].height)
        if self.width * self.height > MAX_GIGAPIXELS * 10**9:
            raise UserError(f"{name} is over {MAX_GIGAPIXELS} gigapixels. Export it in parts.")
        stated = plausible(pyramid.mpp, self.longest_side)
        # The header's scale and its magnification's, if they disagree. Neither is then believed.
        self.rival_scales = (stated, pyramid.rival_mpp) if stated and pyramid.rival_mpp else None
        self.file_mpp = None if self.rival_scales else stated
        self.mpp = self.file_mpp if mpp is None else checked_mpp(mpp, self.longest_side)
        self.reading = pyramid.reading
        # Empty unless the file holds several.
        self.sections = list(pyramid.sections)
        self.overview_mpp = OVERVIEW_MPP
        self.overview_gaps: Gaps = []
        self._overview: np.ndarray | None = None
        # Python 3.11's cached_property has one lock for all slides, and later ones have none.
        self._overview_lock = threading.Lock()
        self.synthetic = SYNTHETIC_MARK in pyramid.description

    @classmethod
    def open(cls, path: Path, mpp: float | None = None) -> "Slide":
        return cls(CheckedPyramid(path, open_reader), path.name, mpp)

    def is_current(self) -> bool:
        return self._pyramid.is_current()

    def verify(self) -> None:
        """Called before anything that was made from the slide is stored.

        Raises UserError if the file has changed, or if what seemed damaged was a failure to read.
        """
        self._pyramid.verify()

    @property
    def longest_side(self) -> SlidePixels:
        return max(self.width, self.height)

    @property
    def why_no_scale(self) -> str:
        if not self.rival_scales:
            return "does not state a believable scale"
        stated, nominal = self.rival_scales
        return (
            f"states {stated:.4g} microns per pixel, but also a magnification that means "
            f"about {nominal:.2g}"
        )

    def known_mpp(self) -> Mpp:
        if self.mpp is None:
            raise UserError(
                f"{self.name} {self.why_no_scale}. Give its microns per pixel "
                "(about 0.25 for 40x and 0.5 for 20x).",
                "--mpp",
            )
        return self.mpp

    def read(self, x: float, y: float, downsample: float, width: int, height: int) -> np.ndarray:
        """`width` by `height` RGB pixels from level-0 (x, y) on.

        A box that overhangs the slide is filled with its mirror image. White would pass for glass
        and shift the score of every tile at the edge of a cropped picture.
        """
        return self._read(self._level_for(downsample), x, y, downsample, width, height)

    def _read(
        self, index: int, x: float, y: float, downsample: float, width: int, height: int
    ) -> np.ndarray:
        box, margins = self._level_box(index, x, y, downsample, width, height)
        if min(box[2:]) <= 0:
            return np.full((height, width, 3), WHITE, np.uint8)
        return self._pyramid.read_scaled(index, box, margins, width, height)

    def _level_box(
        self, index: int, x: float, y: float, downsample: float, width: int, height: int
    ) -> tuple[Area, Margins]:
        """A level's (x, y, width, height), and the overhang above, below, left and right."""
        level = self._pyramid.levels[index]
        left, top = round(x / level.downsample), round(y / level.downsample)
        across = max(1, round((x + width * downsample) / level.downsample) - left)
        down = max(1, round((y + height * downsample) / level.downsample) - top)
        x0, x1 = max(left, 0), min(left + across, level.width)
        y0, y1 = max(top, 0), min(top + down, level.height)
        margins = (y0 - top, top + down - y1, x0 - left, left + across - x1)
        return (x0, y0, x1 - x0, y1 - y0), margins

    def prefetch(self, boxes: Iterable[Box]) -> None:
        """Says what is about to be read. Only a slide on a server has use for that."""

    def tile(self, x: float, y: float, side: int, pixels: int) -> np.ndarray:
        """A model's view of the square at level-0 (x, y)."""
        return self.read(*tile_box(x, y, side, pixels), pixels, pixels)

    def render(self, x: float, y: float, downsample: float, width: int, height: int) -> np.ndarray:
        """As `read`, for display: in bounded memory, and with damaged parts left white."""
        self.prefetch([(x, y, downsample, width, height)])
        return self._render(self._level_for(downsample), x, y, downsample, width, height, [])

    def _render(
        self, index: int, x: float, y: float, downsample: float, width: int, height: int, gaps: Gaps
    ) -> np.ndarray:
        longest = max(width, height)
        source_side = longest * downsample / self._pyramid.levels[index].downsample
        if source_side <= _BLOCK or longest == 1:
            try:
                return self._read(index, x, y, downsample, width, height)
            except DamagedRegionError:
                smallest = source_side <= 128 or longest == 1
            # Tissue must not drop out of the mask because a coarse level is damaged there.
            if smallest and index:
                return self._render(index - 1, x, y, downsample, width, height, gaps)
            if smallest:
                gaps.append((x + width * downsample / 2, y + height * downsample / 2))
                return np.full((height, width, 3), WHITE, np.uint8)
        half = longest // 2
        if width >= height:
            parts = (x, y, half, height), (x + half * downsample, y, width - half, height)
        else:
            parts = (x, y, width, half), (x, y + half * downsample, width, height - half)
        rendered = [self._render(index, a, b, downsample, w, h, gaps) for a, b, w, h in parts]
        return np.concatenate(rendered, axis=int(width >= height))

    @cached_property
    def overview_downsample(self) -> int:
        """A power of two, so that the overview is also a Deep Zoom level."""
        longest = self.longest_side
        wanted = self.overview_mpp / self.mpp if self.mpp else math.inf
        factor = min(wanted, longest / _OVERVIEW_SIDES[0])
        exponent = max(round(math.log2(factor)), math.ceil(math.log2(longest / _OVERVIEW_SIDES[1])))
        return 2 ** max(exponent, 0)

    @property
    def overview(self) -> np.ndarray:
        with self._overview_lock:
            if self._overview is None:
                self._overview, self.overview_gaps = self._read_overview()
            return self._overview

    def _read_overview(self) -> tuple[np.ndarray, Gaps]:
        factor = self.overview_downsample
        size = (-(-self.width // factor), -(-self.height // factor))
        self.prefetch([(0, 0, factor, *size)])
        gaps: Gaps = []
        pixels = self._render(self._level_for(factor), 0, 0, factor, *size, gaps)
        # The viewer waits for this, and cannot wait for gigabytes.
        self._pyramid.verify(whole_file=False)
        return pixels, gaps

    @cached_property
    def for_display(self) -> Callable[[np.ndarray], np.ndarray]:
        return to_srgb(self._pyramid.icc_profile)

    def _level_for(self, downsample: float) -> int:
        return level_for(self._pyramid.levels, downsample)

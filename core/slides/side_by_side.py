"""A file's sections as one slide. The largest lies at the origin, and the others follow in rows."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from erlens.core.slides.pyramid import (
    WHITE,
    Area,
    Level,
    RangedPyramid,
    Section,
    Span,
    area_in,
    level_for,
    resized,
)

# A coarse level is offered only where no section has to be read whole for it, unless it is small.
_MOST_SHRINKING, _SMALL_PIXELS = 2.5, 2**24


class SideBySide(RangedPyramid):
    def __init__(self, pyramids: Sequence[RangedPyramid]) -> None:
        first, self._pyramids = pyramids[0], pyramids
        self.mpp, self.rival_mpp = first.mpp, first.rival_mpp
        self.description, self.icc_profile = first.description, first.icc_profile
        self.sections = list(_laid_out(pyramids))
        width = max(section.x + section.width for section in self.sections)
        height = max(section.y + section.height for section in self.sections)
        self.levels = [
            Level(math.ceil(width / factor), math.ceil(height / factor), factor)
            for factor in (level.downsample for level in first.levels)
            if factor == 1 or self._all_serve(factor)
        ]
        own = [step for pyramid in pyramids for step in pyramid.reading]
        self.reading: tuple[str, ...] = (f"{len(pyramids)} sections", *dict.fromkeys(own))

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        pixels = np.full((height, width, 3), WHITE, np.uint8)
        for pyramid, own_level, area, place in self._parts(level, (x, y, width, height)):
            down, across = pixels[place].shape[:2]
            pixels[place] = resized(pyramid.read(own_level, *area), across, down)
        return pixels

    def spans(self, level: int, x: int, y: int, width: int, height: int) -> list[Span]:
        parts = self._parts(level, (x, y, width, height))
        return [span for pyramid, own, area, _ in parts for span in pyramid.spans(own, *area)]

    def _parts(
        self, level: int, box: Area
    ) -> Iterator[tuple[RangedPyramid, int, Area, tuple[slice, slice]]]:
        """Each section in the box: its own level and area, and the place of that in the box."""
        (x, y, width, height), factor = box, self.levels[level].downsample
        for pyramid, section in zip(self._pyramids, self.sections, strict=True):
            first_x, first_y, across, down = (round(value / factor) for value in section[:4])
            left, right = max(x, first_x), min(x + width, first_x + across)
            top, bottom = max(y, first_y), min(y + height, first_y + down)
            if left < right and top < bottom:
                own = level_for(pyramid.levels, factor / section.scale)
                inside = (left - first_x, top - first_y, right - left, bottom - top)
                area = area_in(pyramid.levels[own], factor / section.scale, inside)
                yield pyramid, own, area, np.s_[top - y : bottom - y, left - x : right - x]

    def _all_serve(self, factor: float) -> bool:
        for pyramid, section in zip(self._pyramids, self.sections, strict=True):
            level = pyramid.levels[level_for(pyramid.levels, factor / section.scale)]
            far = factor / section.scale > _MOST_SHRINKING * level.downsample
            if far and level.width * level.height > _SMALL_PIXELS:
                return False
        return True


def _laid_out(pyramids: Sequence[RangedPyramid]) -> Iterator[Section]:
    first = pyramids[0]
    scales = [p.mpp / first.mpp if p.mpp and first.mpp else 1.0 for p in pyramids]
    # Scenes of one scan state scales that differ in their last digits.
    scales = [1.0 if abs(scale - 1) < 0.002 else scale for scale in scales]
    sizes = [
        (round(pyramid.levels[0].width * scale), round(pyramid.levels[0].height * scale))
        for pyramid, scale in zip(pyramids, scales, strict=True)
    ]
    row_width = 2 * math.sqrt(sum(map(math.prod, sizes)))
    # Each starts on a whole pixel of every level.
    step = round(first.levels[-1].downsample)
    x = y = bottom = 0
    for (width, height), scale in zip(sizes, scales, strict=True):
        if x + width / 2 > row_width and x:
            x, y = 0, bottom
        yield Section(x, y, width, height, scale)
        x, bottom = x + -(-width // step) * step, max(bottom, y + -(-height // step) * step)

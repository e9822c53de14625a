"""TIFF pyramids (SVS, OME-TIFF, flat TIFF), read by decoding the file's own tiles or strips."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, PLANARCONFIG

from erlens.core.slides.pyramid import (
    MAX_BLOCK_PIXELS,
    Area,
    DamagedRegionError,
    Level,
    RangedPyramid,
    Span,
    TooLargeError,
    area_in,
    resized,
)
from erlens.core.slides.side_by_side import SideBySide
from erlens.core.slides.tiff_colour import has_known_colours, to_rgb, white_level
from erlens.core.slides.tiff_sections import TiffImage, find_sections
from erlens.core.slides.tiff_segments import ReadAt, Segments, segment_size

_CACHE_BYTES = 48 * 2**20
# Of the coarsest level, to find how bright white is.
_SAMPLED_SEGMENTS = 16
# The row and column of a tile or strip.
Place = tuple[int, int]


def tiff_pyramid(
    tiff: tifffile.TiffFile, read_at: ReadAt | None = None
) -> "TiffPyramid | SideBySide | None":
    """None if its colours need another reader. `read_at` gives bytes in place of the file."""
    sections = find_sections(tiff)
    pages = [page for section in sections for planes in section.levels for page in planes]
    if not all(has_known_colours(page.keyframe) for page in pages):
        return None
    if any(math.prod(segment_size(page.keyframe)) > MAX_BLOCK_PIXELS for page in pages):
        raise TooLargeError
    if max(map(_end, pages)) > tiff.filehandle.size:
        raise EOFError
    # Neighbouring reads share the stored tiles along their border.
    base = sections[0].page
    size = max(4, _CACHE_BYTES // (math.prod(base.chunks) * base.dtype.itemsize))
    segment = lru_cache(size)(Segments(tiff, pages, read_at).decode)
    pyramids = [TiffPyramid(section, segment) for section in sections]
    return SideBySide(pyramids) if len(pyramids) > 1 else pyramids[0]


class TiffPyramid(RangedPyramid):
    def __init__(self, image: TiffImage, segment: Callable[[Any, int], np.ndarray | None]) -> None:
        self._planes, self._segment, base = image.levels, segment, image.page
        self._pages = [planes[0].keyframe for planes in image.levels]
        self.levels = [
            Level(page.imagewidth, page.imagelength, _downsample(base.imagewidth, page.imagewidth))
            for page in self._pages
        ]
        self.description: str = base.description
        self.icc_profile: bytes | None = base.iccprofile
        self.mpp, self.rival_mpp = image.header.mpp, image.header.rival_mpp
        # For each level, what has to be rebuilt from the finer one.
        self._lost: list[set[Place]] = [set()]
        for level in range(1, len(self.levels)):
            self._lost.append(self._find_lost(level))
        converted = (base.dtype, base.samplesperpixel) != (np.uint8, 3)
        converted |= base.photometric == PHOTOMETRIC.MINISBLACK
        self.reading: tuple[str, ...] = ("converted colours",) * converted + (
            "rebuilt tiles",
        ) * any(self._lost)

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        page, area = self._pages[level], (x, y, width, height)
        samples = np.empty(
            (height, width, len(self._planes[level]) * page.samplesperpixel), page.dtype
        )
        lost = []
        for place, (left, top, across, down) in self._parts(level, area):
            target = samples[top - y : top - y + down, left - x : left - x + across]
            if place in self._lost[level]:
                lost.append((left, top, across, down))
                continue
            first_x, first_y, *_ = self._area_of(level, place)
            for plane, index, channels in self._stored(level, place):
                if (segment := self._segment(plane, index)) is None:
                    target[..., channels] = self._white
                else:
                    target[..., channels] = segment[top - first_y :, left - first_x :][
                        :down, :across
                    ]
        pixels = to_rgb(samples, page, self._white)
        for left, top, across, down in lost:
            finer = self._area_in(level - 1, level, (left, top, across, down))
            rebuilt = resized(self.read(level - 1, *finer), across, down)
            pixels[top - y : top - y + down, left - x : left - x + across] = rebuilt
        return pixels

    def spans(self, level: int, x: int, y: int, width: int, height: int) -> list[Span]:
        """The bytes that a read of this box needs."""
        spans = []
        for place, part in self._parts(level, (x, y, width, height)):
            if place in self._lost[level]:
                spans += self.spans(level - 1, *self._area_in(level - 1, level, part))
                continue
            for plane, index, _ in self._stored(level, place):
                with suppress(IndexError):
                    spans.append((plane.dataoffsets[index], plane.databytecounts[index]))
        return spans

    def _find_lost(self, level: int) -> set[Place]:
        """Tiles of no length over ones that are stored. If those are not, it was never scanned."""
        down, across = self._shape(level)
        lost = {
            divmod(index % (down * across), across)
            for plane in self._planes[level]
            if 0 in plane.databytecounts
            for index, count in enumerate(plane.databytecounts)
            if not count
        }
        finer = {p: self._area_in(level - 1, level, self._area_of(level, p)) for p in lost}
        lost = {p for p in lost if any(count for _, count in self.spans(level - 1, *finer[p]))}
        # Aperio made each level from the one before, and so passed the loss on.
        for place in self._lost[level - 1] if self._pages[0].is_svs else ():
            area = self._area_in(level, level - 1, self._area_of(level - 1, place))
            lost |= {above for above, _ in self._parts(level, area)}
        return lost

    @cached_property
    def _white(self) -> float:
        dtype, brightest = self._pages[0].dtype, 0.0
        if dtype == np.uint8:
            return white_level(brightest, dtype)
        for plane in self._planes[-1]:
            stored = np.flatnonzero(plane.databytecounts).tolist()
            for index in stored[:: len(stored) // _SAMPLED_SEGMENTS + 1]:
                with suppress(DamagedRegionError):
                    colours = np.asarray(self._segment(plane, index))[..., :3]
                    brightest = max(brightest, float(np.nanmax(colours)))
        return white_level(brightest, dtype)

    def _parts(self, level: int, area: Area) -> Iterator[tuple[Place, Area]]:
        """Each tile or strip that the area reaches, with the part of the area that is in it."""
        (x, y, width, height), (step_x, step_y) = area, segment_size(self._pages[level])
        rows = range(y // step_y, (y + height - 1) // step_y + 1)
        for row, column in product(rows, range(x // step_x, (x + width - 1) // step_x + 1)):
            left, right = max(x, column * step_x), min(x + width, (column + 1) * step_x)
            top, bottom = max(y, row * step_y), min(y + height, (row + 1) * step_y)
            yield (row, column), (left, top, right - left, bottom - top)

    def _stored(self, level: int, place: Place) -> list[tuple[Any, int, slice]]:
        """The page and index of each segment at this place, and the channels that it holds."""
        planes, page, (down, across) = self._planes[level], self._pages[level], self._shape(level)
        index = place[0] * across + place[1]
        if len(planes) > 1:
            return [(plane, index, slice(at, at + 1)) for at, plane in enumerate(planes)]
        if page.planarconfig == PLANARCONFIG.SEPARATE:
            samples = range(page.samplesperpixel)
            return [(planes[0], at * down * across + index, slice(at, at + 1)) for at in samples]
        return [(planes[0], index, slice(None))]

    def _shape(self, level: int) -> tuple[int, int]:
        step_x, step_y = segment_size(page := self._pages[level])
        return -(-page.imagelength // step_y), -(-page.imagewidth // step_x)

    def _area_of(self, level: int, place: Place) -> Area:
        step_x, step_y = segment_size(self._pages[level])
        return place[1] * step_x, place[0] * step_y, step_x, step_y

    def _area_in(self, target: int, level: int, area: Area) -> Area:
        return area_in(self.levels[target], self.levels[level].downsample, area)


def _end(page: Any) -> int:
    last = page.dataoffsets.index(max(page.dataoffsets))
    return page.dataoffsets[last] + sum(page.databytecounts[last : last + 1])


def _downsample(full: int, reduced: int) -> float:
    """Level sizes are rounded, so their ratio is a little off the whole factor that was used."""
    factor = round(full / reduced)
    return factor if abs(full / factor - reduced) <= 1 else full / reduced

"""The grid of map cells and tiles that is laid over a slide."""

from dataclasses import dataclass

import cv2
import numpy as np

from erlens.core.slides.slide import Slide
from erlens.core.slides.units import Microns, Mpp, SlidePixels
from erlens.models.encoder import TILE_MICRONS

CELLS_PER_TILE = 4
CELL_MICRONS = Microns(TILE_MICRONS / CELLS_PER_TILE)
# Their starts and their ends.
Intervals = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Grid:
    """Cells are whole level-0 pixels wide and start at (0, 0), so positions never drift."""

    width: SlidePixels
    height: SlidePixels
    mpp: Mpp

    @classmethod
    def over(cls, slide: Slide) -> "Grid":
        return cls(slide.width, slide.height, slide.known_mpp())

    @property
    def cell(self) -> SlidePixels:
        return SlidePixels(round(CELL_MICRONS / self.mpp))

    @property
    def tile(self) -> SlidePixels:
        return SlidePixels(self.cell * CELLS_PER_TILE)

    @property
    def cell_mm2(self) -> float:
        return (self.cell * self.mpp / 1000) ** 2

    @property
    def tile_shape(self) -> tuple[int, int]:
        return -(-self.height // self.tile), -(-self.width // self.tile)

    @property
    def cell_shape(self) -> tuple[int, int]:
        rows, columns = self.tile_shape
        return rows * CELLS_PER_TILE, columns * CELLS_PER_TILE

    def scanned_share(self, side: int = 0, shape: tuple[int, int] | None = None) -> np.ndarray:
        """How much of each cell, or other square, lies on the slide; the last ones overhang it."""
        down, across = (
            np.clip(extent / (side or self.cell) - np.arange(count), 0, 1)
            for extent, count in zip(
                (self.height, self.width), shape or self.cell_shape, strict=True
            )
        )
        return np.outer(down, across)

    def share(self, mask: np.ndarray, downsample: int) -> np.ndarray:
        """How much of each cell a mask covers; `downsample` is level-0 pixels to its pixel."""
        return np.clip(self.cell_means(mask, downsample), 0, 1)

    def cell_means(self, picture: np.ndarray, downsample: int) -> np.ndarray:
        """What lies beyond the slide counts as zero."""
        sides = []
        for count, extent in zip(self.cell_shape, (self.height, self.width), strict=True):
            edges = np.minimum(np.arange(count + 1) * self.cell, extent) / downsample
            sides.append((edges[:-1], edges[1:]))
        return (box_sums(picture, *sides) * (downsample / self.cell) ** 2).astype(np.float32)


def box_sums(values: np.ndarray, down: Intervals, across: Intervals) -> np.ndarray:
    """Over each pair of intervals, in steps of `values` and by area. Beyond them is zero."""
    table = cv2.integral(
        values.view(np.uint8) if values.dtype == bool else values, None, cv2.CV_64F
    )
    for intervals in (down, across):
        start, end = (_interpolated(table, edges) for edges in intervals)
        table = (end - start).T
    # Rounded, so that what is empty or exactly half full comes out so.
    return table.round(6)


def _interpolated(table: np.ndarray, at: np.ndarray) -> np.ndarray:
    """A summed-area table is linear within a step, so this is exact."""
    at = np.minimum(at, len(table) - 1)
    low = np.minimum(at.astype(int), len(table) - 2)
    return table[low] + (table[low + 1] - table[low]) * (at - low)[:, None]


def block_mean(values: np.ndarray, side: int) -> np.ndarray:
    rows, columns = values.shape[0] // side, values.shape[1] // side
    # Whole rows and columns at a time, as NumPy is slow to reduce a short axis.
    down = values.reshape(rows, side, columns * side).sum(axis=1)
    return np.sum([down[:, at::side] for at in range(side)], axis=0) / np.float32(side**2)


def block_repeat(values: np.ndarray, side: int) -> np.ndarray:
    return values.repeat(side, axis=0).repeat(side, axis=1)

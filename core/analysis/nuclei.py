"""Nuclei: from the decoder's logits to points on the slide."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from erlens.core.slides.grid import Grid

# More than fit in a tile of packed lymphocytes.
MOST_A_TILE = 2048
# A tile's centres lie on a square of this side, one micron apart.
_STEPS = 256
# The decoder's peaks are lower where it is unsure. Chosen on the training sites.
_LEAST_PEAK = 0.25
# Of two peaks within three microns, the higher is the nucleus.
_NEIGHBOURHOOD = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))
# Breaks ties, which bf16 makes common, so that a flat-topped peak gives one nucleus.
_TILT = np.float32(1e-5) * (np.arange(_STEPS)[:, None] % 8 * 8 + np.arange(_STEPS) % 8).astype("f4")
POINT = np.dtype([("x", np.int32), ("y", np.int32), ("kind", np.uint8)])


class Nuclei(NamedTuple):
    """Centres in level-0 pixels, from the top down. A kind is an index into NUCLEUS_KINDS."""

    x: np.ndarray
    y: np.ndarray
    kind: np.ndarray

    @classmethod
    def of(cls, lots: Sequence[np.ndarray]) -> "Nuclei":
        points = np.concatenate([np.empty(0, POINT), *lots])
        order = np.argsort(points["y"].astype(np.int64) << 32 | points["x"], kind="stable")
        return cls(*(points[name][order] for name in cls._fields))

    def where(self, chosen: np.ndarray | slice) -> "Nuclei":
        return Nuclei(*(column[chosen] for column in self))

    def within(self, left: int, top: int, right: int, bottom: int) -> "Nuclei":
        band = self.where(slice(*np.searchsorted(self.y, np.array([top, bottom], self.y.dtype))))
        return band.where((band.x >= left) & (band.x < right))

    def points(self) -> np.ndarray:
        return np.rec.fromarrays(list(self), POINT)


def find_nuclei(logits: np.ndarray) -> np.ndarray:
    """From one tile's decoder output, rows of (row, column, 1 + kind), padded with zeros."""
    centres = np.empty((_STEPS, _STEPS), np.float32)
    for quarter in range(4):
        centres[quarter // 2 :: 2, quarter % 2 :: 2] = logits[quarter]
    centres = cv2.GaussianBlur(centres, (0, 0), 1) + _TILT
    least = np.float32(np.log(_LEAST_PEAK / (1 - _LEAST_PEAK)))
    peaks = np.flatnonzero(centres >= np.maximum(cv2.dilate(centres, _NEIGHBOURHOOD), least))
    rows, columns = np.divmod(peaks[:MOST_A_TILE], _STEPS)
    found = np.zeros((MOST_A_TILE, 3), np.uint8)
    kinds = logits[4:, rows // 2, columns // 2].argmax(axis=0)
    found[: len(rows)] = np.column_stack([rows, columns, 1 + kinds])
    return found


def on_slide(grid: Grid, places: np.ndarray, found: np.ndarray) -> np.ndarray:
    """What `find_nuclei` gave for the tiles at `places`, less any in their mirrored overhang."""
    tile, slot = np.nonzero(found[..., 2])
    y, x = ((places[tile] + (found[tile, slot, :2] + 0.5) / _STEPS) * grid.tile).T
    points = np.empty(len(tile), POINT)
    points["x"], points["y"], points["kind"] = x, y, found[tile, slot, 2] - 1
    return points[(x < grid.width) & (y < grid.height)]

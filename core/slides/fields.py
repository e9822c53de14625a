"""The squares that an encoder looks at, laid edge to edge over a slide."""

from dataclasses import dataclass

import numpy as np

from erlens.core.slides.grid import Grid, box_sums
from erlens.core.slides.slide import tile_box
from erlens.core.slides.units import SlidePixels
from erlens.models.encoder import GRID, TILE_MICRONS, EncoderSpec


@dataclass(frozen=True)
class Fields:
    """They start at (0, 0), as the tiles do. A 256-micron field is a tile."""

    grid: Grid
    side: SlidePixels

    @classmethod
    def of_tiles(cls, grid: Grid) -> "Fields":
        return cls(grid, grid.tile)

    @classmethod
    def over(cls, grid: Grid, spec: EncoderSpec) -> "Fields":
        if spec.field_microns == TILE_MICRONS:
            return cls.of_tiles(grid)
        downsample = tile_box(0, 0, round(spec.field_microns / grid.mpp), spec.tile_px)[2]
        return cls(grid, SlidePixels(round(downsample * spec.tile_px)))

    @property
    def shape(self) -> tuple[int, int]:
        return -(-self.grid.height // self.side), -(-self.grid.width // self.side)

    def corners(self, places: np.ndarray) -> list[tuple[int, int]]:
        """Level-0 (x, y) of each (row, column)."""
        return [(int(column) * self.side, int(row) * self.side) for row, column in places]

    def scanned_share(self) -> np.ndarray:
        """How much of each lies on the slide; the last ones overhang it."""
        return self.grid.scanned_share(self.side, self.shape)

    def tiles(self) -> tuple[np.ndarray, ...]:
        """Indexes an array of tiles at the centre of what each field holds of the slide."""
        centres = [
            (np.arange(count) + np.minimum(np.arange(count) + 1, extent / self.side)) / 2
            for count, extent in zip(self.shape, (self.grid.height, self.grid.width), strict=True)
        ]
        return np.ix_(*((centre * self.side // self.grid.tile).astype(int) for centre in centres))

    def mean_of(self, values: np.ndarray) -> np.ndarray:
        """Over each field, of values that cover the tiles: by tile, by cell or finer."""
        return _means(values, self.side / self._step(values), self.shape)

    def sum_in_tile(self, values: np.ndarray) -> np.ndarray:
        """Of such values, over the part of each field that lies in the tile at its centre.

        So one tile's values settle it, whether or not its neighbours have been read.
        """
        sides, tile, step = [], self.grid.tile, self._step(values)
        for own in map(np.ravel, self.tiles()):
            starts = np.arange(len(own)) * self.side
            ends = np.minimum(starts + self.side, (own + 1) * tile)
            sides.append((np.maximum(starts, own * tile) / step, ends / step))
        return box_sums(values, *sides)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From a value for each field to GRID of them to a tile's side."""
        rows, columns = self.grid.tile_shape
        return _means(values, self.grid.tile / GRID / self.side, (rows * GRID, columns * GRID))

    def _step(self, values: np.ndarray) -> float:
        return self.grid.tile * self.grid.tile_shape[0] / len(values)


def _means(values: np.ndarray, side: float, shape: tuple[int, int]) -> np.ndarray:
    """Over squares that are `side` values wide."""
    edges = (np.arange(count + 1) * side for count in shape)
    return box_sums(values, *((each[:-1], each[1:]) for each in edges)) / side**2

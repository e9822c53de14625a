"""Regions that a pathologist draws, which override the tumour model."""

from collections.abc import Iterable
from typing import Annotated, Literal

import numpy as np
import shapely
from pydantic import BaseModel, Field, FiniteFloat

from core.slides.grid import Grid
from models.runtime import GRID

RegionKind = Literal["tumour", "exclude"]
Ring = Annotated[tuple[tuple[FiniteFloat, FiniteFloat], ...], Field(min_length=3)]


class Region(BaseModel, frozen=True):
    kind: RegionKind
    # The outline, in level-0 pixels.
    points: Ring
    holes: tuple[Ring, ...] = ()

    def outline(self) -> shapely.Geometry:
        # A freehand outline often crosses itself.
        return shapely.make_valid(shapely.Polygon(self.points, self.holes), method="structure")


def covered(regions: Iterable[Region], kind: RegionKind, grid: Grid) -> np.ndarray:
    """Which positions, GRID to a tile's side, have their centre in a region of this kind."""
    y, x = ((np.arange(tiles * GRID) + 0.5) * grid.tile / GRID for tiles in grid.tile_shape)
    inside = np.zeros((len(y), len(x)), bool)
    for region in regions:
        if region.kind == kind:
            inside |= shapely.contains_xy(region.outline(), x[None], y[:, None])
    return inside

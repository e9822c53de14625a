"""A slide's maps: each head's logits over the slide, from which every shown value derives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from core.analysis.engine import stream_features
from core.progress import Progress, silent
from core.slides.grid import CELLS_PER_TILE, Grid, block_mean, block_repeat
from core.slides.slide import Slide
from core.slides.tissue import Tissue, glass_colour
from models.card import Task
from models.registry import Head
from models.runtime import GRID, Runner

PER_CELL = GRID // CELLS_PER_TILE
# A cell with less tissue than this is glass.
MIN_CELL_TISSUE = 0.25


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def pooled(values: np.ndarray, attention: np.ndarray, weights: np.ndarray | float = 1.0) -> float:
    """A slide's score from its tumour tiles' values, in training as in use."""
    return float(np.average(values, weights=weights * np.exp(attention - attention.max())))


@dataclass(frozen=True)
class Maps:
    grid: Grid
    # Per cell: the share that is tissue.
    tissue_share: np.ndarray
    # Per tile: whether it holds tissue but could not be decoded.
    damaged: np.ndarray
    # GRID values to a tile's side.
    logits: dict[Task, np.ndarray]
    # Per tile, for heads with attention: the logarithm of its weight.
    attention: dict[Task, np.ndarray] = field(default_factory=dict)

    @classmethod
    def unread(cls, grid: Grid, tissue: Tissue) -> "Maps":
        return cls(grid, grid.tissue_share(tissue), np.zeros(grid.tile_shape, bool), {})

    @cached_property
    def tissue(self) -> np.ndarray:
        """Per cell: whether it has a value on the maps."""
        enough = self.tissue_share >= MIN_CELL_TISSUE
        return enough & ~block_repeat(self.damaged, CELLS_PER_TILE)

    @property
    def tiles(self) -> np.ndarray:
        """Per tile: whether it goes through the network."""
        return block_mean(self.tissue, CELLS_PER_TILE) > 0

    def tile_values(self, task: Task) -> np.ndarray:
        """What a plain forward pass gives each tile: a linear head commutes with the mean."""
        return sigmoid(block_mean(self.logits[task], GRID))

    def cell_values(self, task: Task) -> np.ndarray:
        """The heatmap; NaN off tissue.

        Tumour is the cell's own value. The phenotypes take the tile-sized window centred on it.
        """
        logits = self.logits[task]
        if task == "tumour":
            means = block_mean(logits, PER_CELL)
        else:
            # An even box filter reaches one further up and left, hence the offset.
            windows = cv2.blur(logits, (GRID, GRID), borderType=cv2.BORDER_REFLECT)
            means = windows[PER_CELL // 2 :: PER_CELL, PER_CELL // 2 :: PER_CELL]
        return np.where(self.tissue, sigmoid(means), np.nan)


def compute_maps(
    slide: Slide,
    tissue: Tissue,
    heads: Mapping[Task, Head],
    tile_px: int,
    runner: Runner,
    progress: Progress = silent,
    only: np.ndarray | None = None,
    tile_features: dict[tuple[int, int], np.ndarray] | None = None,
) -> Maps:
    """One pass of one trunk over the tissue's tiles gives the maps of all its heads.

    Training reads `only` some (row, column) tiles, and has `tile_features` filled with theirs.
    """
    grid = Grid.over(slide)
    unread = Maps.unread(grid, tissue)
    share, damaged = unread.tissue_share, unread.damaged
    tiles = np.argwhere(unread.tiles) if only is None else only
    # A window at the tissue's edge reaches into tiles that are only glass.
    blank = np.full((1, tile_px, tile_px, 3), glass_colour(slide.overview), np.uint8)
    glass = runner(blank)[0]
    logits = {task: np.tile(head(glass), grid.tile_shape) for task, head in heads.items()}
    attention = {task: np.zeros(grid.tile_shape) for task, head in heads.items() if head.attention}
    corners = [(int(column) * grid.tile, int(row) * grid.tile) for row, column in tiles]
    stream = stream_features(slide, corners, grid.tile, tile_px, runner)
    for done, ((row, column), features) in enumerate(zip(tiles, stream, strict=True), 1):
        if features is None:
            damaged[row, column] = True
        else:
            place = np.s_[row * GRID : (row + 1) * GRID, column * GRID : (column + 1) * GRID]
            for task, head in heads.items():
                logits[task][place] = head(features)
            for task, weights in attention.items():
                weights[row, column] = heads[task].attend(features.mean(axis=(0, 1)))
            if tile_features is not None:
                tile_features[row, column] = features.mean(axis=(0, 1))
        progress(done / len(tiles), f"Tile {done:,} of {len(tiles):,} on {runner.device}")
    return Maps(grid, share, damaged, logits, attention)

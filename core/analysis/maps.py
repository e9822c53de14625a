"""The maps stage: each head's logits over the slide, from which every shown value derives."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from erlens.core.analysis.embeddings import Embedder
from erlens.core.analysis.nuclei import Nuclei, on_slide
from erlens.core.progress import Progress
from erlens.core.slides.fields import Fields
from erlens.core.slides.focus import out_of_focus
from erlens.core.slides.grid import CELLS_PER_TILE, Grid, block_mean, block_repeat
from erlens.core.slides.tissue import Tissue
from erlens.models.encoder import GRID, NUCLEUS_KINDS
from erlens.models.registry import Head

PER_CELL = GRID // CELLS_PER_TILE
# A cell with less tissue than this is glass.
MIN_CELL_TISSUE = 0.25


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def window_means(values: np.ndarray) -> np.ndarray:
    """Over the tile-sized window around each value, of which there are GRID to a tile's side."""
    return cv2.blur(values.astype(np.float32), (GRID, GRID), borderType=cv2.BORDER_REFLECT)


def blocks(values: np.ndarray, side: int) -> np.ndarray:
    """A view in which [row, column] is one square block."""
    rows, columns, *rest = values.shape
    return values.reshape(rows // side, side, columns // side, side, *rest).swapaxes(1, 2)


@dataclass(frozen=True)
class Maps:
    grid: Grid
    # Per cell: the share that is tissue.
    tissue_share: np.ndarray
    # Per cell: the share that is pen or margin ink.
    ink_share: np.ndarray
    # Per cell, as focus.detail gives it; NaN where it was not measured.
    detail: np.ndarray
    # Per tile: whether it holds tissue but could not be decoded.
    damaged: np.ndarray
    # Per tile: whether an analysis under way has yet to reach it.
    pending: np.ndarray
    # By layer: GRID values to a tile's side, or one for each of its `fields`. NaN where not read.
    logits: dict[str, np.ndarray] = field(default_factory=dict)
    # Per field, for heads with attention: the logarithm of its weight.
    attention: dict[str, np.ndarray] = field(default_factory=dict)
    # Of the layers whose encoder gives one vector for a field.
    fields: dict[str, Fields] = field(default_factory=dict)
    # The nuclei, in lots as the tiles gave them.
    points: list[np.ndarray] = field(default_factory=list)

    @classmethod
    def unread(cls, grid: Grid, tissue: Tissue) -> "Maps":
        share, ink = (grid.share(mask, tissue.downsample) for mask in (tissue.mask, tissue.ink))
        detail = np.full((*grid.cell_shape, 2), np.nan, np.float32)
        return cls(grid, share, ink, detail, *np.zeros((2, *grid.tile_shape), bool))

    @cached_property
    def tissue(self) -> np.ndarray:
        """Per cell: whether it holds tissue that has been read."""
        enough = self.tissue_share >= MIN_CELL_TISSUE
        return enough & ~block_repeat(self.damaged | self.pending, CELLS_PER_TILE)

    @cached_property
    def blurred(self) -> np.ndarray:
        measured = self.tissue & np.isfinite(self.detail[..., 0])
        return out_of_focus(np.nan_to_num(self.detail), measured)

    @cached_property
    def judged(self) -> np.ndarray:
        """Per cell: whether it has a value on the maps."""
        return self.tissue & ~self.blurred

    @cached_property
    def nuclei(self) -> Nuclei:
        """Those in judged cells: dust on the glass and blurred tissue give false ones."""
        found, cell = Nuclei.of(self.points), self.grid.cell
        return found.where(self.judged[found.y // cell, found.x // cell])

    @cached_property
    def epithelium(self) -> np.ndarray:
        """GRID to a tile's side: the count of tumour and other epithelial nuclei."""
        x, y, _ = self.nuclei.where(self.nuclei.kind == NUCLEUS_KINDS.index("tumour"))
        rows, columns = np.multiply(self.grid.tile_shape, GRID)
        places = y * GRID // self.grid.tile * columns + x * GRID // self.grid.tile
        return np.bincount(places, minlength=rows * columns).reshape(rows, -1).astype(np.float32)

    @property
    def tiles(self) -> np.ndarray:
        """Per tile: whether it goes through the network."""
        return block_mean(self.tissue, CELLS_PER_TILE) > 0

    @cached_property
    def tile_mm2(self) -> np.ndarray:
        """Per tile: its tissue."""
        tile = self.grid.cell_mm2 * CELLS_PER_TILE**2
        return block_mean(self.tissue_share, CELLS_PER_TILE) * tile

    def field_logits(self, layer: str) -> np.ndarray:
        """What a plain forward pass gives each field: a linear head commutes with the mean."""
        return block_mean(self.logits[layer], 1 if layer in self.fields else GRID)

    def tile_values(self, layer: str) -> np.ndarray:
        """NaN where under half of the tile has been read."""
        sums, known = (block_mean(part, GRID) for part in self._read_logits(layer))
        return np.where(known >= 0.5, sigmoid(sums / np.maximum(known, 1e-6)), np.nan)

    def fine_logits(self, layer: str) -> np.ndarray:
        """GRID to a tile's side; NaN where the encoder has not read."""
        sums, known = self._read_logits(layer)
        return np.where(known >= 0.5, sums / np.maximum(known, 1e-6), np.nan)

    def cell_values(self, layer: str) -> np.ndarray:
        """The heatmap; NaN off tissue, out of focus and where the encoder has not read.

        Tumour is the cell's own value. The phenotypes take the tile-sized window centred on it.
        """
        sums, known = self._read_logits(layer)
        read = block_mean(known, PER_CELL)
        if layer == "tumour":
            sums, known = block_mean(sums, PER_CELL), read
        else:
            # An even window reaches one further up and left, hence the offset.
            centres = (slice(PER_CELL // 2, None, PER_CELL),) * 2
            sums, known = window_means(sums)[centres], window_means(known)[centres]
        shown = self.judged & (read >= 0.5)
        return np.where(shown, sigmoid(sums / np.maximum(known, 1e-6)), np.nan)

    def _read_logits(self, layer: str) -> tuple[np.ndarray, np.ndarray]:
        """GRID to a tile's side: the logits times the share that was read, and that share."""
        logits = self.logits[layer]
        known = np.isfinite(logits)
        sums, share = np.where(known, logits, 0), known.astype(np.float32)
        fields = self.fields.get(layer)
        return (fields.spread(sums), fields.spread(share)) if fields else (sums, share)


def start_maps(
    maps: Maps, embedder: Embedder, heads: Mapping[str, Head], wanted: np.ndarray
) -> None:
    """A layer for each head, with no value yet in the `wanted` fields."""
    fields, spec = embedder.fields, embedder.encoder.spec
    if spec.nuclei:
        maps.points.clear()
    for layer, head in heads.items():
        if spec.costly:
            maps.logits[layer] = np.full(fields.shape, np.nan, np.float32)
            maps.fields[layer] = fields
        else:
            # A window at the tissue's edge reaches into tiles that are only glass.
            maps.logits[layer] = np.tile(head(embedder.glass), fields.shape)
            blocks(maps.logits[layer], GRID)[wanted] = np.nan
        if head.attention:
            maps.attention[layer] = np.zeros(fields.shape)


def fill_maps(
    maps: Maps,
    embedder: Embedder,
    heads: Mapping[str, Head],
    wanted: np.ndarray,
    progress: Progress,
) -> Iterator[np.ndarray]:
    """One pass of one encoder gives the maps of all its heads. Yields its rows as they are used."""
    fields, spec = embedder.fields, embedder.encoder.spec
    for rows in embedder.stream(wanted, progress):
        places, features = tuple(rows["place"].T), rows["features"]
        if spec.nuclei:
            maps.points.append(on_slide(maps.grid, rows["place"], rows["nuclei"]))
        for layer, head in heads.items():
            blocks(maps.logits[layer], spec.side)[places] = head(features)
            if head.attention:
                vectors = features.mean(axis=(1, 2), keepdims=True)
                maps.attention[layer][places] = head.attend(vectors).ravel()
        yield rows
    np.logical_or.at(maps.damaged, fields.tiles(), embedder.damaged)

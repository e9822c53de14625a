"""The tumour stage: one pass over the tissue finds the tumour, and what is out of focus."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from erlens.core.analysis.embeddings import Embedder
from erlens.core.analysis.maps import PER_CELL, Maps, blocks, fill_maps, start_maps
from erlens.core.analysis.regions import UNCORRECTED, Corrections, covered
from erlens.core.progress import Progress, silent
from erlens.core.slides.fields import Fields
from erlens.core.slides.grid import CELLS_PER_TILE, block_mean, block_repeat
from erlens.models.card import ModelCard
from erlens.models.encoder import GRID
from erlens.models.registry import Head

MIN_TUMOUR_MM2 = 0.2
# Shares of a tile.
_MOST_INK, _MOST_BLUR = 0.02, 0.125


def map_tumour(
    maps: Maps,
    embedder: Embedder,
    heads: Mapping[str, Head],
    progress: Progress = silent,
    watch: Callable[[Maps], None] | None = None,
) -> Maps:
    """Other heads on the same encoder share the pass."""
    tiles = maps.tiles
    return extend_tumour_map(
        start_tumour_map(maps, embedder, heads), embedder, heads, tiles, progress, watch
    )


def start_tumour_map(maps: Maps, embedder: Embedder, heads: Mapping[str, Head]) -> Maps:
    """With every tile of tissue still to be read. Until it is, it drops out of the maps."""
    tiles = maps.tiles
    maps.pending[:] = tiles
    start_maps(maps, embedder, heads, tiles)
    return maps


def extend_tumour_map(
    maps: Maps,
    embedder: Embedder,
    heads: Mapping[str, Head],
    tiles: np.ndarray,
    progress: Progress = silent,
    watch: Callable[[Maps], None] | None = None,
) -> Maps:
    for rows in fill_maps(maps, embedder, heads, tiles, progress):
        places = tuple(rows["place"].T)
        maps.pending[places] = False
        blocks(maps.detail, CELLS_PER_TILE)[places] = rows["detail"]
        if watch:
            watch(maps)
    maps.pending[maps.damaged] = False
    # A fresh object, as this one has cached what it derived before its arrays were filled.
    return replace(maps)


def tumour_cover(maps: Maps, card: ModelCard | None, corrections: Corrections) -> np.ndarray:
    """GRID to a tile's side: tissue that is called tumour or drawn as it, and is not excluded."""
    if card is None:
        return np.zeros(np.multiply(maps.grid.tile_shape, GRID), bool)
    threshold, regions = corrections.tumour_threshold or card.threshold, corrections.regions
    called = block_repeat(maps.cell_values("tumour") > threshold, PER_CELL)
    drawn = covered(regions, "tumour", maps.grid) & block_repeat(maps.judged, PER_CELL)
    return (called | drawn) & ~covered(regions, "exclude", maps.grid)


def left_out(maps: Maps, corrections: Corrections) -> np.ndarray:
    """GRID to a tile's side: what is excluded or damaged."""
    return covered(corrections.regions, "exclude", maps.grid) | block_repeat(maps.damaged, GRID)


def tumour_tiles(
    maps: Maps, card: ModelCard | None, corrections: Corrections = UNCORRECTED
) -> np.ndarray:
    """Tiles that are over half tumour, less those that reach into ink, blur or an exclusion."""
    return tumour_fields(Fields.of_tiles(maps.grid), maps, card, corrections)


def tumour_fields(
    fields: Fields, maps: Maps, card: ModelCard | None, corrections: Corrections = UNCORRECTED
) -> np.ndarray:
    """Those centred in a tumour tile, and those over half tumour in a focus too small for one."""
    spoilt = block_mean(left_out(maps, corrections), GRID) > 0
    spoilt |= block_mean(maps.ink_share, CELLS_PER_TILE) > _MOST_INK
    spoilt |= block_mean(maps.blurred, CELLS_PER_TILE) > _MOST_BLUR
    scanned = block_repeat(maps.grid.scanned_share(), PER_CELL)
    tumour = tumour_cover(maps, card, corrections) * scanned
    found = (block_mean(tumour - scanned / 2, GRID) > 0)[fields.tiles()]
    if fields.side < maps.grid.tile:
        found |= fields.sum_in_tile(tumour - scanned / 2) > 0
    return found & ~spoilt[fields.tiles()]


def why_too_little(tumour_mm2: float, mostly_blurred: bool) -> str | None:
    if tumour_mm2 >= MIN_TUMOUR_MM2:
        return None
    remedy = (
        "Most of the tissue is out of focus: scan the slide again."
        if mostly_blurred
        else f"If you see {'more' if tumour_mm2 else 'any'}, draw the tumour region."
    )
    area = math.floor(100 * tumour_mm2) / 100
    found = f"Only {area:.2f} mm² of tumour" if area else "No tile of tumour"
    return f"{found} was found, and a score needs {MIN_TUMOUR_MM2} mm². {remedy}"

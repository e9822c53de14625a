"""The tumour stage: one pass over the tissue finds the tumour, and what is out of focus."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import cv2
import numpy as np

from erlens.core.analysis.embeddings import Embedder
from erlens.core.analysis.maps import PER_CELL, Maps, blocks, fill_maps, sigmoid, start_maps
from erlens.core.analysis.regions import UNCORRECTED, Corrections, covered
from erlens.core.progress import Progress, silent
from erlens.core.slides.fields import Fields
from erlens.core.slides.grid import CELLS_PER_TILE, block_mean, block_repeat
from erlens.models.card import ModelCard
from erlens.models.encoder import GRID
from erlens.models.registry import Head

MIN_TUMOUR_MM2 = 0.2
# Shares of a tile, or of a field, beyond which it is not scored.
_MOST_INK, _MOST_LEFT_OUT = 0.02, 0.125
# A scored field holds at least this share of tumour cells, so none is stroma alone.
_LEAST_CELLS = 0.125
_LEAST_CALLED, _VOTING_STEPS = 0.75, 4
# Stroma belongs to the tumour where a disc 220 microns wide does not fit between its cells.
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))
# In the map's 32-micron steps: 0.012 mm2 of tumour cells, and 0.25 mm2 of enclosed stroma.
_LEAST_FOCUS, _MOST_ENCLOSED = 12, 250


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
    """Other heads on the same encoder share the pass."""
    for rows in fill_maps(maps, embedder, heads, tiles, progress):
        places = tuple(rows["place"].T)
        maps.pending[places] = False
        blocks(maps.detail, CELLS_PER_TILE)[places] = rows["detail"]
        if watch:
            watch(maps)
    maps.pending[maps.damaged] = False
    # A fresh object, as this one has cached what it derived before its arrays were filled.
    return replace(maps)


def usable(maps: Maps) -> np.ndarray:
    """Per cell: not damaged, unread, blurred or inked. Glass is left to the finer tissue mask."""
    unread = block_repeat(maps.damaged | maps.pending, CELLS_PER_TILE)
    return ~(unread | maps.blurred | (maps.ink_share > _MOST_LEFT_OUT))


def _usable_tissue(maps: Maps) -> np.ndarray:
    """GRID to a tile's side."""
    return block_repeat(maps.judged & usable(maps), PER_CELL)


def tumour_cells(maps: Maps, card: ModelCard, corrections: Corrections) -> np.ndarray:
    """GRID to a tile's side: where the model sees tumour cells.

    In normal lobules it wavers from gland to gland, and in carcinoma it does not. So a call stands
    only where most of the epithelial nuclei around it are called too.
    """
    called = _called(maps, card, corrections)
    votes = maps.epithelium * (called - np.float32(_LEAST_CALLED))
    agreed = cv2.GaussianBlur(votes, (0, 0), _VOTING_STEPS) >= 0
    return called & agreed & _usable_tissue(maps)


def _called(maps: Maps, card: ModelCard, corrections: Corrections) -> np.ndarray:
    return sigmoid(maps.fine_logits("tumour")) > (corrections.tumour_threshold or card.threshold)


def doubtful_mm2(maps: Maps, card: ModelCard | None, corrections: Corrections) -> float:
    """What only the vote of `tumour_cells` keeps out of the outline, where nothing is drawn."""
    if card is None:
        return 0
    tissue = _usable_tissue(maps)
    generous = with_stroma(_called(maps, card, corrections) & tissue, np.zeros_like(tissue))
    settled = tumour_cover(maps, card, corrections) | covered(
        corrections.regions, "exclude", maps.grid
    )
    return float((generous & tissue & ~settled).sum()) * maps.grid.cell_mm2 / PER_CELL**2


def found_tumour(maps: Maps, card: ModelCard, corrections: Corrections) -> np.ndarray:
    """GRID to a tile's side: the model's tumour with its own stroma."""
    return with_stroma(tumour_cells(maps, card, corrections), block_repeat(maps.pending, GRID))


def with_stroma(cells: np.ndarray, unread: np.ndarray) -> np.ndarray:
    """A morphological closing, less specks, with small holes filled.

    What is `unread` does not wear the tumour away, so a sampled tile is judged much as it would be
    among its neighbours.
    """
    # With room around it, or the picture's edge would count as tumour.
    room = len(_DISC) // 2
    grown = cv2.dilate(np.pad(cells, room).view(np.uint8), _DISC) | np.pad(unread, room)
    closed = cv2.erode(grown, _DISC)[room:-room, room:-room] & ~unread
    count, foci = cv2.connectedComponents(closed)
    kept = np.bincount(foci[cells], minlength=count) >= _LEAST_FOCUS
    found = kept[np.asarray(foci, np.int32)]
    # The border joins everything that is open to it into one region, whatever its size.
    around = np.pad(~found, 1, constant_values=True).view(np.uint8)
    _, regions, sizes, _ = cv2.connectedComponentsWithStats(around, connectivity=4)
    enclosed = sizes[:, cv2.CC_STAT_AREA] <= _MOST_ENCLOSED
    enclosed[regions[0, 0]] = False
    return (found | enclosed[np.asarray(regions, np.int32)[1:-1, 1:-1]]) & ~unread


def tumour_cover(maps: Maps, card: ModelCard | None, corrections: Corrections) -> np.ndarray:
    """GRID to a tile's side: tissue that is found or drawn as tumour, and is not excluded."""
    if card is None:
        return np.zeros(np.multiply(maps.grid.tile_shape, GRID), bool)
    drawn, excluded = (covered(corrections.regions, k, maps.grid) for k in ("tumour", "exclude"))
    tissue = _usable_tissue(maps)
    return (found_tumour(maps, card, corrections) | drawn) & tissue & ~excluded


def tumour_tiles(
    maps: Maps, card: ModelCard | None, corrections: Corrections = UNCORRECTED
) -> np.ndarray:
    """The tiles that are scored."""
    return tumour_fields(Fields.of_tiles(maps.grid), maps, card, corrections)


def tumour_fields(
    fields: Fields, maps: Maps, card: ModelCard | None, corrections: Corrections = UNCORRECTED
) -> np.ndarray:
    """Those that lie mostly in the outline and hold tumour cells, clear of ink and blur."""
    if card is None:
        return np.zeros(fields.shape, bool)
    spoilt = block_mean(maps.ink_share, CELLS_PER_TILE) > _MOST_INK
    spoilt |= block_mean(maps.blurred, CELLS_PER_TILE) > _MOST_LEFT_OUT
    scanned = block_repeat(maps.grid.scanned_share(), PER_CELL)
    cover = tumour_cover(maps, card, corrections)
    # A pathologist draws where the model missed the cells.
    drawn = covered(corrections.regions, "tumour", maps.grid)
    cells = cover & (tumour_cells(maps, card, corrections) | drawn)

    def over(share: float, part: np.ndarray) -> np.ndarray:
        return fields.sum_in_tile((part - share) * scanned) > 0

    found = over(0.5, cover) & over(_LEAST_CELLS, cells) & ~spoilt[fields.tiles()]
    return found & clear_fields(fields, maps, corrections)


def clear_fields(fields: Fields, maps: Maps, corrections: Corrections) -> np.ndarray:
    """Per field: whether it is whole, and at most a speck of it is excluded."""
    excluded = fields.mean_of(covered(corrections.regions, "exclude", maps.grid))
    most = _MOST_LEFT_OUT * fields.scanned_share()
    return (excluded <= most) & (fields.mean_of(maps.damaged) == 0)


def why_too_little(tumour_mm2: float, tiles: int, mostly_blurred: bool) -> str | None:
    if tumour_mm2 >= MIN_TUMOUR_MM2 and tiles:
        return None
    remedy = (
        "Most of the tissue is out of focus: scan the slide again."
        if mostly_blurred
        else f"If you see {'more' if tumour_mm2 else 'any'}, draw the tumour region."
    )
    if tumour_mm2 >= MIN_TUMOUR_MM2:
        return f"The tumour fills half of no tile that is clear of ink and blur. {remedy}"
    # Rounded as it is shown elsewhere, but never up to the limit itself.
    area = min(round(tumour_mm2, 2), MIN_TUMOUR_MM2 - 0.01)
    found = f"Only {area:.2f} mm² of tumour" if area else "No tumour"
    return f"{found} was found, and a score needs {MIN_TUMOUR_MM2} mm². {remedy}"

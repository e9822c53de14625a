"""From stored maps and drawn regions to a slide's scores. Quick enough to redo on every change."""

import math
from typing import Literal

import numpy as np
from pydantic import BaseModel

from core.analysis.maps import PER_CELL, Maps, pooled
from core.analysis.regions import UNCORRECTED, Corrections, covered
from core.analysis.stored import Analysis
from core.slides.grid import CELLS_PER_TILE, block_mean, block_repeat
from models.card import Evidence, ModelCard, Task
from models.runtime import GRID

MIN_TUMOUR_MM2 = 0.2
# Shares of a tile.
_MOST_INK, _MOST_BLUR = 0.02, 0.125
PHENOTYPES: tuple[Task, ...] = ("mes_epi", "er_activity")
Status = Literal["scored", "too_little_tumour", "no_tissue", "not_he", "too_coarse"]


class ModelUsed(BaseModel):
    name: str
    evidence: Evidence
    synthetic: bool


class Scores(BaseModel):
    status: Status
    reason: str | None
    mpp: float
    tissue_mm2: float
    tumour_mm2: float
    blurred_mm2: float
    ink_mm2: float
    tiles: int
    tumour_tiles: int
    damaged_tiles: int
    edited: bool
    scores: dict[Task, float | None]
    models: dict[Task, ModelUsed]
    device: str | None


def tumour_cover(maps: Maps, card: ModelCard | None, corrections: Corrections) -> np.ndarray:
    """GRID to a tile's side: tissue that is called tumour or drawn as it, and is not excluded."""
    if card is None:
        return np.zeros(np.multiply(maps.grid.tile_shape, GRID), bool)
    threshold, regions = corrections.tumour_threshold or card.threshold, corrections.regions
    called = block_repeat(maps.cell_values("tumour") > threshold, PER_CELL)
    drawn = covered(regions, "tumour", maps.grid) & block_repeat(maps.judged, PER_CELL)
    return (called | drawn) & ~covered(regions, "exclude", maps.grid)


def tumour_tiles(
    maps: Maps, card: ModelCard | None, corrections: Corrections = UNCORRECTED
) -> np.ndarray:
    """Tiles that are over half tumour, less those that reach into ink, blur or an exclusion."""
    grid = maps.grid
    scanned = block_repeat(grid.scanned_share(), PER_CELL)
    tumour = block_mean(tumour_cover(maps, card, corrections) * scanned, GRID)
    spoilt = block_mean(covered(corrections.regions, "exclude", grid), GRID) > 0
    spoilt |= block_mean(maps.ink_share, CELLS_PER_TILE) > _MOST_INK
    spoilt |= block_mean(maps.blurred, CELLS_PER_TILE) > _MOST_BLUR
    return (tumour > block_mean(scanned, GRID) / 2) & ~spoilt


def tile_areas(maps: Maps) -> np.ndarray:
    """Per tile: its mm2 of tissue."""
    return block_mean(maps.tissue_share, CELLS_PER_TILE) * maps.grid.cell_mm2 * CELLS_PER_TILE**2


def score(analysis: Analysis, corrections: Corrections = UNCORRECTED) -> Scores:
    maps, about = analysis.maps, analysis.about
    counted = tumour_tiles(maps, about.models.get("tumour"), corrections)
    tile_mm2 = tile_areas(maps)
    tumour_mm2 = float(tile_mm2[counted].sum())
    blurred_mm2 = float(maps.tissue_share[maps.blurred].sum()) * maps.grid.cell_mm2
    beside_tissue = block_repeat(maps.tiles, CELLS_PER_TILE)
    status: Status = "scored"
    reason = None
    if about.refusal:
        status, reason = about.refusal.status, about.refusal.reason
    elif tumour_mm2 < MIN_TUMOUR_MM2:
        status = "too_little_tumour"
        remedy = (
            "Most of the tissue is out of focus: scan the slide again."
            if blurred_mm2 > tile_mm2.sum() / 2
            else "If you see more, draw the tumour region."
        )
        reason = (
            f"Only {math.floor(100 * tumour_mm2) / 100:.2f} mm² of tumour was found, and a score "
            f"needs {MIN_TUMOUR_MM2} mm². {remedy}"
        )
    scores: dict[Task, float | None] = dict.fromkeys(PHENOTYPES)
    if status == "scored":
        # A sliver of a tile at the picture's edge counts for the little that it holds.
        weights = block_mean(maps.grid.scanned_share(), CELLS_PER_TILE)[counted]
        for task in maps.logits.keys() - {"tumour"}:
            attention = maps.attention.get(task, np.zeros(counted.shape))[counted]
            scores[task] = pooled(maps.tile_values(task)[counted], attention, weights)
        scores.update(about.whole_slide_scores)
    return Scores(
        status=status,
        reason=reason,
        mpp=maps.grid.mpp,
        tissue_mm2=round(float(tile_mm2.sum()), 4),
        tumour_mm2=round(tumour_mm2, 4),
        blurred_mm2=round(blurred_mm2, 4),
        ink_mm2=round(float(maps.ink_share[beside_tissue].sum()) * maps.grid.cell_mm2, 4),
        tiles=int(maps.tiles.sum()) if maps.logits else 0,
        tumour_tiles=int(counted.sum()),
        damaged_tiles=int(maps.damaged.sum()),
        edited=bool(corrections.edits),
        scores=scores,
        models={
            task: ModelUsed(name=card.name, evidence=card.evidence, synthetic=card.synthetic)
            for task, card in about.models.items()
        },
        device=about.device,
    )

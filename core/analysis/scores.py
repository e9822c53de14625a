"""The last stage: from maps and corrections to scores. Quick enough to redo on every change."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import BaseModel

from erlens.core.analysis.maps import PER_CELL
from erlens.core.analysis.measurements import agreements, measure_tumour
from erlens.core.analysis.outline import area_mm2, tumour_outline
from erlens.core.analysis.pooling import pooled_fields, slide_score
from erlens.core.analysis.regions import UNCORRECTED, Corrections
from erlens.core.analysis.result import Analysis
from erlens.core.analysis.tumour import doubtful_mm2, tumour_cover, tumour_tiles, why_too_little
from erlens.core.slides.fields import Fields
from erlens.core.slides.grid import CELLS_PER_TILE, block_repeat
from erlens.models.card import Evidence, Task

PHENOTYPES: tuple[Task, ...] = ("mes_epi", "er_activity")
# A field that holds less of what is to be mapped is not worth embedding.
_LEAST_SHARE = 0.05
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
    doubtful_mm2: float = 0
    tiles: int
    tumour_tiles: int
    damaged_tiles: int
    edited: bool
    # By their names in QUANTITIES, with each one's r against annotators.
    measurements: dict[str, float] = {}
    agreement: dict[str, float] = {}
    # By layer.
    scores: dict[str, float | None]
    models: dict[str, ModelUsed]
    device: str | None
    # False from a correction that adds fields until they are embedded.
    complete: bool = True


def wanted_fields(analysis: Analysis, layer: str, corrections: Corrections) -> np.ndarray:
    """Per field of a layer's encoder: whether its score or its map needs it."""
    maps, cards = analysis.maps, analysis.about.models
    if not cards[layer].encoder.costly:
        return maps.tiles
    fields, tumour = Fields.over(maps.grid, cards[layer].encoder), cards["tumour"]
    mapped = (
        block_repeat(maps.judged, PER_CELL)
        if corrections.all_tissue
        else tumour_cover(maps, tumour, corrections)
    )
    pooled = pooled_fields(cards[layer].pooling, fields, maps, tumour, corrections)
    return pooled | (fields.mean_of(mapped) > _LEAST_SHARE) & (fields.mean_of(maps.damaged) == 0)


def is_complete(analysis: Analysis, corrections: Corrections) -> bool:
    return not any(
        np.isnan(analysis.maps.logits[layer][wanted_fields(analysis, layer, corrections)]).any()
        for layer in analysis.maps.fields
    )


def as_wanted(analysis: Analysis, corrections: Corrections) -> Analysis:
    """Without the fields that were read for another run or model, so that maps are repeatable."""
    maps = analysis.maps
    logits = {
        layer: np.where(wanted_fields(analysis, layer, corrections), maps.logits[layer], np.nan)
        for layer in maps.fields
    }
    return (
        replace(analysis, maps=replace(maps, logits=maps.logits | logits)) if logits else analysis
    )


def score(analysis: Analysis, corrections: Corrections = UNCORRECTED) -> Scores:
    maps, about = analysis.maps, analysis.about
    counted = tumour_tiles(maps, about.models.get("tumour"), corrections)
    outline = tumour_outline(analysis, corrections)
    tissue_mm2, tumour_mm2 = float(maps.tile_mm2.sum()), area_mm2(outline, maps.grid)
    earned = agreements(about.models["tumour"]) if about.models else {}
    measured = measure_tumour(outline, maps.nuclei, maps.grid, tissue_mm2)
    measured = {name: value for name, value in measured.items() if name in earned}
    blurred_mm2 = float(maps.tissue_share[maps.blurred].sum()) * maps.grid.cell_mm2
    beside_tissue = block_repeat(maps.tiles, CELLS_PER_TILE)
    status: Status = "scored"
    if about.refusal:
        status = about.refusal.status
        reason: str | None = about.refusal.reason
    elif reason := why_too_little(tumour_mm2, int(counted.sum()), blurred_mm2 > tissue_mm2 / 2):
        status = "too_little_tumour"
    scores: dict[str, float | None] = dict.fromkeys([*PHENOTYPES, *about.models])
    scores.pop("tumour", None)
    if status == "scored":
        for layer in scores.keys() & about.models.keys():
            scores[layer] = _layer_score(analysis, layer, corrections)
    return Scores(
        status=status,
        reason=reason,
        mpp=maps.grid.mpp,
        tissue_mm2=round(tissue_mm2, 4),
        tumour_mm2=round(tumour_mm2, 4),
        blurred_mm2=round(blurred_mm2, 4),
        ink_mm2=round(float(maps.ink_share[beside_tissue].sum()) * maps.grid.cell_mm2, 4),
        doubtful_mm2=round(doubtful_mm2(maps, about.models.get("tumour"), corrections), 4),
        tiles=int(maps.tiles.sum()) if maps.logits else 0,
        tumour_tiles=int(counted.sum()),
        damaged_tiles=int(maps.damaged.sum()),
        edited=bool(corrections.edits),
        measurements=measured,
        agreement={name: earned[name].value for name in measured},
        scores=scores,
        models={
            layer: ModelUsed(name=card.name, evidence=card.evidence, synthetic=card.synthetic)
            for layer, card in about.models.items()
        },
        device=about.device,
        complete=is_complete(analysis, corrections),
    )


def _layer_score(analysis: Analysis, layer: str, corrections: Corrections) -> float | None:
    """None while a field of it is not embedded: a mean of the others would be another score."""
    maps, cards = analysis.maps, analysis.about.models
    card = cards[layer]
    if layer in analysis.about.whole_slide_scores:
        return analysis.about.whole_slide_scores[layer]
    fields = Fields.over(maps.grid, card.encoder)
    chosen = pooled_fields(card.pooling, fields, maps, cards["tumour"], corrections)
    logits = maps.field_logits(layer)[chosen]
    if not len(logits) or np.isnan(logits).any():
        return None
    attention = maps.attention.get(layer, np.zeros(fields.shape))[chosen]
    return slide_score(card.pooling, logits, attention, fields.scanned_share()[chosen])

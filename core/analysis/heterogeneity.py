"""How a score varies over a slide's tumour: its extremes, and its distribution."""

from collections.abc import Container
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from erlens.core.analysis.layers import Layer
from erlens.core.analysis.regions import Corrections
from erlens.core.analysis.result import Analysis
from erlens.core.analysis.tumour import tumour_tiles
from erlens.core.slides.fields import Fields
from erlens.core.slides.grid import CELLS_PER_TILE, block_mean, block_repeat
from erlens.models.card import INDETERMINATE, INDETERMINATE_CALL, ModelCard, Task

BINS = 20
_GALLERY_TITLES: dict[Task, tuple[str, str]] = {
    "mes_epi": ("Most epithelial", "Most mesenchymal"),
    "er_activity": ("Least active", "Most active"),
}


class Field(NamedTuple):
    # Level-0 pixels.
    x: int
    y: int
    side: int
    value: float


@dataclass(frozen=True)
class Heterogeneity:
    # By title, the high end first; in each, the most extreme field first.
    galleries: dict[str, list[Field]]
    # The share of the tumour in each of BINS steps from 0 to 1.
    histogram: np.ndarray
    # The share in each call. Empty unless the model may make calls.
    shares: dict[str, float]


def heterogeneity(
    analysis: Analysis,
    corrections: Corrections,
    fields: int = 4,
    rejected: Container[tuple[float, float]] = (),
) -> dict[str, Heterogeneity]:
    """Over the tiles that are scored. An attribution map is no score, and has none.

    The galleries pass over the fields whose corners are `rejected`.
    """
    maps, cards = analysis.maps, analysis.about.models
    counted = tumour_tiles(maps, cards.get("tumour"), corrections)
    # A tile at the picture's edge is partly its own mirror image.
    whole = counted & (block_mean(maps.grid.scanned_share(), CELLS_PER_TILE) > 0.5)
    found: dict[str, Heterogeneity] = {}
    for key, layer in analysis.about.layers.items():
        if key == "tumour" or layer.attribution:
            continue
        card, values, tiles = layer.card, maps.cell_values(key), maps.tile_values(key)
        cells = block_repeat(counted, CELLS_PER_TILE) & np.isfinite(values)
        if not cells.any():
            continue
        places = np.argwhere(whole & np.isfinite(tiles))
        corners, tiles = Fields.of_tiles(maps.grid).corners(places), tiles[tuple(places.T)]
        order = [i for i in np.argsort(tiles) if tuple(corners[i]) not in rejected]
        each = min(fields, len(order) // 2)
        low, high = _gallery_titles(layer)
        galleries = {
            title: [
                Field(corners[i][0], corners[i][1], maps.grid.tile, float(tiles[i])) for i in end
            ]
            for title, end in ((high, order[::-1][:each]), (low, order[:each]))
            if each
        }
        values, areas = values[cells], maps.tissue_share[cells].astype(float)
        areas /= areas.sum()
        histogram = np.histogram(values, BINS, (0, 1), weights=areas)[0]
        found[key] = Heterogeneity(galleries, histogram, _shares(card, values, areas))
    return found


def _gallery_titles(layer: Layer) -> list[str]:
    usual = _GALLERY_TITLES.get(layer.card.task)
    if usual and layer.key == layer.card.task:
        return list(usual)
    return [f"{layer.title}: {name}" for name in layer.card.classes]


def _shares(card: ModelCard, values: np.ndarray, areas: np.ndarray) -> dict[str, float]:
    if card.evidence != "patient" or card.calibration is None:
        return {}
    calls = np.digitize(card.calibration.probability(values), INDETERMINATE)
    names = (card.classes[0], INDETERMINATE_CALL, card.classes[1])
    return dict(zip(names, np.bincount(calls, areas, 3).tolist(), strict=True))

"""From fields' scores to a slide's, as a card declares it: in analysis, training and validation."""

from collections.abc import Sequence

import numpy as np

from erlens.core.analysis.maps import MIN_CELL_TISSUE, Maps, sigmoid
from erlens.core.analysis.regions import UNCORRECTED, Corrections
from erlens.core.analysis.tumour import clear_fields, tumour_fields
from erlens.core.slides.fields import Fields
from erlens.models.card import ModelCard, Pooling
from erlens.models.registry import Head


def tissue_fields(fields: Fields, maps: Maps) -> np.ndarray:
    """Per field: whether enough of it is tissue."""
    enough = fields.mean_of(maps.tissue_share) >= MIN_CELL_TISSUE * fields.scanned_share()
    return enough & maps.tiles[fields.tiles()]


def pooled_fields(
    pooling: Pooling,
    fields: Fields,
    maps: Maps,
    tumour: ModelCard | None,
    corrections: Corrections = UNCORRECTED,
) -> np.ndarray:
    """Per field: whether it enters the score. `tumour` is the card of the tumour's model."""
    if pooling.over == "tumour":
        # A small field of a tumour tile may hold only glass.
        judged = fields.mean_of(maps.judged) >= MIN_CELL_TISSUE * fields.scanned_share()
        return tumour_fields(fields, maps, tumour, corrections) & judged
    return tissue_fields(fields, maps) & clear_fields(fields, maps, corrections)


def slide_score(
    pooling: Pooling, logits: np.ndarray, attention: np.ndarray, areas: np.ndarray | float = 1.0
) -> float:
    return float(np.average(sigmoid(logits), weights=field_weights(pooling, attention, areas)))


def field_weights(pooling: Pooling, attention: np.ndarray, areas: np.ndarray | float) -> np.ndarray:
    """A sliver of a field at the picture's edge counts for the little area that it has."""
    return areas * np.exp((attention - attention.max()) * (pooling.weights == "attention"))


def features_score(
    pooling: Pooling, head: Head, features: np.ndarray, areas: np.ndarray | float = 1.0
) -> float:
    return slide_score(pooling, head(features), head.attend(features), areas)


def patient_score(slides: Sequence[tuple[float, float]]) -> float:
    """From their slides' (score, area of tumour): each counts by its area."""
    total = sum(area for _, area in slides)
    # By shares, so that a patient with one slide has exactly that slide's score.
    return sum(value * (area / total) for value, area in slides)

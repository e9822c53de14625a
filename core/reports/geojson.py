"""Regions and tiles as QuPath's GeoJSON, which also counts pixels from the scanned area."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely

from erlens.core.analysis.regions import Corrections, Region, RegionKind
from erlens.core.analysis.result import Analysis
from erlens.core.analysis.tumour import tumour_tiles
from erlens.core.slides.grid import CELLS_PER_TILE, block_mean

_CLASSES: dict[RegionKind, str] = {"tumour": "Tumor", "exclude": "Ignore*"}
# QuPath refuses the whole file for a class that has no colour.
_COLOURS = {"Tumor": (200, 0, 0), "Ignore*": (180, 180, 180), "Other": (255, 200, 0)}


def write_regions(regions: Iterable[Region], more: Iterable[dict[str, Any]] = ()) -> str:
    features = [
        _feature(outline, "annotation", _CLASSES[region.kind])
        for region in regions
        if (outline := region.outline()).area
    ]
    return json.dumps({"type": "FeatureCollection", "features": [*features, *more]})


def qupath_objects(analysis: Analysis, corrections: Corrections) -> str:
    """The drawn regions, and each tile with its values, for QuPath's measurement maps."""
    maps, cards, side = analysis.maps, analysis.about.models, analysis.maps.grid.tile
    counted = tumour_tiles(maps, cards.get("tumour"), corrections)
    values = {
        f"{layer.title} ({layer.card.evidence}{', synthetic' * layer.card.synthetic})": (
            maps.tile_values(key)
        )
        for key, layer in analysis.about.layers.items()
        if not layer.attribution
    }
    judged = block_mean(maps.judged, CELLS_PER_TILE) > 0
    tiles = [
        _feature(
            shapely.box(column * side, row * side, (column + 1) * side, (row + 1) * side),
            "tile",
            "Tumor" if counted[row, column] else "Other",
            measurements={
                name: round(float(v[row, column]), 4)
                for name, v in values.items()
                if np.isfinite(v[row, column])
            },
        )
        for row, column in np.argwhere(judged & bool(values)).tolist()
    ]
    return write_regions(corrections.regions, tiles)


def _feature(outline: shapely.Geometry, kind: str, name: str, **more: Any) -> dict[str, Any]:
    classification = {"name": name, "color": _COLOURS[name]}
    return {
        "type": "Feature",
        "geometry": outline.__geo_interface__,
        "properties": {"objectType": kind, "classification": classification, **more},
    }

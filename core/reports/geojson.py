"""Regions and tiles as QuPath's GeoJSON, which also counts pixels from the scanned area."""

import gzip
import io
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely

from erlens.core.analysis.nuclei import Nuclei
from erlens.core.analysis.outline import tumour_outline
from erlens.core.analysis.regions import Corrections, Region, RegionKind
from erlens.core.analysis.result import Analysis
from erlens.core.analysis.tumour import tumour_tiles
from erlens.core.slides.grid import CELLS_PER_TILE, block_mean

_CLASSES: dict[RegionKind, str] = {"tumour": "Tumor", "exclude": "Ignore*"}
# QuPath refuses the whole file for a class that has no colour.
_COLOURS = {
    "Tumor": (200, 0, 0),
    "Immune cells": (160, 90, 160),
    "Stroma": (150, 200, 150),
    "Ignore*": (180, 180, 180),
    "Other": (255, 200, 0),
}
# QuPath's names for NUCLEUS_KINDS.
_NUCLEUS_CLASSES = ("Tumor", "Immune cells", "Stroma")
_NUCLEI_AT_ONCE = 100_000


def write_regions(regions: Iterable[Region], more: Iterable[dict[str, Any]] = ()) -> str:
    features = [
        _feature(outline, "annotation", _CLASSES[region.kind])
        for region in regions
        if (outline := region.outline()).area
    ]
    return json.dumps({"type": "FeatureCollection", "features": [*features, *more]})


def qupath_objects(analysis: Analysis, corrections: Corrections) -> str:
    """The drawn regions, the outline, and each tile with its values for measurement maps."""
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
    # As detections, or importing the file again would add them as drawn tumour.
    foci = [_feature(f, "detection", "Tumor") for f in tumour_outline(analysis, corrections).geoms]
    return write_regions(corrections.regions, [*tiles, *foci])


def qupath_detections(nuclei: Nuclei) -> bytes:
    """A point for each nucleus, gzipped. Filling in a template keeps millions of them quick."""
    templates = [
        json.dumps(_feature(shapely.Point(0, 0), "detection", name), separators=(",", ":")).replace(
            "[0.0,0.0]", "[%d,%d]"
        )
        for name in _NUCLEUS_CLASSES
    ]
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=1, mtime=0) as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for start in range(0, len(nuclei.x), _NUCLEI_AT_ONCE):
            lot = (
                column.tolist() for column in nuclei.where(np.s_[start : start + _NUCLEI_AT_ONCE])
            )
            points = (templates[kind] % (x, y) for x, y, kind in zip(*lot, strict=True))
            file.write(("," * bool(start) + ",".join(points)).encode())
        file.write(b"]}")
    return packed.getvalue()


def _feature(outline: shapely.Geometry, kind: str, name: str, **more: Any) -> dict[str, Any]:
    classification = {"name": name, "color": _COLOURS[name]}
    return {
        "type": "Feature",
        "geometry": outline.__geo_interface__,
        "properties": {"objectType": kind, "classification": classification, **more},
    }

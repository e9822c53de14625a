"""Mounts the viewer."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st

from erlens.core.analysis.heterogeneity import Field
from erlens.core.analysis.layers import Layer
from erlens.core.cases.worklist import Entry
from erlens.core.reports.palette import (
    ANNOTATION_COLOUR,
    NUCLEUS_COLOURS,
    OUTLINE_COLOUR,
    QUALITY_COLOURS,
    REGION_COLOURS,
    scale_of,
)
from erlens.core.reports.viewer_layers import LEVELS, TILES_A_BLOCK
from erlens.core.slides.deepzoom import OVERLAP, TILE_SIZE
from erlens.core.slides.grid import Grid
from erlens.core.slides.slide import Slide
from erlens.core.slides.tissue import mask_downsample
from erlens.core.store.analyses import result_key
from erlens.core.store.slides import SlideRecord
from erlens.pages.widgets.components import component_parts
from erlens.pages.widgets.presenting import presenting, shown

_PARTS = component_parts(__file__, "viewer")


def show_viewer(
    record: SlideRecord,
    slide: Slide,
    entry: Entry,
    galleries: Mapping[str, list[Field]],
    case: Sequence[SlideRecord],
) -> None:
    live, anonymous = entry.state in ("queued", "running"), presenting()
    # This slide first, as a presentation numbers slides in the order that it meets them.
    names = {each.id: shown("Slide", Path(each.path)) for each in (record, *case)}
    data = {
        "id": record.id,
        "width": slide.width,
        "height": slide.height,
        "mpp": slide.mpp,
        "tileSize": TILE_SIZE,
        "overlap": OVERLAP,
        "synthetic": slide.synthetic,
        "colours": {
            "quality": QUALITY_COLOURS,
            "regions": REGION_COLOURS,
            "outline": OUTLINE_COLOUR,
            "annotations": ANNOTATION_COLOUR,
        },
        "regions": [region.model_dump() for region in record.regions],
        "presenting": anonymous,
        "annotations": [
            each.model_dump(exclude={"name"} if anonymous else None) for each in record.annotations
        ],
        "galleries": galleries,
        "others": {key: name for key, name in names.items() if key != record.id},
        "maps": _maps(record, slide, entry) if slide.mpp and (entry.result or live) else None,
    }
    # OpenSeadragon listens on the document, which cannot see into a shadow root.
    viewer = st.components.v2.component("viewer", **_PARTS, isolate_styles=False)
    viewer(key=f"viewer-{record.id}", data=data)


def _maps(record: SlideRecord, slide: Slide, entry: Entry) -> dict[str, Any]:
    grid, layers = Grid.over(slide), entry.layers
    keys = entry.result.models if entry.result else layers
    finds_nuclei = "tumour" in keys and any(layer.card.encoder.nuclei for layer in layers.values())
    nuclei = {"block": TILES_A_BLOCK * grid.tile, "colours": list(NUCLEUS_COLOURS.items())}
    return {
        "url": f"/slides/{record.id}/maps/{result_key(record, entry.models)}",
        "live": entry.result is None,
        # The viewer fetches the maps again when any of these changes.
        "version": [
            record.tumour_threshold,
            record.all_tissue,
            entry.result and entry.result.complete,
        ],
        "cell": grid.cell,
        "shape": grid.cell_shape,
        "maskPixel": mask_downsample(slide),
        "layers": {key: _layer(layers[key], plane) for plane, key in enumerate(keys)},
        "nuclei": nuclei if entry.result and finds_nuclei else None,
    }


def _layer(layer: Layer, plane: int) -> dict[str, Any]:
    scale = scale_of(layer)
    return {
        "title": layer.title,
        "plane": plane,
        "low": scale.low,
        "high": scale.high,
        "quantity": layer.quantity,
        "attribution": layer.attribution,
        "colours": scale.overlay(np.linspace(0, 1, LEVELS)).tolist(),
    }

"""Mounts the viewer, and stores what is drawn in it."""

from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st

from core.analysis.layers import LEVELS
from core.analysis.records import SlideRecord
from core.analysis.regions import Region
from core.analysis.slide_scores import edit_regions
from core.analysis.stored import load_analysis
from core.reports.palette import scale_of
from core.slides.deepzoom import OVERLAP, TILE_SIZE
from core.slides.slide import Slide
from core.workspace import Workspace
from models.card import ModelCard

_PARTS = {
    part: Path(__file__).with_name(f"viewer.{part}").read_text("utf-8")
    for part in ("html", "css", "js")
}


def show_viewer(
    workspace: Workspace, record: SlideRecord, slide: Slide, analysis: Path | None
) -> None:
    key = f"viewer-{record.id}"

    def store_edit() -> None:
        if edit := st.session_state[key].get("edit"):
            changes = {side: [Region(**region) for region in edit[side]] for side in edit}
            edit_regions(workspace, record.id, changes.get("add", ()), changes.get("remove", ()))

    data = {
        "id": record.id,
        "width": slide.width,
        "height": slide.height,
        "mpp": slide.mpp,
        "tileSize": TILE_SIZE,
        "overlap": OVERLAP,
        "synthetic": slide.synthetic,
        "regions": [region.model_dump() for region in record.regions],
        "maps": _maps(record, analysis) if analysis else None,
    }
    # OpenSeadragon listens on the document, which cannot see into a shadow root.
    viewer = st.components.v2.component("viewer", **_PARTS, isolate_styles=False)
    viewer(key=key, data=data, on_edit_change=store_edit)


def _maps(record: SlideRecord, path: Path) -> dict[str, Any]:
    about = load_analysis(path).about
    return {
        "url": f"/slides/{record.id}/maps/{path.stem}",
        "cell": about.grid.cell,
        "shape": about.grid.cell_shape,
        "maskPixel": about.mask_downsample,
        "layers": {
            task: _layer(card, plane) for plane, (task, card) in enumerate(about.models.items(), 1)
        },
    }


def _layer(card: ModelCard, plane: int) -> dict[str, Any]:
    scale = scale_of(card)
    quantity = "probability" if card.output == "probability" else "relative; read it within tumour"
    return {
        "title": card.title,
        "plane": plane,
        "low": scale.low,
        "high": scale.high,
        "quantity": "attribution (Grad-CAM), not a score" if card.trunk.whole_slide else quantity,
        "colours": scale.colours(np.linspace(0, 1, LEVELS)).tolist(),
    }

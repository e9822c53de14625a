"""A slide's files."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from erlens.core.analysis.result import Analysis
from erlens.core.analysis.scores import Scores
from erlens.core.reports.geojson import qupath_detections, qupath_objects
from erlens.core.reports.slide_files import heatmap_csv, nuclei_csv, slide_overview, slide_result
from erlens.core.store.slides import SlideRecord
from erlens.pages.widgets.presenting import shown


def show_exports(record: SlideRecord, analysis: Analysis, result: Scores) -> None:
    name = {"slide": shown("Slide", Path(record.path))}

    def scores() -> str:
        whole = slide_result(record, result, analysis)
        return whole.model_copy(update=name).model_dump_json(indent=2)

    files: dict[str, tuple[str, Callable[[], str | bytes]]] = {
        "Overview picture": ("overview.png", lambda: slide_overview(record, analysis)),
        "Map values": ("heatmap.csv", lambda: heatmap_csv(analysis, record)),
        "Nuclei": ("nuclei.csv", lambda: nuclei_csv(analysis)),
        "Regions and tiles for QuPath": (
            "qupath.geojson",
            lambda: qupath_objects(analysis, record),
        ),
        "Nuclei for QuPath": ("nuclei.geojson.gz", lambda: qupath_detections(analysis.maps.nuclei)),
        "Scores": ("result.json", scores),
    }
    for label, (file, content) in files.items():
        st.download_button(
            label, content, file, on_click="ignore", type="tertiary", icon=":material/download:"
        )

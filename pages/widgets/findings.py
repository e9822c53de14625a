"""What an analysis found, said no more strongly than each model's evidence allows."""

from collections.abc import Callable

import streamlit as st

from core.analysis.records import SlideRecord, open_slide
from core.analysis.scoring import PHENOTYPES, score
from core.analysis.stored import Analysis
from core.reports.geojson import write_regions
from core.reports.slide_files import heatmap_csv, overview_png, slide_result
from models.card import TASK_TITLES, ModelCard
from pages.widgets.model_card import evidence_badges, show_card
from pages.widgets.text import literal


def show_findings(record: SlideRecord, analysis: Analysis) -> None:
    result, cards = score(analysis, record.regions), analysis.about.models
    if analysis.about.refusal:
        st.info(f"**No score.** {result.reason}")
        return
    with st.container(horizontal=True):
        st.metric("Tissue", f"{result.tissue_mm2:.1f} mm²")
        st.metric(
            "Tumour",
            f"{result.tumour_mm2:.2f} mm²",
            help="Tissue in the 256-micron tiles that are over half tumour, found or drawn.",
        )
    if result.reason:
        st.info(f"**No score.** {result.reason}")
    if result.edited:
        st.caption(":material/edit: Includes the regions that you drew.")
    if result.damaged_tiles:
        st.warning(f"{result.damaged_tiles} damaged tiles could not be read, and are left out.")
    _show_model(cards["tumour"], None)
    for task in PHENOTYPES:
        if task in cards:
            _show_model(cards[task], result.scores[task])
        else:
            with st.container(border=True, gap="xxsmall"):
                st.markdown(f"**{TASK_TITLES[task]}**")
                st.caption("This layer needs a model trained on real slides.")
                st.page_link("pages/model_library.py", label="Add a model", icon=":material/add:")
    st.caption(
        f"{result.tiles:,} tiles in {analysis.about.seconds:.1f} s on {literal(result.device)}. "
        "Research use only."
    )


def show_exports(record: SlideRecord, analysis: Analysis) -> None:
    files: dict[str, tuple[str, Callable[[], str | bytes]]] = {
        "Overview picture": ("overview.png", lambda: overview_png(open_slide(record), analysis)),
        "Map values": ("heatmap.csv", lambda: heatmap_csv(analysis)),
        "Scores": ("result.json", lambda: slide_result(record, analysis).model_dump_json(indent=2)),
    }
    if record.regions:
        files["Regions for QuPath"] = ("regions.geojson", lambda: write_regions(record.regions))
    for label, (name, content) in files.items():
        st.download_button(
            label, content, name, on_click="ignore", type="tertiary", icon=":material/download:"
        )


def _show_model(card: ModelCard, value: float | None) -> None:
    with st.container(border=True, gap="xxsmall"):
        with st.container(horizontal=True, vertical_alignment="center", gap="xxsmall"):
            st.markdown(f"**{TASK_TITLES[card.task]}**", width="stretch")
            evidence_badges(card)
            if st.button(
                "",
                key=f"card {card.task}",
                icon=":material/info:",
                type="tertiary",
                help="How far can it be trusted?",
            ):
                _card_dialog(card)
        if card.evidence == "patient" and value is not None:
            st.metric(
                f"From 0 ({literal(card.classes[0])}) to 1 ({literal(card.classes[1])})",
                f"{value:.2f}",
            )
        st.caption(literal(card.summary))


@st.dialog("How far can it be trusted?", width="large")
def _card_dialog(card: ModelCard) -> None:
    show_card(card)

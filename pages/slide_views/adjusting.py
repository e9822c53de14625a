"""A slide's settings: scale, thresholds, and regions from QuPath."""

import streamlit as st

from erlens.core.analysis.result import Analysis
from erlens.core.cohorts.questions import unanswered
from erlens.core.reports.annotations import annotations_for
from erlens.core.reports.findings import scale_text
from erlens.core.slides.slide import Slide
from erlens.core.slides.units import COARSEST_MPP, FINEST_MPP
from erlens.core.store.corrections import edit_regions, set_all_tissue, set_mpp, set_thresholds
from erlens.core.store.slides import SlideRecord
from erlens.core.workspace import Workspace
from erlens.models.card import ModelCard
from erlens.pages.widgets.presenting import presenting
from erlens.pages.widgets.questions import ask_questions
from erlens.pages.widgets.text import explained, guarded

_TISSUE_THRESHOLDS = {0.25: "Faintest", 0.5: "Faint", 1.0: "Usual", 2.0: "Strong", 4.0: "Strongest"}


def ask_for_scale(workspace: Workspace, record: SlideRecord) -> None:
    with st.form("scale", border=False):
        mpp = st.number_input(
            "Microns per pixel",
            FINEST_MPP,
            COARSEST_MPP,
            record.mpp,
            0.01,
            "%.4f",
            placeholder="About 0.25 at 40x, 0.5 at 20x",
            help="Your scanner's viewer shows it among the image's properties.",
        )
        if st.form_submit_button("Use this scale", type="primary") and mpp:
            with explained():
                set_mpp(workspace, record.id, mpp)
                st.rerun()


def show_supplied_scale(workspace: Workspace, record: SlideRecord) -> None:
    """Every area and score depends on it, so it stands beside them."""
    if text := scale_text(record):
        st.caption(f":orange[:material/straighten:] {text}")
        label = "Use the file's scale" if record.file_mpp else "Forget this scale"
        reset = guarded(set_mpp, workspace, record.id, None)
        st.button(label, type="tertiary", icon=":material/undo:", on_click=reset)


def offer_rival_scales(workspace: Workspace, record: SlideRecord, slide: Slide) -> None:
    if slide.rival_scales:
        with st.container(horizontal=True, gap="xxsmall"):
            for mpp in slide.rival_scales:
                st.button(f"Use {mpp:.4g}", on_click=guarded(set_mpp, workspace, record.id, mpp))
        st.caption(
            "If unsure, try one and measure a red cell with the Ruler: it should be about 7 "
            "microns. Adjust changes the scale."
        )


def offer_all_tissue(workspace: Workspace, record: SlideRecord, analysis: Analysis) -> None:
    if analysis.maps.fields:
        st.session_state["all_tissue"] = record.all_tissue
        st.toggle(
            "Map outside the tumour too",
            key="all_tissue",
            on_change=guarded(set_all_tissue, workspace, record.id, not record.all_tissue),
            help="Foundation encoders are slow, so they read only the tumour. No score changes. "
            "Untick Tumour only to see the rest.",
        )


def show_settings(
    workspace: Workspace, record: SlideRecord, slide: Slide, tumour: ModelCard
) -> None:
    def store(name: str, usual: float | None = None) -> None:
        value = st.session_state[name]
        with explained():
            set_thresholds(workspace, record.id, **{name: None if value == usual else value})

    # From the record on every run, as another tab may have changed it.
    st.session_state["tumour_threshold"] = record.tumour_threshold or tumour.threshold
    st.session_state["tissue_threshold"] = record.tissue_threshold
    st.slider(
        "Tumour threshold",
        0.05,
        0.95,
        step=0.05,
        key="tumour_threshold",
        on_change=store,
        args=("tumour_threshold", tumour.threshold),
        help=f"The probability from which tissue is tumour. It was tested at {tumour.threshold:g}.",
    )
    st.select_slider(
        "Stain that counts as tissue",
        _TISSUE_THRESHOLDS,
        format_func=_TISSUE_THRESHOLDS.__getitem__,
        key="tissue_threshold",
        on_change=store,
        args=("tissue_threshold",),
        help="Towards Faint keeps pale tissue and fat. Check it on the Tissue layer.",
    )
    with st.expander("Scale", type="compact"):
        source = "supplied" if record.supplied_mpp else "from the file"
        st.caption(f"{slide.width:,} by {slide.height:,} pixels; scale {source}.")
        ask_for_scale(workspace, record)
    if not presenting():
        _import_regions(workspace, record, slide)


def _import_regions(workspace: Workspace, record: SlideRecord, slide: Slide) -> None:
    with st.expander("Regions from QuPath", type="compact"), explained():
        file = st.file_uploader("GeoJSON", ["geojson", "json"], key=f"regions {record.id}")
        if not file:
            return
        answers = st.session_state.setdefault(f"classes {file.file_id}", {})
        found = annotations_for(slide, file.name, file.getvalue(), answers)
        ask_questions(found.questions, answers, file.file_id)
        st.caption("An excluded class is kept out of the score. An ignored one changes nothing.")
        if st.button("Add the regions", type="primary", disabled=bool(unanswered(found.questions))):
            # The file may have been added before, with other answers.
            earlier = [r for r in record.regions if r.points in found.outlines]
            edit_regions(workspace, record.id, found.regions, set(earlier) - set(found.regions))
            st.rerun()

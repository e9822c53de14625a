"""One slide: the viewer, with what was found beside it."""

from pathlib import Path

import streamlit as st

from core import jobs
from core.analysis.active_models import ModelSet, active_models
from core.analysis.analyse import analyse_in_background, analysis_path, job_key
from core.analysis.records import SlideRecord, open_slide
from core.analysis.slide_scores import set_mpp
from core.analysis.stored import load_analysis
from core.slides.slide import Slide
from core.slides.units import COARSEST_MPP, FINEST_MPP
from core.workspace import Workspace
from pages.widgets import job_panel
from pages.widgets.findings import show_exports, show_findings, show_risk
from pages.widgets.open_slide import current_record
from pages.widgets.text import explained, literal, synthetic_badge
from pages.widgets.viewer.component import show_viewer


def ask_for_scale(record: SlideRecord, slide: Slide) -> None:
    with st.form("scale", border=False):
        mpp = st.number_input(
            "Microns per pixel",
            FINEST_MPP,
            COARSEST_MPP,
            slide.mpp,
            0.01,
            "%.4f",
            placeholder="About 0.25 at 40x, 0.5 at 20x",
            help="Your scanner's viewer shows it among the image's properties.",
        )
        if st.form_submit_button("Use this scale", type="primary") and mpp:
            set_mpp(workspace, record.id, mpp)
            st.rerun()


def show_progress(record: SlideRecord, models: ModelSet, path: Path) -> None:
    key = job_key(path)
    job = jobs.find(workspace, key)
    if job is None or job.state == "done":
        analyse_in_background(workspace, record, models)
    job = job_panel.follow(workspace, key)
    if job and job.active:
        st.caption("Analysing. You can look around meanwhile.")
    elif job and job.state == "done":
        st.rerun()
    else:
        st.button("Analyse", type="primary", on_click=jobs.forget, args=(workspace, key))


workspace = Workspace()
record = current_record(workspace)
if record is None:
    st.title("No slide is open")
    st.page_link("pages/cases.py", label="Choose a slide", icon=":material/folder_open:")
    st.stop()

slide = open_slide(record)
models = active_models(workspace, record.synthetic)
path = analysis_path(workspace, record, models) if slide.mpp else None
finished = path if path and path.exists() else None
with st.container(horizontal=True, wrap=False):
    with st.container(width="stretch"):
        show_viewer(workspace, record, slide, finished)
    with st.container(width=310, gap="xsmall"), explained():
        st.markdown(f"**{literal(record.name)}**")
        if record.synthetic:
            synthetic_badge()
        if path is None:
            st.info("This file does not state a believable scale. Give it to start the analysis.")
            ask_for_scale(record, slide)
        else:
            if finished:
                show_findings(record, load_analysis(finished))
                show_risk(workspace, record)
            else:
                show_progress(record, models, path)
            st.page_link(
                "pages/risk.py",
                label="**Risk from age and stage**",
                icon=":material/arrow_forward:",
                icon_position="right",
            )
            with st.container(horizontal=True, gap="xsmall"):
                source = "supplied" if record.supplied_mpp else "from the file"
                with st.popover("Scale"):
                    st.caption(f"{slide.width:,} by {slide.height:,} pixels; scale {source}.")
                    ask_for_scale(record, slide)
                if finished:
                    with st.popover("Export"):
                        show_exports(record, load_analysis(finished))

"""One slide: the viewer, with what was found beside it."""

from pathlib import Path

import streamlit as st

from erlens.core import jobs
from erlens.core.analysis.heterogeneity import heterogeneity
from erlens.core.cases.case import case_of
from erlens.core.cases.worklist import start_case
from erlens.core.reports.case_summary import CaseSummary
from erlens.core.store.analyses import stored_analysis
from erlens.core.store.background import job_key
from erlens.core.store.slides import open_slide
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.pages.case_views.batch import follow_batch
from erlens.pages.case_views.removing import offer_removal
from erlens.pages.case_views.summary import show_brief_risk
from erlens.pages.slide_views.adjusting import (
    ask_for_scale,
    offer_all_tissue,
    offer_rival_scales,
    show_settings,
    show_supplied_scale,
)
from erlens.pages.slide_views.exports import show_exports
from erlens.pages.slide_views.findings import show_findings
from erlens.pages.slide_views.provisional import follow_analysis
from erlens.pages.widgets.device import show_unused_gpu
from erlens.pages.widgets.open_slide import address_of, required_record
from erlens.pages.widgets.presenting import discreet, presenting, shown
from erlens.pages.widgets.text import explained, guarded, literal, synthetic_badge
from erlens.pages.widgets.viewer.component import show_viewer

workspace = Workspace()
record = required_record(workspace)
try:
    slide, case = open_slide(record), case_of(workspace, record)
except UserError as error:
    st.warning(literal(discreet(error)))
    offer_removal(workspace, record)
    st.stop()
entries = start_case(workspace, case.slides, first=record)
entry = entries[case.slides.index(record)]
analysis = stored_analysis(workspace, record, entry.models)
if entry.result and not analysis:
    # Its maps were damaged, and are to be made again.
    st.rerun()
spreads = heterogeneity(analysis, record, rejected=record.rejected) if analysis else {}
galleries = {title: fields for s in spreads.values() for title, fields in s.galleries.items()}
with st.container(horizontal=True, wrap=False):
    with st.container(width="stretch"):
        show_viewer(record, slide, entry, galleries, case.slides)
    with st.container(width=310, gap="xsmall", key="beside"), explained():
        with st.container(horizontal=True, gap="xxsmall", vertical_alignment="center"):
            st.markdown(f"**{literal(shown('Slide', Path(record.path)))}**", width="content")
            if record.synthetic:
                synthetic_badge()
        with st.container(horizontal=True, gap="xxsmall", wrap=False):
            if st.button("Case and report", type="primary"):
                st.switch_page("pages/case.py", query_params=address_of(record))
            if slide.mpp:
                with st.popover("Adjust"), st.container(width=330, gap="xsmall"):
                    show_settings(workspace, record, slide, entry.models["tumour"].card)
            if analysis and entry.result and entry.result.complete:
                with st.popover("Export"):
                    show_exports(record, analysis, entry.result)
        show_supplied_scale(workspace, record)
        if slide.sections:
            st.caption(f"The file's {len(slide.sections)} sections are shown and scored together.")
        if slide.mpp is None:
            st.info(f"This file {slide.why_no_scale}. Give the scale to start the analysis.")
            offer_rival_scales(workspace, record, slide)
            ask_for_scale(workspace, record)
        elif analysis and entry.result and entry.result.complete:
            show_findings(workspace, record, case, entry.result, analysis.about, spreads)
            follow_batch(workspace, entries)
        elif (job := follow_analysis(workspace, record, entry)) and job.state == "done":
            st.rerun()
        elif job and job.active:
            st.caption(
                "Only the added tissue is read. The scores follow."
                if analysis
                else "The maps fill in as they are computed. You can look around meanwhile."
            )
        else:
            st.button("Analyse", on_click=guarded(jobs.forget, workspace, job_key(record.path)))
        if analysis:
            offer_all_tissue(workspace, record, analysis)
        show_brief_risk(CaseSummary(workspace, case, presenting()))
        st.page_link(
            "pages/risk.py",
            label="**The patient's risk**",
            icon=":material/arrow_forward:",
            icon_position="right",
            query_params=address_of(record),
        )
        if analysis and entry.result and entry.result.tiles:
            device, _, precision = (entry.result.device or "").rpartition(", ")
            st.caption(
                f"{entry.result.tiles:,} tiles in {analysis.about.seconds:.1f} s on "
                f"{literal(device)}. Research use only.",
                help=f"The network computed with {precision} numbers.",
            )
        show_unused_gpu(workspace)
        # Not under Adjust, whose panel would stay open on top of the question.
        offer_removal(workspace, record)

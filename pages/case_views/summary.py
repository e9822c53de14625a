"""A case's answers: its findings, its risk and its saved fields."""

import streamlit as st

from erlens.core.cases.pooling import Pooled
from erlens.core.reports import findings
from erlens.core.reports.case_summary import CaseSummary
from erlens.core.reports.risk_figures import icon_array_svg
from erlens.pages.case_views.cards import show_picture
from erlens.pages.widgets.model_card import show_model_heading
from erlens.pages.widgets.open_slide import address_of
from erlens.pages.widgets.text import literal, show_notes
from erlens.pages.widgets.viewer.routes import picture_url


def show_answers(summary: CaseSummary) -> None:
    found, risk = st.columns(2, gap="xsmall", border=True)
    with found.container(gap="xxsmall"):
        st.markdown(f"**{literal(summary.tumour_sentence)}**")
        result = summary.lead.entry.result
        rows = findings.measurement_rows(result) if result and len(summary.slides) == 1 else []
        for title, value in (*rows, *summary.rulers):
            st.markdown(f"{literal(title)}: **{literal(value)}**")
        for score, call in summary.calls:
            _show_score(score, call)
        for caution in summary.cautions:
            st.caption(f":orange[:material/warning:] {literal(caution)}")
    with risk.container(gap="xxsmall", key="case-risk"):
        _show_risk(summary)


def _show_score(pooled: Pooled, call: str) -> None:
    show_model_heading(pooled.layer)
    st.metric(literal(pooled.layer.title), literal(call), label_visibility="collapsed")
    (st.warning if pooled.discordant else st.caption)(literal(findings.agreement_text(pooled)))


def _show_risk(summary: CaseSummary) -> None:
    if (risk := summary.risk) is None:
        st.markdown("**Risk**")
        st.write(literal(summary.why_no_risk))
        return
    with st.container(horizontal=True, wrap=False, vertical_alignment="bottom"):
        st.metric(
            f"**{risk.title}**",
            risk.value,
            risk.interval,
            delta_color="off",
            delta_arrow="off",
            width="content",
        )
        st.image(icon_array_svg(risk.affected, risk.others), width=150)
    st.write(f"{risk.sentence} {risk.later}")
    st.caption(literal(risk.source))
    show_notes(risk.notes)
    if not summary.case.details.is_refined:
        st.caption("Size, positive nodes and grade together refine this estimate.")
    st.page_link(
        "pages/risk.py",
        label="Curve and other outcomes",
        icon=":material/arrow_forward:",
        icon_position="right",
        query_params=address_of(summary.case.slides[0]),
    )


def show_saved_fields(summary: CaseSummary) -> None:
    if not summary.fields:
        st.caption(
            "Open a slide and press **Save field** to choose what the report and the board show."
        )
        return
    grid = st.grid(4, gap="xsmall", min_column_width=160)
    for caption, slide, field in summary.fields:
        with grid.container(gap="xxsmall"):
            show_picture(picture_url(summary, slide.record, field.id), "135px")
            st.caption(literal(caption))


def show_brief_risk(summary: CaseSummary) -> None:
    """Not while a slide is on its way, as the figure would change unseen."""
    states = {slide.entry.state for slide in summary.slides}
    if not states & {"queued", "running", "incomplete"} and (risk := summary.risk):
        marked = " Synthetic." * summary.case.synthetic
        text = f"{risk.title}: **{risk.value}**, {risk.interval}.{marked}"
        st.markdown(text, help=literal(risk.source))
        show_notes(risk.notes)

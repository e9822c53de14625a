"""A case's answers: its pooled scores and its risk."""

from collections.abc import Sequence
from contextlib import suppress

import streamlit as st

from erlens.core.cases.case import Case
from erlens.core.cases.pooling import Pooled, case_risk, pooled_scores
from erlens.core.cases.worklist import Entry
from erlens.core.reports import findings
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.pages.widgets.model_card import show_model_heading
from erlens.pages.widgets.open_slide import address_of
from erlens.pages.widgets.text import literal, show_notes


def show_answers(workspace: Workspace, case: Case, entries: Sequence[Entry]) -> None:
    pooled = pooled_scores(entries)
    count = max(len(pooled), 1) + 1
    grid = st.grid(min(count, 3), gap="xsmall")
    *boxes, last = (grid.container(border=True, height="stretch") for _ in range(count))
    for box, score in zip(boxes, pooled.values(), strict=False):
        with box.container(gap="xxsmall"):
            _show_score(score)
    if not pooled:
        boxes[0].write("No slide has a score yet. Open one to see why, or to draw its tumour.")
    with last.container(gap="xxsmall"):
        try:
            risk = case_risk(workspace, case, pooled)
        except UserError as error:
            st.markdown("**Risk**")
            st.write(literal(error))
            return
        title, value, interval, source = findings.risk_texts(risk)
        st.metric(f"**{title}**", value, interval, delta_color="off", delta_arrow="off")
        st.caption(literal(source))
        show_notes(risk.notes)
        st.page_link(
            "pages/risk.py",
            label="Curve and other outcomes",
            icon=":material/arrow_forward:",
            icon_position="right",
            query_params=address_of(case.slides[0]),
        )


def _show_score(pooled: Pooled) -> None:
    card = pooled.model.card
    show_model_heading(pooled.layer)
    if call := findings.call_text(card, pooled.value):
        st.metric(literal(pooled.layer.title), literal(call), label_visibility="collapsed")
        (st.warning if pooled.discordant else st.caption)(literal(findings.agreement_text(pooled)))
    else:
        st.write(findings.NO_PATIENT_SCORE)
        st.caption(literal(card.summary))
    if pooled.learnt:
        st.warning(findings.LEARNT)


def show_brief_risk(workspace: Workspace, case: Case, entries: Sequence[Entry]) -> None:
    """Not while a slide is on its way, as the figure would change unseen."""
    with suppress(UserError):
        if not any(entry.state in ("queued", "running", "incomplete") for entry in entries):
            risk = case_risk(workspace, case, pooled_scores(entries))
            title, value, interval, source = findings.risk_texts(risk)
            marked = " Synthetic." * risk.synthetic
            st.markdown(f"{title}: **{value}**, {interval}.{marked}", help=literal(source))
            show_notes(risk.notes)

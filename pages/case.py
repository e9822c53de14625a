"""One patient: the answers, the slides, the details and the report."""

from functools import partial
from pathlib import Path

import streamlit as st

from erlens.core.cases.case import case_of
from erlens.core.cases.worklist import start_case
from erlens.core.store.slides import load_record
from erlens.core.workspace import Workspace
from erlens.pages.case_views.batch import follow_batch
from erlens.pages.case_views.cards import show_cards
from erlens.pages.case_views.summary import show_answers
from erlens.pages.widgets.details_form import show_details_form
from erlens.pages.widgets.open_slide import required_record
from erlens.pages.widgets.presenting import hidden, presenting, shown
from erlens.pages.widgets.text import literal, synthetic_badge


def report(anonymous: bool) -> bytes:
    from erlens.core.reports.case_report import case_report

    # Read again: another tab may have changed the case since this page was drawn.
    return case_report(workspace, case_of(workspace, load_record(workspace, record.id)), anonymous)


workspace = Workspace()
record = required_record(workspace)
case = case_of(workspace, record)
entries = start_case(workspace, case.slides, first=record)
with st.container(horizontal=True, vertical_alignment="center"):
    title = shown("Patient", case.patient) if case.patient else shown("Slide", Path(record.path))
    st.title(literal(title), width="content", anchor=False)
    if case.synthetic:
        synthetic_badge()
    st.space("stretch")
    st.download_button(
        "One-page report",
        partial(report, presenting()),
        "case-report.pdf",
        "application/pdf",
        on_click="ignore",
        type="primary",
        icon=":material/picture_as_pdf:",
    )
answers, details = st.columns([10, 3])
with answers:
    follow_batch(workspace, entries)
    show_answers(workspace, case, entries)
    show_cards(workspace, entries)
    if not case.patient:
        st.caption("To add this patient's other slides, use **Group** on the Cases page.")
with details.container(border=True):
    show_details_form(case, record, with_notes=not presenting())
    hidden("Notes are")

"""One patient: the slides' maps, the answers, the record and the report."""

from functools import partial
from pathlib import Path

import streamlit as st

from erlens.core.cases.boards import add_to_board, all_boards
from erlens.core.cases.case import case_of
from erlens.core.cases.worklist import start_case
from erlens.core.reports.case_summary import CaseSummary
from erlens.core.store.slides import is_missing, load_record
from erlens.core.workspace import Workspace
from erlens.pages.case_views.batch import follow_batch
from erlens.pages.case_views.cards import show_cards
from erlens.pages.case_views.from_cohorts import offer_cohort_details
from erlens.pages.case_views.summary import show_answers, show_saved_fields
from erlens.pages.widgets.details_form import show_details_form
from erlens.pages.widgets.open_slide import required_record
from erlens.pages.widgets.presenting import hidden, presenting, shown
from erlens.pages.widgets.text import guarded, literal, synthetic_badge
from erlens.pages.widgets.viewer.routes import picture_url


def report(anonymous: bool) -> bytes:
    from erlens.core.reports.case_report import case_report

    # Read again: another tab may have changed the case since this page was drawn.
    return case_report(workspace, case_of(workspace, load_record(workspace, record.id)), anonymous)


def offer_board() -> None:
    board, icon = next(iter(all_boards(workspace)), None), ":material/groups:"
    if board and board.holds(case):
        st.page_link(
            "pages/board.py", label="On the board", icon=icon, query_params={"board": board.id}
        )
    else:
        add = guarded(add_to_board, workspace, board.id if board else None, case)
        named = literal(board.title) if board and not presenting() else None
        st.button("Add to the board", help=named, on_click=add, icon=icon)


workspace = Workspace()
record = required_record(workspace)
case = case_of(workspace, record)
entries = start_case(workspace, case.slides, first=record)
summary = CaseSummary(workspace, case, presenting())
with st.container(horizontal=True, vertical_alignment="center"):
    st.title(
        literal(summary.title or shown("Slide", Path(record.path))), width="content", anchor=False
    )
    if case.synthetic:
        synthetic_badge()
    st.space("stretch")
    offer_board()
    st.download_button(
        "One-page report",
        partial(report, presenting()),
        "case-report.pdf",
        "application/pdf",
        on_click="ignore",
        type="primary",
        icon=":material/picture_as_pdf:",
    )
with st.container(horizontal=True, wrap=False):
    with st.container(width="stretch", gap="xsmall"):
        maps = {
            e.path: picture_url(summary, e.record)
            for e in entries
            if e.record and e.result and not is_missing(e.record)
        }
        show_cards(workspace, entries, maps=maps)
        follow_batch(workspace, entries)
        offer_cohort_details(workspace, case)
        show_answers(summary)
        show_saved_fields(summary)
        if not case.patient:
            st.caption("To add this patient's other slides, use **Group** on the Cases page.")
    with st.container(border=True, width=390):
        show_details_form(case, record, with_private=not presenting())
        hidden("Notes are")

"""A board's cases in their order, to add to and rearrange."""

from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from erlens.core.cases.boards import Board, add_to_board, place_on_board
from erlens.core.cases.case import case_of, present_records
from erlens.core.reports.case_summary import CaseSummary
from erlens.core.store.slides import SlideRecord
from erlens.core.workspace import Workspace
from erlens.pages.widgets.open_slide import address_of
from erlens.pages.widgets.presenting import shown
from erlens.pages.widgets.text import explained, guarded, literal


def show_agenda(workspace: Workspace, board: Board | None, listed: Sequence[CaseSummary]) -> None:
    _offer_cases(workspace, board, {summary.case.key for summary in listed})
    for at, summary in enumerate(listed) if board else ():
        assert board
        case, first = summary.case, summary.case.slides[0]
        row = {"horizontal": True, "wrap": False, "vertical_alignment": "center", "gap": "xxsmall"}
        with st.container(key=f"agenda-{first.id}", **row):  # type: ignore[arg-type]
            label = literal(f"{at + 1}. {summary.name}")
            st.page_link(
                "pages/case.py", label=label, query_params=address_of(first), width="stretch"
            )
            for icon, hint, place in (
                ("arrow_upward", "Earlier", at - 1),
                ("arrow_downward", "Later", at + 1),
                ("close", "Take off the board", None),
            ):
                st.button(
                    "",
                    f"{hint} {first.id}",
                    hint,
                    guarded(place_on_board, workspace, board.id, case, place),
                    type="tertiary",
                    icon=f":material/{icon}:",
                    disabled=place in (-1, len(listed)),
                )


def _offer_cases(workspace: Workspace, board: Board | None, listed: set[str]) -> None:
    known = present_records(workspace)
    by_case = {record.case_key: record for record in known if record.case_key not in listed}
    offered = {record.id: record for record in by_case.values()}
    titles = {key: _title(record) for key, record in offered.items()}

    def add() -> None:
        if record := offered.get(st.session_state["case to add"]):
            with explained():
                add_to_board(workspace, board.id if board else None, case_of(workspace, record))
        st.session_state["case to add"] = None

    st.selectbox(
        "Add a case",
        sorted(titles, key=lambda key: titles[key].casefold()),
        None,
        titles.__getitem__,
        key="case to add",
        on_change=add,
        placeholder="Add a case",
        label_visibility="collapsed",
    )


def _title(record: SlideRecord) -> str:
    patient = record.patient_name
    return shown("Patient", patient) if patient else shown("Slide", Path(record.path))

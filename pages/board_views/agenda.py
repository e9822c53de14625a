"""A board's cases in their order, to add to and rearrange."""

from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from erlens.core.cases.boards import Board, add_to_board, place_on_board
from erlens.core.cases.case import case_of, is_present
from erlens.core.reports.case_summary import CaseSummary
from erlens.core.reports.stand_ins import stand_in
from erlens.core.store.slides import SlideRecord, all_records
from erlens.core.workspace import Workspace
from erlens.pages.widgets.open_slide import address_of
from erlens.pages.widgets.presenting import presenting
from erlens.pages.widgets.text import explained, guarded, literal


def show_agenda(workspace: Workspace, board: Board | None, listed: Sequence[CaseSummary]) -> None:
    _offer_cases(workspace, board, {summary.case.key for summary in listed})
    if board is None:
        return
    for at, summary in enumerate(listed):
        case, first = summary.case, summary.case.slides[0]
        row = {"horizontal": True, "wrap": False, "vertical_alignment": "center", "gap": "xxsmall"}
        with st.container(key=f"agenda-{first.id}", **row):  # type: ignore[arg-type]
            label = literal(f"{at + 1}. {summary.name}")
            st.page_link(
                "pages/case.py", label=label, query_params=address_of(first), width="stretch"
            )
            for icon, name, place in (
                ("arrow_upward", "earlier", at - 1),
                ("arrow_downward", "later", at + 1),
                ("close", "off", None),
            ):
                st.button(
                    "",
                    f"{name} {first.id}",
                    on_click=guarded(place_on_board, workspace, board.id, case, place),
                    type="tertiary",
                    icon=f":material/{icon}:",
                    disabled=place in (-1, len(listed)),
                )


def _offer_cases(workspace: Workspace, board: Board | None, listed: set[str]) -> None:
    by_case: dict[str, SlideRecord] = {}
    for record in all_records(workspace):
        if (key := record.case_key) not in listed and key not in by_case and is_present(record):
            by_case[key] = record
    offered, anonymous = {record.id: record for record in by_case.values()}, presenting()
    titles = {key: _title(workspace, record, anonymous) for key, record in offered.items()}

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


def _title(workspace: Workspace, record: SlideRecord, anonymous: bool) -> str:
    if not anonymous:
        return record.patient_name or record.name
    if record.patient_name:
        return stand_in(workspace, "Patient", record.patient_name)
    return stand_in(workspace, "Slide", Path(record.path))

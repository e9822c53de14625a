"""A meeting's cases: their order, the view to present, and one PDF."""

from functools import partial

import streamlit as st

from erlens.core.cases.boards import (
    USUAL_TITLE,
    Board,
    all_boards,
    board_cases,
    delete_board,
    new_board,
)
from erlens.core.reports.case_summary import CaseSummary
from erlens.core.workspace import Workspace
from erlens.pages.board_views.agenda import show_agenda
from erlens.pages.board_views.meeting import show_meeting
from erlens.pages.widgets.notices import offering_undo
from erlens.pages.widgets.presenting import presenting
from erlens.pages.widgets.text import explained, literal


def report(board: Board, anonymous: bool) -> bytes:
    from erlens.core.reports.case_report import board_report

    title = USUAL_TITLE if anonymous else board.title
    return board_report(workspace, title, board_cases(workspace, board), anonymous)


def start() -> None:
    with explained():
        st.query_params["board"] = new_board(workspace, st.session_state["board title"]).id


def delete(board: Board) -> None:
    with explained(), offering_undo(workspace):
        delete_board(workspace, board)


def pick_board() -> Board | None:
    """Kept in the address, as another board becomes the first whenever it is changed."""
    boards = {board.id: board for board in all_boards(workspace)}
    if not boards:
        return None
    if (chosen := st.query_params.get("board")) not in boards:
        chosen = st.query_params["board"] = next(iter(boards))
    if len(boards) > 1 and not presenting():
        key = f"board {chosen}"
        st.session_state[key] = chosen
        st.selectbox(
            "Meeting",
            sorted(boards, key=lambda each: boards[each].title.casefold()),
            format_func=lambda each: boards[each].title,
            key=key,
            on_change=lambda: st.query_params.update(board=st.session_state[key]),
            label_visibility="collapsed",
            width=240,
        )
    return boards[chosen]


workspace, anonymous = Workspace(), presenting()
with st.container(horizontal=True, vertical_alignment="center"):
    heading = st.container(width="stretch")
    board = pick_board()
    heading.title(literal(board.title) if board and not anonymous else USUAL_TITLE, anchor=False)
    cases = board_cases(workspace, board) if board else []
    with st.popover("New meeting"), st.form("new board", True, border=False):
        st.text_input("Its name", max_chars=80, placeholder="Tuesday 12 March", key="board title")
        st.form_submit_button("Start it", on_click=start, type="primary")
    if board:
        st.button("Delete", f"delete {board.id}", on_click=delete, args=(board,), type="tertiary")
    if board and cases:
        st.download_button(
            "PDF of all cases",
            partial(report, board, anonymous),
            "tumour-board.pdf",
            "application/pdf",
            on_click="ignore",
            type="primary",
            icon=":material/picture_as_pdf:",
        )
summaries = [CaseSummary(workspace, case, anonymous) for case in cases]
with st.container(horizontal=True, wrap=False):
    with st.container(width=260, gap="xxsmall"):
        show_agenda(workspace, board, summaries)
    with st.container(width="stretch"):
        if board and summaries:
            show_meeting(board.id, summaries)
        else:
            st.info(
                "No case is on the list. Add one here, or with **Add to the board** on its own "
                "page. The fields that you save in the viewer are what the meeting sees."
            )
            st.page_link("pages/cases.py", label="Open slides", icon=":material/folder_open:")

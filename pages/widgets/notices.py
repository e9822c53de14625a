"""Above every page: the change that was just made, with Undo, and files that were set aside."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from erlens.core.damage import dismiss, files_set_aside
from erlens.core.history import Change
from erlens.core.undo import undo
from erlens.core.workspace import Workspace
from erlens.pages.widgets.presenting import presenting
from erlens.pages.widgets.text import explained, literal

_CHANGE, _PAGE = "last change", "page of the last change"


@contextmanager
def offering_undo(workspace: Workspace) -> Iterator[None]:
    """For a change whose subject leaves the screen."""
    with workspace.lock():
        before = workspace.history.changes(most=1)
        yield
        if (latest := workspace.history.changes(most=1)) != before:
            st.session_state.update({_CHANGE: latest[0], _PAGE: None})


@contextmanager
def notices(page: str) -> Iterator[None]:
    """Around a page, which may be what finds the damage."""
    # Always there, so that a notice does not move the page's parts and make them start anew.
    place, workspace = st.container(key="notices", gap="xsmall"), Workspace()
    with place:
        _show_last_change(workspace, page)
    yield
    with place:
        _show_damage(workspace)


def _show_last_change(workspace: Workspace, page: str) -> None:
    """On the page that follows it, until another is opened."""
    if (change := st.session_state.get(_CHANGE)) is None:
        return
    st.session_state[_PAGE] = st.session_state[_PAGE] or page
    if st.session_state[_PAGE] != page or workspace.history.changes(most=1) != [change]:
        del st.session_state[_CHANGE]
        return
    with st.container(horizontal=True, vertical_alignment="center", key="last-change"):
        text = change.title if presenting() else f"{change.title}: {change.subject}"
        st.markdown(f":material/check: {literal(text)}", width="content")
        st.button(
            "Undo", type="tertiary", icon=":material/undo:", on_click=take_back, args=(change,)
        )


def take_back(change: Change) -> None:
    workspace = Workspace()
    with explained(), workspace.lock():
        # The second click of two finds it done.
        if not any(later.undoes == change.number for later in workspace.history.changes()):
            undo(workspace, change.number)


def _show_damage(workspace: Workspace) -> None:
    if files := [file for file in files_set_aside(workspace.root) if not file.seen]:
        with st.container(horizontal=True, vertical_alignment="center"):
            notes = "" if presenting() else "".join(f"  \n{literal(f.note)}" for f in files[:5])
            st.warning(f"**Damaged files were set aside: {len(files):,}.** See History.{notes}")
            st.button("Dismiss", key="damage", on_click=dismiss, args=(files,))

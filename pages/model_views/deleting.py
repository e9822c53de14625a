"""Asks before a model is deleted, and says what goes with it."""

from collections.abc import Callable

import streamlit as st

from erlens.core.model_library.deletion import Deletion, RiskDeletion
from erlens.core.workspace import Workspace
from erlens.pages.widgets.text import explained, literal

Plan = Callable[[Workspace, str], Deletion | RiskDeletion]
_ASKED, _DELETED = "model to delete", "deleted model"


def show_button(workspace: Workspace, plan: Plan, name: str, key: str) -> None:
    def ask() -> None:
        with explained():
            st.session_state[_ASKED] = plan(workspace, name)

    st.button("Delete", key=key, type="tertiary", on_click=ask)


def show_question(workspace: Workspace) -> None:
    if name := st.session_state.pop(_DELETED, None):
        st.toast(literal(f"Deleted {name}."), icon=":material/delete:")
    if _ASKED in st.session_state:
        _confirm(workspace, st.session_state.pop(_ASKED))


@st.dialog("Delete this model?", on_dismiss="rerun")
def _confirm(workspace: Workspace, deletion: Deletion | RiskDeletion) -> None:
    st.markdown(f"**{literal(deletion.name)}** goes to the bin, on the History page.")
    st.markdown("\n".join(f"- {literal(line)}" for line in deletion.consequences))
    with st.container(horizontal=True):
        agreed = st.button(literal(f"Delete {deletion.name}"), key="delete", type="primary")
        if st.button("Keep it"):
            st.rerun()
    if agreed:
        with explained(), st.spinner("Deleting"):
            deletion.carry_out(workspace)
            st.session_state[_DELETED] = deletion.name
            st.rerun()

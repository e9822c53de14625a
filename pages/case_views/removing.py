"""Asks before a slide is removed, and says what goes with it."""

from pathlib import Path

import streamlit as st

from erlens.core.cases.case import case_of
from erlens.core.cases.removal import copies_of, remove_copy, remove_slide
from erlens.core.store.slides import SlideRecord
from erlens.core.workspace import Workspace
from erlens.pages.widgets.notices import offering_undo
from erlens.pages.widgets.open_slide import show_slide
from erlens.pages.widgets.presenting import shown
from erlens.pages.widgets.text import explained, literal


def offer_removal(workspace: Workspace, record: SlideRecord) -> None:
    icon, key = ":material/delete:", f"remove-{record.id}"
    if st.button("Remove from ERLens", key, type="tertiary", icon=icon):
        _confirm(workspace, record)


@st.dialog("Remove this slide?", on_dismiss="rerun")
def _confirm(workspace: Workspace, record: SlideRecord) -> None:
    name, copies = literal(shown("Slide", Path(record.path))), copies_of(record)
    others = [slide for slide in case_of(workspace, record).slides if slide.id != record.id]
    details = "" if others else ", with the case's details and notes"
    if copies:
        same = ", ".join(literal(shown("Slide", copy)) for copy in copies)
        st.warning(f"**{name}** is the same slide as **{same}**. They share all of your work.")
    st.markdown(
        f"Removing **{name}** moves its maps, regions, saved fields and any upload to the "
        f"bin{details}. Your own file is not touched."
    )
    with st.container(horizontal=True):
        copy = bool(copies) and st.button("Remove only this copy", type="primary")
        whole = st.button("Remove the slide", type="secondary" if copies else "primary")
        if st.button("Keep it"):
            st.rerun()
    with explained():
        if copy:
            remove_copy(workspace, record.id, Path(record.path))
            st.rerun()
        if whole:
            with offering_undo(workspace):
                remove_slide(workspace, record.id)
            if st.query_params.get("slide") != record.id:
                st.rerun()
            if others:
                show_slide(others[0], "case")
            st.switch_page("pages/cases.py")

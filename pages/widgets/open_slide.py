"""The slide that the user has open, which the Slide, Case and Risk pages share."""

from pathlib import Path

import streamlit as st

from erlens.core.access import may_read
from erlens.core.store.slides import SlideRecord, add_slide, find_record
from erlens.core.workspace import Workspace
from erlens.pages.widgets.presenting import shown
from erlens.pages.widgets.text import explained, literal


def address_of(record: SlideRecord) -> dict[str, str]:
    return {"slide": record.id}


def show_slide(record: SlideRecord, page: str = "slide") -> None:
    st.switch_page(f"pages/{page}.py", query_params=address_of(record))


def offer_slide(path: Path, on_disk: bool, key: str) -> None:
    """A button with its name. A feature file, or a slide that is elsewhere, cannot be opened."""
    there = on_disk and may_read(path) and path.exists()
    name, icon = literal(shown("Slide", path)), ":material/open_in_new:" if there else None
    if st.button(name, f"open {key}", type="tertiary", icon=icon, disabled=not there):
        with explained():
            show_slide(add_slide(Workspace(), path))


def current_record(workspace: Workspace) -> SlideRecord | None:
    """Kept in the address as well as the session, so that a refresh finds it again."""
    record = find_record(
        workspace, st.query_params.get("slide") or st.session_state.get("slide", "")
    )
    if record is None or not may_read(Path(record.path)):
        return None
    st.session_state["slide"] = record.id
    if "slide" not in st.query_params:
        st.query_params["slide"] = record.id
    return record


def required_record(workspace: Workspace) -> SlideRecord:
    if (record := current_record(workspace)) is None:
        st.title("No slide is open")
        st.page_link("pages/cases.py", label="Choose a slide", icon=":material/folder_open:")
        st.stop()
    return record

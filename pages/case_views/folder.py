"""Where slides come from: a folder, an upload, the practice case or a download."""

from pathlib import Path

import streamlit as st

from erlens.core.access import may_read, served_folders
from erlens.core.cases.practice import practice_case
from erlens.core.slides.formats import SINGLE_FILE_SUFFIXES, subfolders
from erlens.core.store.slides import add_upload, choose_folder
from erlens.core.workspace import Workspace
from erlens.pages.widgets.fetch_panel import show_fetch
from erlens.pages.widgets.open_slide import show_slide
from erlens.pages.widgets.text import explained

EXAMPLE_SLIDES = 3


def current_folder(workspace: Workspace) -> Path | None:
    """Each tab keeps its own, and starts from the last one chosen."""
    folder = st.session_state.setdefault("folder", workspace.settings().slide_folder)
    return Path(folder) if folder and may_read(Path(folder)) else None


def show_folder_controls(workspace: Workspace) -> None:
    """Lays its controls into the current row."""

    def go_to(typed: object) -> None:
        if str(typed or "").strip():
            with explained():
                st.session_state["folder"] = choose_folder(workspace, str(typed))

    folder, served = current_folder(workspace), served_folders()
    typed = f"typed {folder}"
    st.session_state[typed] = str(folder or "")
    st.text_input(
        "Folder",
        key=typed,
        on_change=lambda: go_to(st.session_state[typed]),
        placeholder="Type or paste a folder",
        label_visibility="collapsed",
    )
    here = folder or Path.home()
    inside = subfolders(here) if may_read(here) else []
    places = dict.fromkeys([here.parent] * may_read(here.parent) + inside + (served or []))
    browse = f"inside {here}"
    st.session_state[browse] = None
    st.selectbox(
        "Browse",
        [place for place in places if place != folder],
        None,
        lambda place: "\N{UPWARDS ARROW} Up one folder" if place == here.parent else place.name,
        key=browse,
        on_change=lambda: go_to(st.session_state[browse]),
        placeholder="Browse",
        label_visibility="collapsed",
        width=190,
    )
    with st.popover("Upload", icon=":material/upload:"):
        upload = st.file_uploader("A small slide or a picture", list(SINGLE_FILE_SUFFIXES))
    if upload:
        with explained():
            show_slide(add_upload(workspace, upload.name, upload.getvalue()))


def offer_real_example(workspace: Workspace, primary: bool) -> None:
    label = "Get a real example"
    if show_fetch(
        workspace, "example", label, primary=primary, expression=False, slides=EXAMPLE_SLIDES
    ):
        del st.session_state["folder"]
        st.rerun()


def offer_practice(workspace: Workspace) -> None:
    if st.button("Open the practice slide"):
        with st.spinner("Drawing the slides"):
            record = practice_case(workspace)
        show_slide(record)

"""The first screen: a folder's worklist, or how to get one."""

from pathlib import Path

import streamlit as st

from erlens.core import jobs
from erlens.core.cases.worklist import recent_entries
from erlens.core.store.background import LOADING, load_models_job
from erlens.core.workspace import Workspace
from erlens.pages.case_views.cards import show_cards, show_picture
from erlens.pages.case_views.folder import (
    current_folder,
    offer_practice,
    offer_real_example,
    show_folder_controls,
)
from erlens.pages.case_views.worklist import show_worklist
from erlens.pages.widgets.build_panel import show_build_offer
from erlens.pages.widgets.device import show_unused_gpu
from erlens.pages.widgets.presenting import hidden, presenting
from erlens.pages.widgets.text import explained

RECENT = 6


def show_welcome() -> None:
    st.title("Open a slide")
    st.caption("Tumour, Mes/Epi and ER-activity maps of breast H&E. Research use only.")
    own, examples = st.columns([3, 2])
    with own.container(border=True):
        st.subheader("Your slides", anchor=False)
        if not hidden("Folders are"):
            with st.container(horizontal=True):
                show_folder_controls(workspace)
        st.markdown(
            "1. **Choose a folder.** SVS, NDPI, MRXS, DICOM, TIFF and other scanners' files are "
            "read where they are. Nothing is copied or changed.\n"
            "2. **Check the outline.** Draw any tumour that was missed, exclude DCIS or folds, "
            "and save the fields that you want to show.\n"
            "3. **Take it to the tumour board,** on screen or on one page, with the patient's risk."
        )
    with own:
        show_build_offer(workspace)
    with examples.container(border=True):
        st.subheader("No slide at hand?", anchor=False)
        st.write("Three real breast cancers from the public TCGA collection, with their records.")
        offer_real_example(workspace, primary=True)
    with examples.container(border=True, gap="xsmall"):
        st.write(
            ":orange-badge[Synthetic] With no network, practise on a generated slide. Its scores "
            "are made up, and show only how the pages work."
        )
        show_picture("/practice.jpg", "20vh")
        offer_practice(workspace)


workspace = Workspace()
show_unused_gpu(workspace)
if "models loading" not in st.session_state:
    st.session_state["models loading"] = True
    # On a full disk the slides can still be looked at.
    with explained():
        jobs.submit(workspace, LOADING, load_models_job)
listed: set[Path] = set()
if folder := current_folder(workspace):
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title("Cases", width="content", anchor=False)
        if not presenting():
            show_folder_controls(workspace)
    with explained():
        listed = {entry.path for entry in show_worklist(workspace, folder)}
else:
    show_welcome()
if recent := [entry for entry in recent_entries(workspace, RECENT) if entry.path not in listed]:
    st.subheader("Recent, from elsewhere" if folder else "Recent", anchor=False)
    show_cards(workspace, recent, recent, "recent-")
if folder:
    with st.container(horizontal=True):
        with st.container(width="content"):
            offer_real_example(workspace, primary=False)
        offer_practice(workspace)
    show_build_offer(workspace)

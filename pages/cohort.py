"""A cohort's survival."""

import streamlit as st

from erlens.core import jobs
from erlens.core.workspace import Workspace
from erlens.pages.cohort_views import (
    characteristics,
    cox,
    cutpoint,
    deleting,
    importing,
    molecular,
    patients,
    scatter,
    survival,
)
from erlens.pages.widgets.cohort_picker import pick_cohort
from erlens.pages.widgets.presenting import presenting
from erlens.pages.widgets.tabs import show_tabs

workspace = Workspace()
if (fetching := jobs.find(workspace, "tcga")) and fetching.active:
    # So that a refresh finds the download again.
    st.session_state.setdefault("importing", True)
if st.session_state.get("importing") and not presenting():
    importing.show(workspace)
    st.stop()

with st.container(horizontal=True, vertical_alignment="bottom"):
    selection = pick_cohort(workspace)
    st.space("stretch")
    st.button(
        "Import a cohort",
        icon=":material/upload:",
        disabled=presenting(),
        on_click=st.session_state.update,
        args=({"importing": True},),
    )
deleting.show_loss(workspace)
views = {
    "Survival": survival.show,
    "Best cut-point": cutpoint.show,
    "Cox model": cox.show,
    "Characteristics": characteristics.show,
    "Scatter": scatter.show,
    "Molecular": molecular.show,
    "Patients": patients.show,
}
show_tabs("cohort tab", views, selection)

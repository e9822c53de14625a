"""A cohort's survival."""

from functools import partial

import streamlit as st

from erlens.core.workspace import Workspace
from erlens.pages.cohort_views import (
    address,
    characteristics,
    cox,
    cutpoint,
    deleting,
    importing,
    molecular,
    patients,
    public_cohorts,
    scatter,
    survival,
)
from erlens.pages.cohort_views.options import pick_options
from erlens.pages.cohort_views.saved import offer_saved
from erlens.pages.widgets.cohort_picker import pick_cohort
from erlens.pages.widgets.presenting import presenting
from erlens.pages.widgets.tabs import show_tabs

workspace = Workspace()
address.restore()
if public_cohorts.is_fetching(workspace):
    # So that a refresh finds the download again.
    st.session_state.setdefault("importing", True)
if st.session_state.get("importing") and not presenting():
    importing.show(workspace)
    st.stop()

controls = st.container(horizontal=True, vertical_alignment="bottom")
badges = st.container(horizontal=True, gap="xsmall")
with controls:
    selection = pick_cohort(workspace, widen=partial(pick_options, workspace), badges=badges)
    st.space("stretch")
    saved = st.popover("Saved", icon=":material/bookmark:", key="saved", on_change="rerun")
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
# The tabs forget their state on another page.
if st.session_state.get(address.TAB) not in views:
    st.session_state[address.TAB] = st.session_state.get("last cohort tab", next(iter(views)))
st.session_state["last cohort tab"] = st.session_state[address.TAB]
show_tabs(address.TAB, views, selection)
if saved.open:
    with saved:
        offer_saved(selection)
address.show(selection)

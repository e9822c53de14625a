"""Deleting a cohort, and saying where one has gone."""

import streamlit as st

from erlens.core.cohorts.cohort import cohort_revision, delete_cohort
from erlens.core.undo import in_bin
from erlens.core.workspace import Workspace
from erlens.pages.widgets.cohort_picker import Selection, lost_cohort
from erlens.pages.widgets.text import guarded, literal


def offer_deletion(selection: Selection) -> None:
    """The question and its button belong to the cohort as it is shown, and go when that does."""
    name, key = selection.cohort.about.name, selection.key(f"delete {selection.revision}")
    with st.popover("Delete this cohort", icon=":material/delete:", key=key):
        st.write(
            f"Delete **{literal(name)}**? It goes to the bin, on the History page. The files "
            "that it came from are not touched."
        )
        st.button(
            "Delete",
            key=f"confirm {key}",
            type="primary",
            on_click=guarded(delete_cohort, selection.workspace, name, selection.revision),
        )


def show_loss(workspace: Workspace) -> None:
    """Says why the page shows another cohort than the one that was chosen."""
    name = lost_cohort()
    if name and not cohort_revision(workspace, name):
        binned = any(change.subject == name for change in in_bin(workspace.history.changes()))
        fate = "went to the bin" if binned else "is no longer in the workspace"
        st.info(
            f"**{literal(name)}** {fate}. The History page can bring it back.",
            icon=":material/delete:",
        )

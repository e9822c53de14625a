"""Naming an analysis, and opening one again."""

import streamlit as st

from erlens.core.cohorts.saved_analyses import delete_analysis, save_analysis, saved_analyses
from erlens.pages.cohort_views import address
from erlens.pages.widgets.cohort_picker import Selection
from erlens.pages.widgets.presenting import hidden
from erlens.pages.widgets.text import explained, guarded, literal


def offer_saved(selection: Selection) -> None:
    workspace = selection.workspace
    if hidden("Saved analyses are"):
        return
    with st.form("save analysis", border=False), explained():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.text_input("Save this analysis as", width=280)
            clicked = st.form_submit_button("Save", type="primary")
        if clicked:
            save_analysis(workspace, name, address.current(selection))
    for analysis in (saved := saved_analyses(workspace)):
        with st.container(horizontal=True, horizontal_alignment="distribute"):
            st.button(
                literal(analysis.name),
                key=f"open analysis {analysis.name}",
                type="tertiary",
                on_click=address.apply,
                args=(analysis.choices,),
            )
            st.button(
                "Delete",
                key=f"delete analysis {analysis.name}",
                type="tertiary",
                icon=":material/delete:",
                on_click=guarded(delete_analysis, workspace, analysis.name),
            )
    if not saved:
        st.caption("None is saved yet. The page's address also holds the analysis, to share.")

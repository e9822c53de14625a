"""The cohort's rows, and what its import left out."""

import streamlit as st

from erlens.core.cohorts.library import cohort_matches
from erlens.pages.cohort_views.deleting import offer_deletion
from erlens.pages.cohort_views.importing import show_remarks
from erlens.pages.widgets.cohort_picker import Selection
from erlens.pages.widgets.downloads import csv_button
from erlens.pages.widgets.matches import offer_matches
from erlens.pages.widgets.presenting import hidden
from erlens.pages.widgets.text import literal

MAX_ROWS_SHOWN = 3000


def show(selection: Selection) -> None:
    if hidden("The list of patients is"):
        return
    cohort, rows = selection.cohort, selection.sample().rows
    if selection.revision:
        offer_matches(cohort_matches(selection.workspace, cohort), "slides")
    shown = f" The first {MAX_ROWS_SHOWN:,} are shown." * (len(rows) > MAX_ROWS_SHOWN)
    st.caption(literal(f"{len(rows):,} patients from {cohort.about.source}.{shown}"))
    st.dataframe(
        rows.head(MAX_ROWS_SHOWN),
        hide_index=True,
        placeholder="",
        column_config=cohort.about.titles,
    )
    csv_button("All rows as CSV", rows, "patients")
    show_remarks(cohort)
    if selection.revision:
        offer_deletion(selection)

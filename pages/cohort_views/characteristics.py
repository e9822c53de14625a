"""The table of characteristics by group."""

import streamlit as st

from erlens.core.cohorts.characteristics import characteristics
from erlens.core.cohorts.selection import groups_of
from erlens.core.reports.survival_tables import characteristics_table
from erlens.pages.cohort_views.grouping import pick_grouping
from erlens.pages.widgets.cohort_picker import Selection
from erlens.pages.widgets.downloads import show_left_out, show_table
from erlens.pages.widgets.remembered import choose_many


def show(selection: Selection) -> None:
    cohort = selection.cohort
    with st.container(horizontal=True):
        column, split = pick_grouping(selection)
        columns = choose_many(
            "Describe",
            cohort.variables,
            cohort.title,
            selection.key("describe"),
            cohort.variables[:5],
        )
    columns = [described for described in columns if described != column]
    if not (column and columns):
        st.info("Choose a column to group by, and others to describe.")
        return
    sample = selection.sample().having(column)
    groups = groups_of(sample.rows[column], split)
    show_table(
        characteristics_table(characteristics(sample, groups, columns), groups), "characteristics"
    )
    st.caption("The p-values are not adjusted for the number of rows.")
    show_left_out(sample, "characteristics")

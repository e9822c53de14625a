"""The search for a marker's best cut-point."""

import streamlit as st

from erlens.core.cohorts.selection import Split
from erlens.core.reports.survival_figures import cutpoint_figure, kaplan_meier_figure
from erlens.core.reports.survival_tables import profile_table
from erlens.core.reports.wording import p_phrase
from erlens.core.survival.comparison import compare_by
from erlens.core.survival.cutpoint import search_column
from erlens.pages.widgets.cohort_picker import Selection
from erlens.pages.widgets.downloads import csv_button, show_figure, show_left_out
from erlens.pages.widgets.remembered import choose_one
from erlens.pages.widgets.text import literal


def show(selection: Selection) -> None:
    cohort, endpoint, sample = selection.cohort, selection.required_endpoint(), selection.sample()
    column = choose_one("Marker", cohort.numbers, cohort.title, selection.key("marker"), width=300)
    if column is None:
        st.info("This cohort has no numeric column to split.")
        return
    bar = st.empty()

    def progress(fraction: float, message: str) -> None:
        bar.progress(fraction, message)

    search, follow_up = search_column(sample, endpoint, column, selection.limit, progress=progress)
    bar.empty()
    corrected = f"Corrected {p_phrase(search.corrected_p)}"
    st.subheader(literal(f"{corrected}, for the best cut at {search.cut:.4g}"), anchor=False)
    st.caption(
        f"{len(search.cuts)} cuts between quantiles 0.1 and 0.9 were tried, and "
        "the same search was "
        f"run on {len(search.shuffled_best):,} shuffles. Taken alone the best cut would have "
        f"{p_phrase(search.uncorrected_p)}, which overstates the evidence, as does the gap "
        "between the curves."
    )
    comparison = compare_by(sample, endpoint, column, Split("value", search.cut), selection.limit)
    left, right = st.columns(2, gap="medium")
    with left:
        show_figure(cutpoint_figure(search, cohort.title(column)), "cut-points")
        csv_button("Every cut as CSV", profile_table(search), "cut-points")
    with right:
        show_figure(kaplan_meier_figure(comparison, corrected), "best-cut")
    show_left_out(follow_up.sample, "cut-point")

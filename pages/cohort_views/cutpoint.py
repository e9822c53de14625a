"""The search for a marker's best cut-point."""

import streamlit as st

from erlens.core.reports.survival_reports import CutpointReport
from erlens.core.reports.wording import p_phrase
from erlens.core.survival.requests import CutpointRequest
from erlens.pages.cohort_views.reporting import Presenter
from erlens.pages.widgets.cohort_picker import Selection
from erlens.pages.widgets.downloads import csv_button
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

    request = CutpointRequest(endpoint=endpoint, by=column, limit=selection.limit)
    report = CutpointReport(selection.workspace, sample, request, progress)
    bar.empty()
    best, presenter = report.best, Presenter(selection, report)
    st.subheader(literal(f"{report.verdict}, for the best cut at {best.cut:.4g}"), anchor=False)
    st.caption(
        f"{len(report.search.cuts)} cuts between quantiles 0.1 and 0.9 were tried, and the same "
        f"search was run on {best.permutations:,} shuffles. Taken alone the best cut would have "
        f"{p_phrase(best.uncorrected_p)}, which overstates the evidence, as does the gap "
        "between the curves."
    )
    left, right = st.columns(2, gap="medium")
    with left:
        presenter.figure("cut-points")
        csv_button("Every cut as CSV", presenter.tables["cut-points"], "cut-points")
    with right:
        presenter.figure("best-cut")
    presenter.finish()

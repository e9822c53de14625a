"""Kaplan-Meier curves."""

from functools import partial

import streamlit as st

from erlens.core.cohorts.selection import Sample
from erlens.core.reports.survival_reports import KmReport
from erlens.core.survival.paper_views import RISK_VIEW, available_views, view_models
from erlens.core.survival.requests import KmRequest, PaperRequest
from erlens.pages.cohort_views import address
from erlens.pages.cohort_views.grouping import pick_grouping
from erlens.pages.cohort_views.reporting import Presenter, on_each_cohort
from erlens.pages.widgets.cohort_picker import Selection
from erlens.pages.widgets.remembered import choose_one, choose_pill
from erlens.pages.widgets.text import explained, literal, show_notes


@st.fragment
def show(selection: Selection) -> None:
    """A fragment, so that a new grouping redraws only this tab."""
    with explained():
        on_each_cohort(selection, _ask(selection), partial(_show_curves, selection))
    address.show(selection)


def _ask(selection: Selection) -> KmRequest | PaperRequest:
    endpoint, limit = selection.required_endpoint(), selection.limit
    models = view_models(selection.workspace)
    views, view_key = (
        available_views(selection.cohort, next(iter(models.values()))),
        selection.key("view"),
    )
    model = None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        column, split = pick_grouping(selection, disabled=st.session_state.get(view_key) in views)
        label = "Or one of the ER paper's comparisons"
        view = choose_pill(label, list(views), literal, view_key) if views else None
        if view == RISK_VIEW:
            model = choose_one("Risk model", list(models), str, selection.key("model"), width=200)
    if view:
        return PaperRequest(endpoint=endpoint, limit=limit, name=view, model=model)
    return KmRequest(
        endpoint=endpoint, limit=limit, by=column, split=split.text() if split else None
    )


def _show_curves(
    selection: Selection, sample: Sample, request: KmRequest | PaperRequest, suffix: str
) -> None:
    report = KmReport(selection.workspace, sample, request)
    summary, presenter = report.comparison.summary, Presenter(selection, report, suffix)
    presenter.figure("kaplan-meier")
    show_notes(summary.notes)
    presenter.table("groups")
    if "pairs" in presenter.tables:
        with st.expander("Each pair of groups", type="compact"):
            presenter.table("pairs")
    st.caption(
        literal(
            f"{summary.n:,} patients, {summary.events:,} events. Bands and brackets "
            f"are 95% intervals. Source: {sample.cohort.about.source}."
        )
    )
    presenter.finish()

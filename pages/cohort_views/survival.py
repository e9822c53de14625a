"""Kaplan-Meier curves."""

import streamlit as st

from erlens.core.reports.survival_figures import kaplan_meier_figure
from erlens.core.reports.survival_tables import groups_table, pairwise_table
from erlens.core.survival.comparison import compare_by
from erlens.core.survival.paper_views import RISK_VIEW, available_views
from erlens.core.survival.risk_library import risk_models
from erlens.pages.cohort_views.grouping import pick_grouping
from erlens.pages.widgets.cohort_picker import Selection
from erlens.pages.widgets.downloads import show_figure, show_left_out, show_table
from erlens.pages.widgets.remembered import choose_one, choose_pill
from erlens.pages.widgets.text import explained, literal, show_notes


@st.fragment
def show(selection: Selection) -> None:
    """A fragment, so that a new grouping redraws only this tab."""
    with explained():
        _show(selection)


def _show(selection: Selection) -> None:
    endpoint, sample = selection.required_endpoint(), selection.sample()
    models = {n: m for n, m in risk_models(selection.workspace).items() if not m.is_refined}
    model = models.get(st.session_state.get("view model", ""), next(iter(models.values())))
    views = available_views(selection.cohort, model)
    view_key = selection.key("view")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        column, split = pick_grouping(selection, disabled=st.session_state.get(view_key) in views)
        label = "Or one of the ER paper's comparisons"
        view = choose_pill(label, list(views), literal, view_key) if views else None
        if view == RISK_VIEW:
            choose_one("Risk model", list(models), str, "view model", width=200)
    if view:
        comparison = views[view](sample, endpoint, selection.limit)
    else:
        comparison = compare_by(sample, endpoint, column, split, selection.limit)
    summary = comparison.summary
    show_figure(kaplan_meier_figure(comparison), "kaplan-meier")
    show_notes(summary.notes)
    show_table(groups_table(summary), "groups")
    if len(summary.pairwise) > 1:
        with st.expander("Each pair of groups", type="compact"):
            show_table(pairwise_table(summary), "pairs")
    show_left_out(comparison.sample, "survival")
    st.caption(
        literal(
            f"{summary.n:,} patients, {summary.events:,} events. Bands and brackets "
            "are 95% intervals. "
            f"Source: {selection.cohort.about.source}."
        )
    )

"""A multivariable Cox model."""

import streamlit as st

from erlens.core.reports.survival_figures import forest_figure
from erlens.core.reports.survival_tables import terms_table
from erlens.core.reports.wording import p_phrase, with_limits
from erlens.core.survival.kaplan_meier import Estimate
from erlens.core.survival.regression import regress
from erlens.pages.widgets.cohort_picker import Selection
from erlens.pages.widgets.downloads import show_figure, show_left_out, show_table
from erlens.pages.widgets.remembered import choose_many
from erlens.pages.widgets.text import show_notes


def show(selection: Selection) -> None:
    cohort = selection.cohort
    columns = choose_many(
        "Variables", cohort.variables, cohort.title, selection.key("cox"), ("age", "stage")
    )
    result, sample = regress(
        selection.sample(), selection.required_endpoint(), columns, selection.limit
    )
    show_figure(forest_figure(result), "forest")
    index = with_limits(Estimate(result.concordance, *result.concordance_interval))
    with st.container(horizontal=True):
        st.metric("Patients", f"{result.n:,}")
        st.metric("Events", f"{result.events:,}")
        st.metric("C-index", index, help="On the patients that it was fitted on. 0.5 is chance.")
        st.metric(
            "Proportional hazards",
            p_phrase(result.proportional_hazards_p),
            help="A small p means that some effect changes with time.",
        )
    show_notes(result.notes)
    show_table(terms_table(result), "cox")
    show_left_out(sample, "cox")

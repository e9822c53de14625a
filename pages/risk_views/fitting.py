"""Fit and save a risk model."""

import streamlit as st

from erlens.core.survival.risk_fitting import fit_risk_model
from erlens.core.survival.risk_library import add_risk_model
from erlens.core.workspace import Workspace
from erlens.pages.widgets.cohort_picker import pick_cohort
from erlens.pages.widgets.model_card import show_risk_card
from erlens.pages.widgets.text import literal


def show(workspace: Workspace) -> None:
    st.write("A Cox model on age and stage, and on ER activity if the cohort has it.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        selection = pick_cohort(workspace, with_limit=False)
    cohort = selection.cohort
    if not {"age", "stage"} <= set(cohort.variables):
        st.info("This cohort lacks age or stage. Import one that has both, on the Cohort page.")
        return
    with (
        st.form(selection.key("fit"), border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        numbers = [column for column in cohort.numbers if column not in ("age", "stage")]
        activity = st.selectbox(
            "ER activity", numbers, None, cohort.title, placeholder="None", width=300
        )
        name = st.text_input("Save as", placeholder="our-hospital-pfs", width=240)
        submitted = st.form_submit_button("Fit and save", type="primary")
    if submitted:
        model = fit_risk_model(selection.sample(), selection.required_endpoint(), name, activity)
        add_risk_model(workspace, model)
        st.success(literal(f"Saved '{model.name}'. It is now offered on the Patient tab."))
        show_risk_card(model)

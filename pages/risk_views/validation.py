"""Test a frozen risk model on another cohort."""

import streamlit as st

from erlens.core.reports.risk_figures import calibration_figure
from erlens.core.reports.survival_figures import kaplan_meier_figure
from erlens.core.reports.wording import calibration_sentence, validation_sentence
from erlens.core.survival.risk_library import risk_models
from erlens.core.survival.risk_validation import RISK_GROUPS_MEANING, validate_for_card
from erlens.core.workspace import Workspace
from erlens.pages.widgets.cohort_picker import pick_cohort
from erlens.pages.widgets.downloads import show_figure, show_left_out
from erlens.pages.widgets.text import literal, show_notes


def show(workspace: Workspace) -> None:
    models = risk_models(workspace)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox(
            "Risk model", models, key="validated model", persist_state="session", width=270
        )
        selection = pick_cohort(workspace, with_endpoint=False, with_limit=False)
    if lacking := {"age", "stage"} & set(models[name].inputs) - set(selection.cohort.variables):
        st.info(
            f"This cohort lacks {' and '.join(sorted(lacking))}. Choose another cohort or model."
        )
        return
    result, by_group = validate_for_card(workspace, models[name], selection.sample())
    st.subheader(literal(validation_sentence(result)), anchor=False)
    st.caption(
        f"{calibration_sentence(result)} The C-index is how often the patient with the higher risk "
        "has the event first; 0.5 is chance. A test on real patients goes on the model's card."
    )
    left, right = st.columns(2, gap="medium")
    with left:
        if result.calibration:
            show_figure(calibration_figure(result), "calibration")
        else:
            st.info("Too few patients were followed for a year to check calibration.")
    with right:
        show_figure(kaplan_meier_figure(by_group), "risk-groups")
        show_notes([RISK_GROUPS_MEANING, *by_group.summary.notes])
    show_left_out(by_group.sample, "validation")

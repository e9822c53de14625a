"""Training in one click."""

import streamlit as st

from erlens.core import jobs
from erlens.core.training.presets import PRACTICE_PLAN, preset_job
from erlens.core.training.runs import find_run, job_key
from erlens.core.training.tcga_build import build_name
from erlens.core.workspace import Workspace
from erlens.pages.train_views import build_results
from erlens.pages.train_views.results import show_outcomes
from erlens.pages.widgets import job_panel
from erlens.pages.widgets.build_panel import show_build
from erlens.pages.widgets.text import guarded

_PRACTICE = "practice"


def show(workspace: Workspace) -> None:
    if (built := find_run(workspace, build_name(workspace))) and built.outcomes:
        build_results.show(workspace, built)
        # The first screen points here until now.
        jobs.forget(workspace, job_key(built.request.name))
    else:
        with st.container(border=True, gap="xsmall"):
            st.subheader("TCGA-BRCA", anchor=False)
            st.write("Gives an ER-activity model, a Mes/Epi model and a risk model.")
            show_build(workspace, with_choice=True)
    with st.container(border=True, gap="xsmall"):
        st.subheader("Practice cohort", anchor=False)
        st.write(PRACTICE_PLAN)
        run, key = find_run(workspace, _PRACTICE), job_key(_PRACTICE)
        if not (run and run.outcomes):
            job, names = jobs.find(workspace, key), {"preset": _PRACTICE, "name": _PRACTICE}
            st.button(
                "Train on the practice cohort",
                disabled=bool(job and job.active),
                on_click=guarded(jobs.submit, workspace, key, preset_job, "long", **names),
            )
            job_panel.show(workspace, job)
    if run:
        show_outcomes(workspace, run)

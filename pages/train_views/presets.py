"""Training in one click."""

from typing import cast

import streamlit as st

from erlens.core import jobs
from erlens.core.training.presets import preset_job
from erlens.core.training.runs import find_run, job_key
from erlens.core.workspace import Workspace
from erlens.pages.train_views.results import show_outcomes
from erlens.pages.widgets import job_panel


def show(workspace: Workspace) -> None:
    st.write(
        "Each gives an ER-activity model, a Mes/Epi model and a risk model. You may close "
        "the browser meanwhile."
    )
    real, practice = st.columns(2)
    with real.container(border=True, height="stretch"):
        st.subheader("TCGA-BRCA", anchor=False)
        size = st.segmented_control(
            "Size", ["quick", "full"], default="quick", required=True, format_func=str.capitalize
        )
        preset = cast(Preset, f"tcga-{size}")
        _offer(workspace, preset, "Train on TCGA-BRCA")
    with practice.container(border=True, height="stretch"):
        st.subheader("Practice cohort", anchor=False)
        _offer(workspace, "practice", "Train on the practice cohort")
    for name in (preset, "practice"):
        if run := find_run(workspace, name):
            show_outcomes(workspace, run)


def _offer(workspace: Workspace, preset: Preset, label: str) -> None:
    st.write(SIZES[preset])
    job, run = job_panel.follow(workspace, job_key(preset)), find_run(workspace, preset)
    if run and run.outcomes:
        st.success("Finished. The results are below.")
    elif not (job and job.active) and st.button(label, type="primary"):
        jobs.submit(workspace, job_key(preset), preset_job, "long", preset=preset, name=preset)
        st.rerun()

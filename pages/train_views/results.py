"""Runs under way, and what finished ones measured."""

import pandas as pd
import streamlit as st

from erlens.core import jobs
from erlens.core.reports import training_figures as figures
from erlens.core.training import runs
from erlens.core.training.presets import preset_job
from erlens.core.training.train import train_job
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.pages.train_views.evaluation import show_evaluation
from erlens.pages.widgets import job_panel
from erlens.pages.widgets.build_panel import show_interim
from erlens.pages.widgets.choices import steady_selectbox
from erlens.pages.widgets.downloads import show_table
from erlens.pages.widgets.model_card import evidence_text
from erlens.pages.widgets.text import guarded, literal, synthetic_badge


def start(workspace: Workspace, request: runs.Request) -> None:
    """A second click, or one in a tab that is out of date, finds nothing left to do."""
    key = runs.job_key(request.name)
    with workspace.lock():
        run, job = runs.find_run(workspace, request.name), jobs.find(workspace, key)
        if run and run.request == request and (run.outcomes or job and job.active):
            return
        with runs.while_idle(workspace, request.name):
            runs.begin(workspace, request)
        if request.preset:
            jobs.submit(
                workspace, key, preset_job, "long", preset=request.preset, name=request.name
            )
        else:
            jobs.submit(workspace, key, train_job, "long", request=request.model_dump())


def _resume(workspace: Workspace, name: str) -> None:
    with workspace.lock():
        if (run := runs.find_run(workspace, name)) is None:
            raise UserError(f"The run '{name}' has been deleted.")
        start(workspace, run.request)


def _delete(workspace: Workspace, name: str) -> None:
    with workspace.lock():
        # The second click of two finds it gone.
        if name in runs.run_names(workspace):
            runs.delete_run(workspace, name)


def show(workspace: Workspace) -> None:
    known = {run.request.name: run for run in runs.all_runs(workspace)}
    if not known:
        st.info("Nothing has been trained yet. Begin with Quick start.")
        return
    rows = [
        (
            o.model + " (synthetic)" * o.synthetic,
            run.request.recipe,
            o.target,
            runs.current_level(workspace, o),
            o.n_patients,
            o.auc,
            o.pearson_r,
        )
        for run in known.values()
        for o in run.outcomes
    ]
    if len(rows) > 1:
        show_table(
            pd.DataFrame(
                rows,
                columns=["Model", "Recipe", "Target", "Evidence", "Patients tested", "AUC", "r"],
            ).fillna(""),
            "runs",
        )
    row = st.container(horizontal=True, vertical_alignment="bottom")
    with row:
        name = steady_selectbox("Run", list(known), "run", width=300)
    run = known[name]
    job = None if run.outcomes else job_panel.follow(workspace, runs.job_key(name))
    if job and job.active:
        _live_losses(workspace, name)
        show_interim(workspace, name)
        return
    with row:
        if not run.outcomes:
            resume = guarded(_resume, workspace, name)
            st.button("Resume", key=f"resume {name}", type="primary", on_click=resume)
        _offer_deletion(workspace, name)
    show_outcomes(workspace, run)


def _offer_deletion(workspace: Workspace, name: str) -> None:
    """Keyed by the run, so that a second click cannot fall on the run that takes its place."""
    with st.popover("Delete this run", icon=":material/delete:", key=f"deleting {name}"):
        st.write(
            f"Delete the run **{literal(name)}**, with its figures and held-out scores? "
            "Its models stay. It goes to the bin, on the History page."
        )
        delete = guarded(_delete, workspace, name)
        st.button(f"Delete {literal(name)}", key=f"delete {name}", type="primary", on_click=delete)


@st.fragment(run_every=3)
def _live_losses(workspace: Workspace, name: str) -> None:
    if losses := runs.losses(workspace, name):
        st.plotly_chart(figures.loss_figure(losses), key="losses")


def show_outcomes(workspace: Workspace, run: runs.Run) -> None:
    for outcome in run.outcomes:
        card, level = runs.current_card(workspace, outcome), runs.current_level(workspace, outcome)
        st.subheader(literal(f"{outcome.model}: {level}"), anchor=False)
        if outcome.synthetic:
            synthetic_badge()
        standing = evidence_text(card) if card else "The model is no longer in the library."
        st.caption(literal(f"{standing} The figures below are this run's, by {outcome.split}."))
        show_evaluation(outcome, runs.tested(workspace, run.request.name, outcome), outcome.model)
    if run.skipped:
        with st.expander(f"{len(run.skipped):,} files were skipped"):
            show_table(
                pd.DataFrame(run.skipped.items(), columns=["File", "Reason"]),
                f"skipped-{run.request.name}",
            )
    if run.outcomes:
        st.page_link(
            "pages/model_library.py",
            label="Choose the active models",
            icon=":material/arrow_forward:",
        )

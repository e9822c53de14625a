"""Fetching a public cohort. Nothing leaves this computer until a button here is pressed."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import streamlit as st

from erlens.core import jobs
from erlens.core.sources import tcga
from erlens.core.workspace import Workspace
from erlens.pages.widgets import job_panel
from erlens.pages.widgets.text import literal


def show_fetch(
    workspace: Workspace,
    key: str,
    label: str,
    ask: Callable[[], dict[str, Any]] = dict,
    primary: bool = False,
    source: ModuleType = tcga,
    **choices: Any,
) -> dict[str, Any] | None:
    """Shows the size first, then the progress. Returns the result once, when it has arrived.

    `ask` draws the widgets of further choices. They share a form with the buttons, as only a form
    sends what has been typed together with the click. `source` has a Plan and the two jobs.
    """
    job = job_panel.follow(workspace, key)
    if job and job.active:
        return None
    if job and job.state == "done":
        jobs.forget(workspace, key)
        return job.result
    with st.form(f"fetch {key}", border=False):
        choices |= ask()
        held = f"plan {key} {choices}"
        plan = _plan(workspace, held)
        if plan and plan.state == "done":
            st.write(literal(source.Plan(**plan.result).summary()))
            if st.form_submit_button("Start", key=f"start {key}", type="primary"):
                jobs.submit(workspace, key, source.fetch_job, "long", planned=plan.result)
                del st.session_state[held]
                st.rerun()
            return None
        # Start lands here if the choices were changed, and their size has yet to be seen.
        started = st.session_state.get(f"start {key}")
        if (
            st.form_submit_button(
                label,
                key=f"size {key}",
                icon=":material/cloud_download:",
                type="primary" if primary else "secondary",
            )
            or started
        ):
            jobs.submit(workspace, held, source.plan_job, "queries", **choices)
            st.rerun()
    job_panel.show(workspace, plan)
    return None


def _plan(workspace: Workspace, key: str) -> jobs.Job | None:
    """An answer goes stale, so it lasts only as long as the tab that asked for it."""
    job = jobs.find(workspace, key)
    if job and not job.active:
        st.session_state[key] = job
        jobs.forget(workspace, key)
    return job or st.session_state.get(key)

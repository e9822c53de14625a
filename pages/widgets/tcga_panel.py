"""Fetching TCGA-BRCA. Nothing leaves this computer until a button here is pressed."""

from typing import Any

import streamlit as st

from erlens.core import jobs
from erlens.core.sources.tcga import Plan, fetch_job, plan_job
from erlens.core.workspace import Workspace
from erlens.pages.widgets import job_panel
from erlens.pages.widgets.text import guarded, literal


def show_fetch(workspace: Workspace, key: str, label: str, **choices: Any) -> dict[str, Any] | None:
    """Shows the size first, then the progress. Returns the result once, when it has arrived."""
    job = job_panel.follow(workspace, key)
    if job and job.active:
        return None
    if job and job.state == "done":
        jobs.forget(workspace, key)
        return job.result
    held = f"plan {key} {choices}"
    if planned := _plan(workspace, held, label, choices):
        st.write(literal(Plan(**planned).summary()))
        if st.button("Start", key=f"start {key}", type="primary"):
            jobs.submit(workspace, key, fetch_job, "long", planned=planned)
            del st.session_state[held]
            st.rerun()
    return None


def _plan(workspace: Workspace, key: str, label: str, choices: dict[str, Any]) -> Any:
    """An answer goes stale, so it lasts only as long as the tab that asked for it."""
    job = jobs.find(workspace, key)
    if job and not job.active:
        st.session_state[key] = job
        jobs.forget(workspace, key)
    asking, answer = bool(job and job.active), st.session_state.get(key)
    if answer and answer.state == "done":
        return answer.result
    st.button(
        label,
        icon=":material/cloud_download:",
        disabled=asking,
        on_click=guarded(jobs.submit, workspace, key, plan_job, "queries", **choices),
    )
    job_panel.show(workspace, job if asking else answer)
    return None

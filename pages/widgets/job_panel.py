"""Progress of a background job."""

import streamlit as st

from erlens.core import jobs
from erlens.core.reports.wording import time_left
from erlens.core.workspace import Workspace
from erlens.pages.widgets.presenting import discreet
from erlens.pages.widgets.text import literal


def _watch(workspace: Workspace, key: str) -> None:
    """Redraws the whole page when the job ends."""
    job = jobs.find(workspace, key)
    if job is None or not job.active:
        st.rerun()
    message = {"queued": "Waiting to start", "cancelling": "Stopping"}.get(job.state, job.message)
    st.progress(job.fraction, literal(message))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Cancel", key=f"cancel {key}", on_click=jobs.cancel, args=(workspace, key))
        if (left := job.seconds_left) is not None:
            st.caption(time_left(left))


def follow(workspace: Workspace, key: str) -> jobs.Job | None:
    show(workspace, job := jobs.find(workspace, key))
    return job


def show(workspace: Workspace, job: jobs.Job | None, every: float = 0.4) -> None:
    """Its progress, looked up `every` so many seconds, or how it went wrong."""
    if job and job.active:
        st.fragment(_watch, run_every=every)(workspace, job.key)
    elif job and job.state == "failed":
        st.warning(literal(discreet(job.message)))
    elif job and job.state == "cancelled":
        st.info("Cancelled.")

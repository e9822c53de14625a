"""Progress of a background job."""

from collections.abc import Callable

import streamlit as st

from erlens.core import jobs
from erlens.core.reports.wording import time_left
from erlens.core.workspace import Workspace
from erlens.pages.widgets.presenting import discreet
from erlens.pages.widgets.text import literal

Interim = Callable[[], None] | None


def _watch(workspace: Workspace, key: str, interim: Interim) -> None:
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
    if interim:
        interim()


def follow(workspace: Workspace, key: str, interim: Interim = None) -> jobs.Job | None:
    show(workspace, job := jobs.find(workspace, key), interim=interim)
    return job


def show(
    workspace: Workspace, job: jobs.Job | None, every: float = 0.4, interim: Interim = None
) -> None:
    """Its progress and `interim` results, drawn `every` so many seconds, or how it went wrong."""
    if job and job.active:
        st.fragment(_watch, run_every=every)(workspace, job.key, interim)
    elif job and job.state == "failed":
        st.warning(literal(discreet(job.message)))
    elif job and job.state == "cancelled":
        st.info("Cancelled.")

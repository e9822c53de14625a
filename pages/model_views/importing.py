"""Imports a model. Its encoder is downloaded only once its size and licence have been seen."""

import streamlit as st

from erlens.core import jobs
from erlens.core.model_library.importing import (
    download_notice,
    import_job,
    import_models,
    opened_export,
)
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.models.exchange import SUFFIX
from erlens.pages.widgets import job_panel
from erlens.pages.widgets.text import explained, guarded, literal

_JOB, _WAITING = "import model", "model to import"


def show_form(workspace: Workspace) -> None:
    with st.form("import", border=False):
        file = st.file_uploader("Models exported from ERLens", [SUFFIX])
        name = st.text_input("Name", placeholder="Keep its own")
        if st.form_submit_button("Import", type="primary") and file:
            with explained():
                content = file.getvalue()
                st.session_state.pop(_WAITING, None)
                arrivals = opened_export(workspace, file.name, content, name)
                if notice := download_notice(arrivals.models):
                    notice = f"This file brings {arrivals.description}. {notice}"
                    st.session_state[_WAITING] = (file.name, content, name, notice)
                else:
                    _say_imported(import_models(workspace, file.name, content, name).description)
        # Inside the popover, where the user is looking.
        if _WAITING in st.session_state:
            st.info(literal(st.session_state[_WAITING][-1]))
            st.form_submit_button("Download and import", on_click=guarded(_start, workspace))


def show_download(workspace: Workspace) -> None:
    job = job_panel.follow(workspace, _JOB)
    if job and job.state == "done":
        _say_imported(job.result)
    if job and not job.active:
        jobs.forget(workspace, _JOB)


def _start(workspace: Workspace) -> None:
    # A double click runs the page twice at once. The second run must wait until the job is
    # queued, or it would show no progress and never the result.
    with workspace.lock():
        if (waiting := st.session_state.get(_WAITING)) is None:
            return
        if (job := jobs.find(workspace, _JOB)) and job.active:
            raise UserError("An encoder is being downloaded. Wait for it, or cancel it.")
        file, content, name, _ = waiting
        path = str(workspace.keep_upload(file, content))
        jobs.submit(workspace, _JOB, import_job, "batch", path=path, name=name)
        del st.session_state[_WAITING]


def _say_imported(models: str) -> None:
    st.success(literal(f"Imported {models}. Choose Use to make a model active."))

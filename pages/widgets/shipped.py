"""The offer to install the trained models that ERLens ships."""

import streamlit as st

from erlens.core import jobs
from erlens.core.model_library.shipped import (
    install_shipped_job,
    shipped_notice,
    shipped_to_install,
)
from erlens.core.workspace import Workspace
from erlens.pages.widgets import job_panel
from erlens.pages.widgets.model_card import evidence_badges
from erlens.pages.widgets.text import guarded, literal

_JOB = "install shipped"


def show_shipped_offer(workspace: Workspace) -> bool:
    """Draws nothing and returns False where nothing is shipped, or it is installed."""
    if not (cards := shipped_to_install(workspace)):
        return False
    with st.container(border=True, gap="xsmall"):
        st.subheader("Trained models are ready to install", anchor=False)
        for card in cards:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(f"**{literal(card.title)}.** {literal(card.summary)}", width="content")
                evidence_badges(card)
        st.caption(literal(shipped_notice(workspace) or "Nothing has to be downloaded."))
        job = jobs.find(workspace, _JOB)
        # It stays in place while the job runs, so a second click cannot land on Cancel.
        st.button(
            "Install",
            key=_JOB,
            type="primary",
            disabled=bool(job and job.active),
            on_click=guarded(jobs.submit, workspace, _JOB, install_shipped_job, "batch"),
        )
        job_panel.follow(workspace, _JOB)
    return True

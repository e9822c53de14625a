"""Getting a public cohort: TCGA-BRCA, METABRIC or a GEO series."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st

from erlens.core import jobs
from erlens.core.cohorts.cohort import cohort_revision
from erlens.core.cohorts.importing import Draft
from erlens.core.cohorts.tables import read_bytes
from erlens.core.molecular.labelling import signatures_job
from erlens.core.sources import geo, metabric, tcga
from erlens.core.workspace import Workspace
from erlens.pages.cohort_views import address, expression
from erlens.pages.widgets import job_panel
from erlens.pages.widgets.fetch_panel import show_fetch
from erlens.pages.widgets.text import literal, show_notes

_TCGA, _METABRIC, _GEO = "tcga", "metabric", "geo"


@dataclass(frozen=True)
class Fetched:
    """A series that has arrived. Its samples go through the usual import, questions and all."""

    workspace: Workspace
    series: geo.Series
    scope: str

    @property
    def accession(self) -> str:
        return self.series.accession

    def file(self) -> tuple[str, bytes]:
        return (path := Path(self.series.matrix)).name, read_bytes(path)

    def score(self, draft: Draft, name: str) -> None:
        """The Molecular tab shows how it goes."""
        workspace = self.workspace
        jobs.forget(workspace, _GEO)
        if self.series.expression:
            request = geo.scoring_request(workspace, self.series, name, draft)
            request["revision"] = cohort_revision(workspace, name)
            jobs.submit(workspace, expression.job_key(name), signatures_job, "long", **request)
            st.session_state[address.TAB] = "Molecular"


def is_fetching(workspace: Workspace) -> bool:
    found = (jobs.find(workspace, key) for key in (_TCGA, _METABRIC, _GEO))
    return any(job and job.active for job in found)


def fetched_series(workspace: Workspace) -> Fetched | None:
    job = jobs.find(workspace, _GEO)
    if not (job and job.state == "done"):
        return None
    fetched = Fetched(workspace, geo.Series(**job.result), f"{_GEO} {job.submitted}")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.write(literal(f"The samples of {fetched.accession}, from GEO."))
        st.button("Choose other data", on_click=jobs.forget, args=(workspace, _GEO))
    show_notes(filter(None, [fetched.series.note]))
    return fetched


def show(workspace: Workspace) -> None:
    first, second, third = st.columns(3, border=True)
    with first:
        st.subheader("Or get TCGA-BRCA", anchor=False)
        st.write(
            "Outcomes, receptors and RNA scores from cBioPortal, and the GDC's list of slides."
        )
        _open(show_fetch(workspace, _TCGA, "Check size and time", _tcga_choices))
    with second:
        st.subheader("Or METABRIC", anchor=False)
        st.write("Long follow-up with cause of death, and RNA scores, from cBioPortal. No slides.")
        _open(
            show_fetch(workspace, _METABRIC, "Check its size", _metabric_choices, source=metabric)
        )
    with third:
        st.subheader("Or a GEO series", anchor=False)
        st.write("Its samples' details, and RNA scores from its arrays. You check them first.")
        _ask_for_series(workspace)


def _open(fetched: dict[str, Any] | None) -> None:
    if fetched:
        st.session_state.update(importing=False, cohort=fetched["name"])
        st.rerun()


def _tcga_choices() -> dict[str, str]:
    with st.container(horizontal=True):
        name = st.text_input("Name", tcga.NAME)
        kind = st.selectbox("Slides", ["diagnostic", "frozen"], format_func=str.capitalize)
    return {"name": name, "kind": kind}


def _metabric_choices() -> dict[str, str]:
    return {"name": st.text_input("Name", metabric.NAME)}


def _ask_for_series(workspace: Workspace) -> None:
    if (job := job_panel.follow(workspace, _GEO)) and job.active:
        return
    with st.form(_GEO, border=False):
        with st.container(horizontal=True):
            accession = st.text_input("Accession", placeholder="GSE20181")
            platform = st.text_input("Platform", placeholder="If it has several")
        if st.form_submit_button("Get the series", icon=":material/cloud_download:"):
            asked = {"accession": accession, "platform": platform}
            jobs.submit(workspace, _GEO, geo.fetch_job, "long", **asked)
            st.rerun()

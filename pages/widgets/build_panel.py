"""The one button that builds the patient-level models from TCGA-BRCA, and its progress."""

import streamlit as st

from erlens.core import jobs
from erlens.core.store.background import workers_device
from erlens.core.store.models import active_models
from erlens.core.training import runs
from erlens.core.training import tcga_build as build
from erlens.core.workspace import Workspace
from erlens.models.catalogue import CATALOGUE
from erlens.pages.widgets import job_panel
from erlens.pages.widgets.shipped import show_shipped_offer
from erlens.pages.widgets.text import guarded, literal


def show_build_offer(workspace: Workspace) -> None:
    """On the first screen, until there is an ER-activity model and its results have been seen."""
    job = jobs.find(workspace, runs.job_key(build.build_name(workspace)))
    if not job and show_shipped_offer(workspace):
        return
    if job or "er_activity" not in active_models(workspace, synthetic=False):
        with st.container(border=True, gap="xsmall"):
            st.subheader("ER activity and Mes/Epi for your patients", anchor=False)
            show_build(workspace)


def show_build(workspace: Workspace, with_choice: bool = False) -> None:
    name = build.build_name(workspace)
    run, key = runs.find_run(workspace, name), runs.job_key(name)
    if run and run.outcomes:
        st.page_link(
            "pages/train.py", label="**Built.** See the results", icon=":material/fact_check:"
        )
        return
    job, gpu = jobs.find(workspace, key), workers_device(workspace).name != "cpu"
    busy, failure = bool(job and job.active), job and job.result or {}
    encoder = run.request.settings.encoder if run else build.ENCODERS[0]
    if "encoder" in failure:
        encoder = build.next_encoder(failure["encoder"])
    # The button comes first and stays, so that a second click cannot land on Cancel.
    row = st.container(horizontal=True, vertical_alignment="center")
    button = row.container(width="content")
    if with_choice and not busy:
        choices = list(dict.fromkeys([encoder, *build.ENCODERS, *[build.GPU_ENCODER] * gpu]))
        with row.popover("Encoder", type="tertiary"):
            encoder = st.radio("The network that looks at the tissue", choices)
    elif gpu and not (busy or run) and row.toggle("With a stronger encoder, as there is a GPU"):
        encoder = build.GPU_ENCODER
    button.button(
        "Resume the build" if run and not busy else "Build the models",
        key="build",
        type="primary",
        disabled=busy,
        on_click=guarded(_start, workspace, encoder),
    )
    if not busy:
        st.caption(literal(_terms(encoder, gpu)))
    if "encoder" in failure:
        st.warning(literal(f"{failure['reason']} The next choice is {encoder}."))
    job_panel.show(workspace, job, every=1.5)
    if busy:
        show_interim(workspace, name)


@st.fragment(run_every=5)
def show_interim(workspace: Workspace, name: str) -> None:
    if results := runs.interim_results(workspace, name):
        figures = "; ".join(f"{each.title} r {each.r:.2f}" for each in results)
        st.caption(
            literal(f"So far, on {results[0].patients:,} held-out patients: {figures}."),
            help="The correlation with the true values: 0 is chance, and 1 is perfect. A rough "
            "figure, from the slides that have been read.",
        )


def _terms(encoder: str, gpu: bool) -> str:
    source = "Learns from TCGA's 1,100 public breast slides, while you go on working."
    # A build that was begun on the command line may use any encoder.
    if not (entry := CATALOGUE.get(encoder)):
        return source
    minutes, gigabytes = build.cost(entry.name, build.TCGA_FIELDS[build.BUILD], gpu)
    older = " (three times that on an older processor)" * (not gpu)
    return (
        f"{source} About {minutes} minutes at 100 Mbit/s{older}, and {gigabytes} GB to download. "
        f"It starts from the published model {entry.name}. Its licence: {entry.licence}."
    )


def _start(workspace: Workspace, encoder: str) -> None:
    # Training's libraries take a second to load, which the first screen is spared.
    from erlens.core.training.presets import build_job

    name = build.build_name(workspace)
    jobs.submit(workspace, runs.job_key(name), build_job, "long", name=name, encoder=encoder)

"""Analyses as jobs: one for each slide, so that a bad slide stops no other."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from erlens.core import jobs
from erlens.core.progress import Progress
from erlens.core.slides.formats import stamp
from erlens.core.slides.open_slides import close_slides
from erlens.core.store.analyses import stored_or_analysed
from erlens.core.store.models import active_models
from erlens.core.store.slides import add_slide
from erlens.core.workspace import Workspace
from erlens.models.devices import Device, choose_device
from erlens.models.errors import UserError
from erlens.models.runtime import runner_for

PREFIX = "slide/"
LOADING = "choose device"


def job_key(path: Path | str) -> str:
    return f"{PREFIX}{path}"


def analyse_in_background(workspace: Workspace, paths: Iterable[str], lane: jobs.Lane) -> None:
    calls = {job_key(path): {"path": path, "version": _version(path)} for path in paths}
    jobs.submit_many(workspace, analysis_job, lane, calls)


def job_for(
    analyses: Mapping[str, jobs.Job], path: Path, version: tuple[int, int]
) -> jobs.Job | None:
    """How an analysis ended says nothing of a file that has since taken the same name."""
    job = analyses.get(job_key(path))
    return (
        job if job and (job.active or job.arguments.get("version") in (None, [*version])) else None
    )


def _version(path: str) -> tuple[int, int] | None:
    with suppress(OSError, UserError):
        return stamp(Path(path))
    return None


def analysis_job(
    workspace: Workspace, path: str, progress: Progress, version: object = None
) -> float | None:
    """Returns the seconds taken, from which a batch's time left is judged.

    `version` is only kept with the job, for `job_for`.
    """
    started = time.monotonic()
    record = add_slide(workspace, Path(path))
    if record.mpp is None:
        # No failure: the worklist asks for the scale, and the analysis starts once it is given.
        return None
    try:
        stored_or_analysed(workspace, record, active_models(workspace, record.synthetic), progress)
    finally:
        # Windows cannot remove an upload that an idle worker holds open.
        close_slides()
    return time.monotonic() - started


def load_models_job(workspace: Workspace, progress: Progress) -> Device:
    """Readies the worker while the user is still choosing a slide."""
    for model in active_models(workspace, synthetic=False).values():
        # A whole-slide network runs in torch, for its attribution.
        if not model.encoder.spec.whole_slide:
            runner_for(model.encoder, "auto", workspace.cache)
    return choose_device()


def workers_device(workspace: Workspace) -> Device:
    """As the worker last found it. Looking for a GPU would load torch into the server."""
    job = jobs.find(workspace, LOADING)
    return Device(*job.result) if job and job.result else Device("cpu")

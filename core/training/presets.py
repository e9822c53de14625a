"""One step from nothing to both image models and the risk model."""

from typing import Any

from erlens.core.cohorts.cohort import stored_cohort
from erlens.core.progress import Progress, part_of
from erlens.core.sources import practice_cohort
from erlens.core.training import tcga_build
from erlens.core.training.runs import Preset, Request, begin, find_run, training_lock
from erlens.core.training.tcga_build import BUILD, TARGETS, TCGA_FIELDS, has_models
from erlens.core.training.train import train_job
from erlens.core.workspace import Workspace
from erlens.models.catalogue import find_entry
from erlens.models.errors import UserError

PRACTICE_PLAN = "Draws 80 synthetic slides and trains on them, offline, in about two minutes."


def preset_lines(preset: Preset, encoder: str | None) -> list[str]:
    if preset == "practice":
        return [PRACTICE_PLAN]
    lines = [f"Reads {TCGA_FIELDS[preset]} fields of tumour from each slide of TCGA-BRCA."]
    if entry := find_entry(encoder or tcga_build.ENCODERS[0]):
        minutes, gigabytes = tcga_build.cost(entry.name, TCGA_FIELDS[preset])
        lines.append(
            f"About {minutes} minutes on two cores with bf16 (three times that without) at "
            f"100 Mbit/s, and {gigabytes} GB."
        )
        lines.append(f"Encoder {entry.name}: {entry.summary}")
    others = ", ".join(tcga_build.ENCODERS[1:])
    return lines + [f"If it cannot be had, the first that can of: {others}."] * (not encoder)


def preset_job(
    workspace: Workspace,
    preset: Preset,
    name: str,
    progress: Progress,
    scheduler: str | None = None,
    encoder: str | None = None,
) -> dict[str, Any]:
    """The same call again resumes it."""
    earlier = find_run(workspace, name)
    if earlier and earlier.outcomes or not earlier and has_models(workspace, name):
        raise UserError(f"There is already a model or a run '{name}'. Choose another name.")
    start, notes = 0.5 if preset == "practice" else 0.08, list[str]()
    if preset == "practice":
        request = _practice(workspace, name, part_of(progress, 0, start))
    else:
        if earlier and earlier.request.preset == preset:
            encoder = encoder or earlier.request.settings.encoder
        else:
            tcga_build.require_online()
        encoder, notes = tcga_build.working_encoder(workspace, encoder, part_of(progress, 0, 0.01))
        request = Request(
            name=name,
            cohort=(cohort := tcga_build.cohort_name(workspace)),
            targets=TARGETS,
            changes={"encoder": encoder, "tumour_tiles": TCGA_FIELDS[preset], "head": "linear"},
            preset=preset,
        )
        with training_lock(workspace, name):
            begin(workspace, request)
        tcga_build.fetch_labels(workspace, cohort, part_of(progress, 0.01, start))
    result = train_job(workspace, request.model_dump(), part_of(progress, start, 1), scheduler)
    result["outcomes"][0]["notes"] += notes
    return result


def build_job(workspace: Workspace, name: str, encoder: str, progress: Progress) -> dict[str, str]:
    """For the page, which shows an encoder's licence before it is used. Returns one that failed."""
    try:
        preset_job(workspace, BUILD, name, progress, encoder=encoder)
    except tcga_build.EncoderError as error:
        return {"encoder": encoder, "reason": str(error)}
    return {}


def _practice(workspace: Workspace, name: str, progress: Progress) -> Request:
    folder = workspace.practice / "cohort"
    practice_cohort.draw_slides(practice_cohort.planted(), folder, progress)
    cohort = stored_cohort(workspace, practice_cohort.NAME) or practice_cohort.make_practice_cohort(
        workspace
    )
    return Request(
        name=name, inputs=str(folder), cohort=cohort.about.name, targets=TARGETS, preset="practice"
    )

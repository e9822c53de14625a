"""From a caller's options to a run, with a preset or without."""

from pathlib import Path
from typing import Any

from erlens.core.cohorts.slide_matching import Match
from erlens.core.progress import Progress
from erlens.core.training.check import check
from erlens.core.training.presets import preset_job, preset_lines
from erlens.core.training.runs import Preset, Request
from erlens.core.training.train import train_job
from erlens.core.workspace import Workspace
from erlens.models.card import model_name
from erlens.models.errors import UserError


def absolute_path(path: str | Path | None) -> str | None:
    """A stored request must name the same files when it is resumed from another folder."""
    return str(Path(path).expanduser().resolve()) if path else None


def make_request(
    name: str,
    inputs: str | Path | None,
    labels: str | Path | None,
    preset: Preset | None,
    **fields: Any,
) -> Request:
    request = Request(
        name=model_name(name), inputs=absolute_path(inputs), labels=absolute_path(labels), **fields
    )
    encoder = {k: v for k, v in request.changes.items() if k == "encoder" and preset != "practice"}
    if preset and request != Request(name=request.name, changes=encoder):
        raise UserError(
            "A preset chooses its own data and settings. Give only a name with it, and for TCGA "
            "an encoder if you wish."
        )
    return request


def plan_run(
    workspace: Workspace, request: Request, preset: Preset | None
) -> tuple[list[str], list[Match]]:
    """What would be done, and each file's patient."""
    if preset:
        return preset_lines(preset, request.changes.get("encoder")), []
    checked = check(workspace, request)
    return checked.lines(), checked.matches


def run_request(
    workspace: Workspace,
    request: Request,
    preset: Preset | None,
    progress: Progress,
    scheduler: str | None,
) -> dict[str, Any]:
    if preset:
        encoder = request.changes.get("encoder")
        return preset_job(workspace, preset, request.name, progress, scheduler, encoder)
    return train_job(workspace, request.model_dump(), progress, scheduler)

"""A training run as it is stored: what was asked, and what came of it."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from filelock import FileLock, Timeout
from pydantic import BaseModel, RootModel

from erlens.core import jobs
from erlens.core.history import Change
from erlens.core.reports.training_figures import Tested
from erlens.core.store.models import library
from erlens.core.training.outcome import Evaluation
from erlens.core.training.recipes import Settings, settings_for
from erlens.core.workspace import FORMAT_VERSION, Workspace
from erlens.models.card import ModelCard, ModelName, Task
from erlens.models.errors import UserError
from erlens.models.evidence import Evidence
from erlens.models.storage import newest_first, read_document, replacing, write_atomically

Preset = Literal["practice", "tcga-quick", "tcga-full"]


class Request(BaseModel):
    name: ModelName
    recipe: str = "features"
    inputs: str | None = None
    labels: str | None = None
    cohort: str | None = None
    targets: list[str] = []
    task: Task | None = None
    split_by: str | None = None
    changes: dict[str, Any] = {}
    answers: dict[str, list[str]] = {}
    # The preset that made it, which also fetches its data and activates its models.
    preset: Preset | None = None

    @property
    def settings(self) -> Settings:
        return settings_for(self.recipe, self.changes)


class Outcome(Evaluation):
    model: str
    # When the run finished. Later tests can change it: see `current_level`.
    evidence: Evidence
    split: str
    synthetic: bool
    risk_model: str | None = None


class Run(BaseModel):
    format_version: int = FORMAT_VERSION
    request: Request
    # Empty until it has finished.
    outcomes: list[Outcome] = []
    skipped: dict[str, str] = {}


class Interim(BaseModel):
    """A held-out correlation from the slides that have been read so far."""

    title: str
    r: float
    patients: int


def run_folder(workspace: Workspace, name: str) -> Path:
    return workspace.runs / name


def job_key(name: str) -> str:
    return f"train/{name}"


def find_run(workspace: Workspace, name: str) -> Run | None:
    path = run_folder(workspace, name) / "run.json"
    return workspace.intact(path, partial(read_document, kind=Run))


def all_runs(workspace: Workspace) -> list[Run]:
    paths = newest_first(workspace.runs.glob("*/run.json"))
    return [run for path in paths if (run := find_run(workspace, path.parent.name))]


def save_run(workspace: Workspace, run: Run) -> None:
    path = run_folder(workspace, run.request.name) / "run.json"
    workspace.history.write(path, run.model_dump_json())


def begin(workspace: Workspace, request: Request) -> Run:
    """An unfinished run's checkpoint is kept only for the very same request."""
    earlier = find_run(workspace, request.name)
    if earlier and earlier.outcomes:
        raise UserError(f"There is already a run '{request.name}'. Choose another name.")
    if not earlier or earlier.request != request:
        shutil.rmtree(run_folder(workspace, request.name), ignore_errors=True)
    save_run(workspace, run := Run(request=request))
    return run


def current_card(workspace: Workspace, outcome: Outcome) -> ModelCard | None:
    """None where the model has been deleted, even if another has taken its name."""
    model = library(workspace).get(outcome.model)
    return model.card if model and list(model.card.performance) == outcome.measurements else None


def current_level(workspace: Workspace, outcome: Outcome) -> str:
    card = current_card(workspace, outcome)
    return card.evidence if card else "model deleted"


@contextmanager
def training_lock(workspace: Workspace, name: str) -> Iterator[None]:
    """Held by whichever process trains the run, or changes it."""
    lock = FileLock(workspace.runs / f".{name}.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise _being_trained(name) from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def while_idle(workspace: Workspace, name: str) -> Iterator[None]:
    """Refuses a run that is queued or being trained, by a page or by a command."""
    with workspace.lock():
        if (job := jobs.find(workspace, job_key(name))) and job.active:
            raise _being_trained(name)
        with training_lock(workspace, name):
            yield


def _being_trained(name: str) -> UserError:
    return UserError(f"'{name}' is being trained already. Wait for it, or cancel it.")


def run_names(workspace: Workspace) -> list[str]:
    return sorted(path.parent.name for path in workspace.runs.glob("*/run.json"))


def require_run(workspace: Workspace, name: str) -> None:
    if name not in (names := run_names(workspace)):
        known = f"Choose from: {', '.join(names)}." if names else "Nothing has been trained."
        raise UserError(f"There is no run '{name}'. {known}")


def delete_run(workspace: Workspace, name: str) -> None:
    """Its models stay, and so do the scores that it added to a cohort."""
    require_run(workspace, name)
    change = Change(action="Deleted the training run", subject=name, removal=True)
    with while_idle(workspace, name), workspace.transaction(change) as history:
        history.remove(run_folder(workspace, name))
        jobs.forget(workspace, job_key(name))


def losses(workspace: Workspace, name: str) -> list[float]:
    path = run_folder(workspace, name) / "losses.json"
    return json.loads(path.read_bytes()) if path.exists() else []


def save_interim(workspace: Workspace, name: str, results: list[Interim]) -> None:
    packed = RootModel[list[Interim]](results).model_dump_json()
    write_atomically(run_folder(workspace, name) / "interim.json", packed)


def interim_results(workspace: Workspace, name: str) -> list[Interim]:
    path = run_folder(workspace, name) / "interim.json"
    return [Interim(**each) for each in json.loads(path.read_bytes())] if path.exists() else []


def save_predictions(
    workspace: Workspace, run: str, model: str, patients: pd.DataFrame, slides: pd.DataFrame
) -> None:
    for path, table in zip(
        _prediction_paths(workspace, run, model), (patients, slides), strict=True
    ):
        with replacing(path) as unfinished:
            table.to_parquet(unfinished)


def predictions(workspace: Workspace, run: str, model: str) -> pd.DataFrame | None:
    return _table(_prediction_paths(workspace, run, model)[0])


def tested(workspace: Workspace, run: str, outcome: Outcome) -> Tested | None:
    """None for a tumour model, which scores no patient."""
    patients, slides = map(_table, _prediction_paths(workspace, run, outcome.model))
    return None if patients is None else outcome.with_rows(patients, slides, outcome.synthetic)


def _prediction_paths(workspace: Workspace, run: str, model: str) -> tuple[Path, Path]:
    folder = run_folder(workspace, run)
    return folder / f"{model}.parquet", folder / "slides" / f"{model}.parquet"


def _table(path: Path) -> pd.DataFrame | None:
    return pd.read_parquet(path) if path.exists() else None

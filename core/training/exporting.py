"""A run's models as one file: for colleagues, or to ship with ERLens."""

from pathlib import Path

from erlens.core.store.models import own_models
from erlens.core.survival.risk_library import own_risk_models
from erlens.core.training.runs import Run, all_runs
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.models.exchange import SUFFIX, pack, travels_by_name
from erlens.models.registry import Model
from erlens.models.storage import write_atomically

# One name, so that a new build takes the place of the last.
_BUILD = f"build{SUFFIX}"


def export_run(workspace: Workspace, run_name: str) -> bytes:
    """Its image models that have not failed, with the risk models that it fitted for them."""
    run = _finished_run(workspace, run_name)
    models = _usable_models(workspace, run)
    digests, fitted = {m.digest for m in models}, {o.risk_model for o in run.outcomes}
    risk_models = [
        risk.model_dump_json()
        for risk in own_risk_models(workspace).values()
        if risk.name in fitted and risk.image_digest in digests
    ]
    return pack(*models, name=run_name, risk_models=risk_models)


def ship_run(workspace: Workspace, run_name: str, folder: Path) -> Path:
    models = _usable_models(workspace, _finished_run(workspace, run_name))
    if any(model.card.synthetic for model in models):
        raise UserError(f"'{run_name}' learnt from synthetic slides. Ship a run on real ones.")
    if not any(model.card.evidence == "patient" for model in models):
        raise UserError(f"'{run_name}' has no patient-level model. Ship a run that has one.")
    if not all(travels_by_name(model.encoder) for model in models):
        raise UserError(
            f"The encoder of '{run_name}' cannot be downloaded, and its weights are not shipped. "
            "Ship a run on a published encoder."
        )
    write_atomically(folder / _BUILD, export_run(workspace, run_name))
    return folder / _BUILD


def _finished_run(workspace: Workspace, name: str) -> Run:
    finished = {run.request.name: run for run in all_runs(workspace) if run.outcomes}
    if name not in finished:
        remedy = f"Choose from: {', '.join(finished)}." if finished else "Train one first."
        raise UserError(f"There is no finished run '{name}'. {remedy}")
    return finished[name]


def _usable_models(workspace: Workspace, run: Run) -> list[Model]:
    held = own_models(workspace)
    models = [held[outcome.model] for outcome in run.outcomes if outcome.model in held]
    if usable := [model for model in models if model.card.evidence != "failed"]:
        return usable
    raise UserError(
        f"'{run.request.name}' has no model that beat chance, so there is nothing to export."
    )

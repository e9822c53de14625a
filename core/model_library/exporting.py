"""A model or a run as a file."""

from erlens.core.store.models import find_model, library
from erlens.core.survival.risk_library import own_risk_models
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.models.exchange import pack


def export_model(workspace: Workspace, name: str) -> bytes:
    """With the user's risk models that take its scores."""
    model = find_model(workspace, name)
    fitted = [r for r in own_risk_models(workspace).values() if r.image_digest == model.digest]
    return pack(model, risk_models=[risk.model_dump_json() for risk in fitted])


def export_named(workspace: Workspace, name: str) -> bytes:
    """A run with one target has its model's name, so the model comes first."""
    from erlens.core.training.exporting import export_run
    from erlens.core.training.runs import all_runs

    models, runs = library(workspace), [run.request.name for run in all_runs(workspace)]
    if name in models:
        return export_model(workspace, name)
    if name in runs:
        return export_run(workspace, name)
    known = ", ".join(dict.fromkeys([*models, *runs]))
    raise UserError(f"There is no model or run '{name}'. Choose from: {known}.")

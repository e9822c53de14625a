"""erlens run"""

import typer

from erlens.commands.output import AsJson, emit

app = typer.Typer(help="List and delete training runs.", no_args_is_help=True)


@app.command("list")
def list_runs(as_json: AsJson = False) -> None:
    """Each run, newest first, with its models' present evidence levels."""
    from erlens.core.training.runs import all_runs, current_level
    from erlens.core.workspace import Workspace

    workspace = Workspace()
    levels = {
        run.request.name: {o.model: current_level(workspace, o) for o in run.outcomes}
        for run in all_runs(workspace)
    }
    lines = [
        f"{name}: {', '.join(f'{model} ({level})' for model, level in own.items()) or 'unfinished'}"
        for name, own in levels.items()
    ]
    found = [{"name": name, "models": own} for name, own in levels.items()]
    emit(as_json, {"runs": found}, lines or ["Nothing has been trained."])


@app.command()
def delete(name: str, as_json: AsJson = False) -> None:
    """Delete a run's figures, held-out scores and checkpoint. Its models stay."""
    from erlens.core.training.runs import delete_run
    from erlens.core.workspace import Workspace

    delete_run(Workspace(), name)
    emit(as_json, {"deleted": name}, [f"Deleted the run {name}. Its models stay."])

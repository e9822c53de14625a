"""erlens run"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from erlens.commands.output import AsJson, emit
from erlens.models.errors import UserError

app = typer.Typer(
    help="List training runs, write their figures, and delete them.", no_args_is_help=True
)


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
def figures(
    name: str,
    out: Annotated[Path, typer.Option(help="The folder to write them to.")],
    kind: Annotated[Literal["pdf", "svg", "png"], typer.Option("--format")] = "pdf",
    width: Annotated[Literal["single", "double"], typer.Option(help="89 or 183 mm.")] = "single",
    as_json: AsJson = False,
) -> None:
    """Write a run's figures at a journal's size."""
    from erlens.core.reports.bundle import save_figure
    from erlens.core.reports.training_figures import evaluation_figures
    from erlens.core.training.runs import find_run, require_run, tested
    from erlens.core.workspace import Workspace

    require_run(workspace := Workspace(), name)
    run, written = find_run(workspace, name), []
    for outcome in run.outcomes if run else ():
        rows = tested(workspace, name, outcome) if outcome.auc is not None else None
        for title, figure in (evaluation_figures(rows) if rows else {}).items():
            save_figure(
                figure, path := out.expanduser() / f"{outcome.model}-{title}.{kind}", width, {}
            )
            written.append(str(path))
    if not written:
        raise UserError(f"'{name}' has no figures: it is unfinished, or tested too few patients.")
    emit(as_json, {"files": written}, written)


@app.command()
def delete(name: str, as_json: AsJson = False) -> None:
    """Delete a run's figures, held-out scores and checkpoint. Its models stay."""
    from erlens.core.training.runs import delete_run
    from erlens.core.workspace import Workspace

    delete_run(Workspace(), name)
    emit(as_json, {"deleted": name}, [f"Deleted the run {name}. Its models stay."])

"""erlens model"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from erlens.commands.output import AsJson, emit, progress_on_stderr
from erlens.models.errors import UserError

app = typer.Typer(help="List, choose, exchange and delete models.")


@app.command("list")
def list_models(as_json: AsJson = False) -> None:
    """Each model with its task and evidence level, and whether it is in use."""
    from erlens.core.store.models import library, names_in_use
    from erlens.core.workspace import Workspace

    workspace = Workspace()
    cards, used = [model.card for model in library(workspace).values()], names_in_use(workspace)
    lines = [
        f"{c.name}: {c.task}, {c.evidence}{', synthetic' * c.synthetic}"
        + ", in use" * (c.name in used)
        for c in cards
    ]
    emit(as_json, {"models": [c.model_dump(mode="json") for c in cards], "in_use": used}, lines)


@app.command()
def use(
    name: str,
    beside: Annotated[
        bool, typer.Option("--beside", help="Keep its task's model too, and add a layer.")
    ] = False,
) -> None:
    """Make a model the active one for its task."""
    from erlens.core.store.models import activate
    from erlens.core.workspace import Workspace

    activate(Workspace(), name, beside)


@app.command()
def off(name: str) -> None:
    """Stop using a model. It stays in the workspace."""
    from erlens.core.store.models import deactivate
    from erlens.core.workspace import Workspace

    deactivate(Workspace(), name)


@app.command()
def delete(
    name: str,
    risk: Annotated[bool, typer.Option("--risk", help="NAME is a risk model.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Delete without asking.")] = False,
) -> None:
    """Delete your own model, with its scores and the risk models that need them."""
    from erlens.core.model_library.deletion import plan_deletion, plan_risk_deletion
    from erlens.core.store.models import library
    from erlens.core.survival.risk_library import risk_models
    from erlens.core.workspace import Workspace

    workspace = Workspace()
    if not risk and name in risk_models(workspace) and name not in library(workspace):
        raise UserError(f"'{name}' is a risk model. Add --risk.")
    deletion = plan_risk_deletion(workspace, name) if risk else plan_deletion(workspace, name)
    for line in deletion.consequences:
        print(line, file=sys.stderr)
    if not yes and not (sys.stdin.isatty() and typer.confirm(f"Delete {name}?", err=True)):
        raise UserError("Nothing was deleted. Add --yes to delete without being asked.")
    deletion.carry_out(workspace)
    print(f"Deleted {name}. It is in the bin.")


@app.command()
def export(name: str, out: Annotated[Path, typer.Option(help="The file to write.")]) -> None:
    """Write a model, or a training run's models, as one file with their risk models."""
    from erlens.core.model_library.exporting import export_named
    from erlens.core.workspace import Workspace
    from erlens.models.storage import write_atomically

    write_atomically(out, export_named(Workspace(), name))


@app.command("import")
def import_file(
    file: Path,
    name: Annotated[
        str, typer.Option(help="Rename the model, or the start of a run's names.")
    ] = "",
    weights: Annotated[
        Path | None, typer.Option(help="Its encoder's published file, in place of a download.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Download without asking.")] = False,
) -> None:
    """Add a file's models to the workspace, and fetch their encoder if need be."""
    from erlens.core.model_library.importing import download_notice, import_models, opened_export
    from erlens.core.workspace import Workspace

    workspace, content = Workspace(), file.expanduser().read_bytes()
    notice = download_notice(opened_export(workspace, file.name, content, name).models)
    if notice and not weights:
        print(notice, file=sys.stderr)
        if sys.stdin.isatty() and not (yes or typer.confirm("Download it?", err=True)):
            raise UserError("Nothing was downloaded or imported.")
    progress = progress_on_stderr(file.name)
    arrivals = import_models(
        workspace, file.name, content, name, progress, weights and weights.expanduser()
    )
    for card in (model.card for model in arrivals.models):
        print(f"Imported {card.name} ({card.evidence}). To use it: erlens model use {card.name}")
    for risk in arrivals.risk_models:
        print(f"Imported the risk model {risk.name}.")

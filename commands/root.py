"""The command line's root. Commands import what they need when run, so that each starts quickly."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, cast

import typer

from commands import analyse, cohort, model, molecular, risk, starters, training
from models.errors import UserError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(analyse.analyse)
app.command()(risk.risk)
app.command()(molecular.signatures)
app.command()(molecular.tcga)
app.command()(training.train)
app.command()(training.validate)
app.add_typer(cohort.app, name="cohort")
app.add_typer(model.app, name="model")
app.add_typer(starters.app, name="starters")


@app.callback(invoke_without_command=True)
def dashboard(
    context: typer.Context,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: 8501.")] = None,
    slides: Annotated[Path | None, typer.Option(help="The folder of slides to show.")] = None,
) -> None:
    """ERLens: maps of breast H&E slides, and survival. With no command, opens the dashboard."""
    if context.invoked_subcommand:
        return
    from streamlit.web import cli

    from core.analysis.records import choose_folder
    from core.workspace import Workspace

    workspace = Workspace()
    os.environ["ERLENS_HOME"] = str(workspace.root)
    if slides:
        choose_folder(workspace, str(slides))
    # By its absolute path, so that the packaged .streamlit/config.toml beside it applies.
    script = Path(__file__).resolve().parents[1] / "app.py"
    cli.main(["run", str(script), *([f"--server.port={port}"] if port else [])], "streamlit")


@app.command(hidden=True)
def worker(lane: str) -> None:
    from core import jobs
    from core.workspace import Workspace

    jobs.work(Workspace(), cast(jobs.Lane, lane))


def run(arguments: Sequence[str]) -> int:
    try:
        return app(arguments, "erlens", standalone_mode=False) or 0
    except UserError as error:
        message = str(error)
    except typer.TyperException as error:
        message = f"{error.format_message()} Add --help for the options."
    except OSError as error:
        message = f"{error.filename or 'A file'}: {error.strerror}. Check the path and the disk."
    print(f"erlens: {' '.join(message.splitlines())}", file=sys.stderr)
    return 2

"""The command line's root. Commands import what they need when run, so that each starts quickly."""

import os
import socket
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, cast

import typer

from erlens.commands import (
    analyse,
    case,
    cohort,
    doctor,
    embed,
    history,
    model,
    molecular,
    risk,
    runs,
    sources,
    starters,
    training,
)
from erlens.core.os_errors import describe_os_error
from erlens.core.version import VERSION
from erlens.models.errors import UserError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(analyse.analyse)
app.command()(embed.embed)
app.command()(embed.encoders)
app.command()(risk.risk)
app.command()(molecular.signatures)
app.command()(sources.tcga)
app.command()(sources.metabric)
app.command()(sources.geo)
app.command()(training.train)
app.command()(training.validate)
app.command()(history.history)
app.command()(history.undo)
app.command("bin")(history.show_bin)
app.command()(doctor.doctor)
app.add_typer(case.app, name="case")
app.add_typer(cohort.app, name="cohort")
app.add_typer(model.app, name="model")
app.add_typer(runs.app, name="run")
app.add_typer(starters.app, name="starters")


@app.callback(invoke_without_command=True)
def dashboard(
    context: typer.Context,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: 8501.")] = None,
    slides: Annotated[
        list[Path] | None,
        typer.Option(help="The folder of slides to show. With a password, only these are read."),
    ] = None,
    host: Annotated[
        str | None, typer.Option(help="The address to serve at. Needs ERLENS_PASSWORD.")
    ] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """ERLens: maps of breast H&E slides, and survival. With no command, opens the dashboard."""
    if version:
        print(f"erlens {VERSION}")
        raise typer.Exit
    if context.invoked_subcommand:
        return
    from streamlit.web import cli

    from erlens.core import access
    from erlens.core.workspace import Workspace

    access.require_password_for(host or "localhost")
    workspace = Workspace()
    os.environ["ERLENS_HOME"] = str(workspace.root)
    folders = [str(folder.expanduser().resolve()) for folder in slides or ()]
    if folders and access.password():
        os.environ[access.FOLDERS] = os.pathsep.join(folders)
    for folder in reversed(folders):
        from erlens.core.store.slides import choose_folder

        choose_folder(workspace, folder)
    shown = socket.gethostname() if host in ("0.0.0.0", "::") else host
    options = {"server.port": port, "server.address": host, "browser.serverAddress": shown}
    # By its absolute path, so that the packaged .streamlit/config.toml beside it applies.
    script = Path(__file__).resolve().parents[1] / "app.py"
    flags = [f"--{name}={value}" for name, value in options.items() if value]
    cli.main(["run", str(script), *flags], "streamlit")


@app.command(hidden=True)
def worker(lane: str) -> None:
    from erlens.core import jobs
    from erlens.core.workspace import Workspace

    jobs.work(Workspace(), cast(jobs.Lane, lane))


def run(arguments: Sequence[str]) -> int:
    try:
        return app(arguments, "erlens", standalone_mode=False) or 0
    except UserError as error:
        message = error.with_option
    except typer.TyperException as error:
        message = f"{error.format_message()} Add --help for the options."
    except OSError as error:
        message = describe_os_error(error)
    print(f"erlens: {' '.join(message.splitlines())}", file=sys.stderr)
    return 2

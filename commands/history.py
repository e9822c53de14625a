"""erlens history, undo and bin"""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from erlens.commands.output import AsJson, emit
from erlens.models.errors import UserError

if TYPE_CHECKING:
    from erlens.core.history import Change


def history(
    last: Annotated[int, typer.Option(min=1, help="How many to list.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List what was changed, newest first."""
    from erlens.core.workspace import Workspace

    _emit_changes(as_json, Workspace().history.changes(last), "Nothing has been changed.")


def undo(
    number: Annotated[int, typer.Argument(help="From erlens history, or erlens bin.")],
    as_json: AsJson = False,
) -> None:
    """Take a change back, or restore what it moved to the bin."""
    from erlens.core import undo
    from erlens.core.workspace import Workspace

    change = undo.undo(Workspace(), number)
    emit(as_json, {"undone": number}, [f"{change.title}: {change.subject}"])


def show_bin(
    empty: Annotated[
        bool, typer.Option("--empty", help="Delete it all for good, with the history.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Empty it without asking.")] = False,
    as_json: AsJson = False,
) -> None:
    """List what was removed and can be restored."""
    from erlens.core.bin import WARNING, bin_contents, empty_bin
    from erlens.core.workspace import Workspace

    workspace = Workspace()
    contents = bin_contents(workspace)
    if not empty:
        _emit_changes(as_json, contents.removals, "Nothing can be restored.", contents.others)
    elif yes or sys.stdin.isatty() and typer.confirm(f"{WARNING} Go on?", err=True):
        empty_bin(workspace, contents)
        emit(as_json, {"deleted": len(contents.removals)}, ["The bin and the history are empty."])
    else:
        raise UserError(f"Nothing was deleted. {WARNING} Add --yes to do so without being asked.")


def _emit_changes(
    as_json: bool, changes: Sequence["Change"], none: str, notes: Sequence[str] = ()
) -> None:
    lines = [f"{c.number:5}  {c.time:%Y-%m-%d %H:%M}  {c.title}: {c.subject}" for c in changes]
    rows = [
        {"number": c.number, "time": c.time.isoformat(), "action": c.title, "subject": c.subject}
        for c in changes
    ]
    emit(as_json, {"changes": rows, "notes": notes}, [*(lines or [none]), *notes])

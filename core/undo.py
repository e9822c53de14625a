"""Takes a change back, unless that would overwrite a later one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from erlens.core.analysis.regions import Corrections
from erlens.core.history import Change, Journal
from erlens.core.store.corrections import intact_results, rescore
from erlens.core.store.slides import SlideRecord, find_record, read_record, record_path, save_record
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError

# The rest of a slide's record comes from its file and its analyses, and changes by itself.
_ENTERED = (*Corrections.model_fields, "supplied_mpp", "patient", "keeps_zeros", "age", "stage")


def open_to_undo(changes: Sequence[Change]) -> list[Change]:
    """What was restored from the bin is removed again in the usual way."""
    undone = {change.undoes for change in changes}
    return [c for c in changes if c.number not in undone and not (c.removal and c.reverses)]


def in_bin(changes: Sequence[Change]) -> list[Change]:
    return [change for change in open_to_undo(changes) if change.removal]


def undo(workspace: Workspace, number: int) -> Change:
    """The undo is a change too, so what it overwrites is kept. Returns it."""
    with workspace.lock():
        changes = workspace.history.changes()
        change = next((c for c in open_to_undo(changes) if c.number == number), None)
        if change is None:
            raise UserError(f"Change {number} is not in the history, or cannot be undone again.")
        journal = workspace.history.journal(number)
        _require_companions(workspace, journal, in_bin(changes))
        paths = journal.paths()
        records = [path for path in paths if path == record_path(workspace, path.parent.name)]
        with workspace.transaction(opposite := change.opposite()) as history:
            for path in sorted(set(paths) - set(records)):
                if not journal.changed_since(path):
                    history.put_back(journal, path)
                # A document that only mentioned what was removed must not keep it in the bin.
                elif not (change.removal and journal.after(path).exists()):
                    raise _changed(change)
            for path in records:
                _revert_record(workspace, change, journal, path)
    return opposite


def _require_companions(workspace: Workspace, journal: Journal, binned: Sequence[Change]) -> None:
    """A slide must not come back without its case's details, nor a model without its encoder."""
    for path in (path for path in journal.paths("needs") if not path.exists()):
        for other in binned:
            if workspace.history.journal(other.number).holds(path):
                raise UserError(
                    f"It needs what went to the bin with {other.subject}. Restore that first."
                )


def _revert_record(workspace: Workspace, change: Change, journal: Journal, path: Path) -> None:
    before, record = read_record(journal.before(path)), find_record(workspace, path.parent.name)
    left = read_record(journal.after(path)) if journal.after(path).exists() else None
    if left and not record:
        raise UserError(f"{before.name} has been removed since. Restore it first.")
    was, became, now = map(_entered, (before, left, record))
    fields = [name for name in _ENTERED if was[name] != became[name]]
    if any(now[name] not in (was[name], became[name]) for name in fields):
        raise _changed(change)
    record = (record or before).model_copy(update={name: was[name] for name in fields})
    rescore(record, intact_results(workspace, record.id), known={})
    save_record(workspace, record)


def _entered(record: SlideRecord | None) -> dict[str, Any]:
    record = record or SlideRecord.model_construct()
    return {name: getattr(record, name) for name in _ENTERED}


def _changed(change: Change) -> UserError:
    if change.removal:
        return UserError(
            f"Newer work under the same name stands where {change.subject} was. Undo or remove "
            "that first."
        )
    return UserError(f"{change.subject} has been changed since. Undo the later change first.")

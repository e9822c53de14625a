"""Takes a change back, unless that would overwrite a later one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from erlens.core.analysis.regions import Corrections
from erlens.core.cases.details import blank_files
from erlens.core.history import Change, Journal
from erlens.core.store.corrections import intact_results, rescore
from erlens.core.store.slides import SlideRecord, find_record, read_record, record_path, save_record
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError

# The rest of a slide's record comes from its file and its analyses, and changes by itself.
_ENTERED = (
    *Corrections.model_fields,
    "annotations",
    "supplied_mpp",
    "patient",
    "keeps_zeros",
    "age",
    "stage",
)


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
        records = [path for path in paths if _is_record(workspace, path)]
        opposite, blank = change.opposite(), blank_files(workspace) if change.removal else []
        if alone := change.removal and any(_case_moved(workspace, journal, p) for p in records):
            action = f"{change.action}. It returns ungrouped, as its case was regrouped"
            opposite = opposite.model_copy(update={"action": action})
        with workspace.transaction(opposite) as history:
            for path in sorted(set(paths) - set(records)):
                if path in blank or not journal.changed_since(path):
                    history.put_back(journal, path)
                # A document that only mentioned what was removed must not keep it in the bin.
                elif not (change.removal and journal.after(path).exists()):
                    raise _changed(change)
            for path in records:
                record = _reverted(workspace, change, journal, path)
                record.patient = "" if alone else record.patient
                rescore(record, intact_results(workspace, record.id), known={})
                save_record(workspace, record)
    return opposite


def _is_record(workspace: Workspace, path: Path) -> bool:
    return path == record_path(workspace, path.parent.name)


def _require_companions(workspace: Workspace, journal: Journal, binned: Sequence[Change]) -> None:
    """A slide must not come back without its case's details, nor a model without its encoder."""
    missing = [path for path in journal.paths("needs") if not path.exists()]
    for path in (path for path in missing if not _is_record(workspace, path)):
        for other in binned:
            if workspace.history.journal(other.number).holds(path):
                raise UserError(
                    f"It needs what went to the bin with {other.subject}. Restore that first."
                )


def _case_moved(workspace: Workspace, journal: Journal, path: Path) -> bool:
    """Whether its case's other slides have all left its name, which may now be another's."""
    others = (find_record(workspace, other.parent.name) for other in journal.paths("needs"))
    keys = {record.case_key for record in others if record}
    return bool(keys) and read_record(journal.before(path)).case_key not in keys


def _reverted(workspace: Workspace, change: Change, journal: Journal, path: Path) -> SlideRecord:
    before, record = read_record(journal.before(path)), find_record(workspace, path.parent.name)
    left = read_record(journal.after(path)) if journal.after(path).exists() else None
    if left and not record:
        raise UserError(f"{before.name} has been removed since. Restore it first.")
    was, became, now = map(_entered, (before, left, record))
    fields = [name for name in _ENTERED if was[name] != became[name]]
    if any(now[name] not in (was[name], became[name]) for name in fields):
        raise _changed(change)
    return (record or before).model_copy(update={name: was[name] for name in fields})


def _entered(record: SlideRecord | None) -> dict[str, Any]:
    record = record or SlideRecord.model_construct()
    return {name: getattr(record, name) for name in _ENTERED}


def _changed(change: Change) -> UserError:
    if change.removal:
        return UserError(
            f"{change.subject} would overwrite newer work under the same name. Undo, rename or "
            "remove that first."
        )
    return UserError(f"{change.subject} has been changed since. Undo the later change first.")

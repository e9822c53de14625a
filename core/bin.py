"""What the bin holds, and how it is emptied of every trace of what was removed."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from erlens.core import jobs
from erlens.core.cases.details import Details, details_files, details_path
from erlens.core.cohorts.cohort import unused_expression_files
from erlens.core.damage import damaged_folder, files_set_aside
from erlens.core.history import Change
from erlens.core.slides.open_slides import close_slides
from erlens.core.store.slides import all_records, delete_folders, read_record
from erlens.core.undo import in_bin
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.models.storage import PARTIAL_FILES

WARNING = "Emptying the bin cannot be undone. It clears the history too, which holds earlier notes."


class Contents(NamedTuple):
    removals: list[Change]
    # What else would be deleted, in words.
    others: list[str]


def bin_contents(workspace: Workspace) -> Contents:
    details = _details_without_slides(workspace).values()
    others: dict[str, Sequence[object]] = {
        "Details of patients who have no slide": [d for d in details if d != Details()],
        "Uploaded files that nothing uses": _unused_uploads(workspace),
        "Damaged files that were set aside": files_set_aside(workspace.root),
    }
    counted = [f"{title}: {len(found):,}." for title, found in others.items() if found]
    return Contents(in_bin(workspace.history.changes()), counted)


def _details_without_slides(workspace: Workspace) -> dict[Path, Details]:
    """They wait for a slide to be given their patient's name again."""
    records = all_records(workspace)
    keys = {key for record in records for key in (record.case_key, record.own_key)}
    used = {details_path(workspace, key) for key in keys}
    return {path: kept for path, kept in details_files(workspace).items() if path not in used}


def _unused_uploads(workspace: Workspace) -> list[Path]:
    """Slides that have no record, and tables that no run and no unfinished job names."""
    used = {file for record in all_records(workspace) for file in (record.path, *record.copies)}
    texts = [path.read_text("utf-8", "replace") for path in workspace.runs.glob("*/run.json")]
    texts += [str(job.arguments) for job in jobs.find_all(workspace, "").values() if job.active]
    uploads = (path for path in workspace.uploads.glob("*/*") if str(path) not in used)
    # An upload's folder is named after its content.
    return [path for path in uploads if not any(path.parent.name in text for text in texts)]


def empty_bin(workspace: Workspace, agreed: Contents) -> None:
    """The history goes last, as until then it says what is left to delete."""
    with workspace.lock():
        if bin_contents(workspace) not in (agreed, ([], [])):
            raise UserError("The bin has changed meanwhile, and was not emptied. Look again.")
        present = {record.id for record in all_records(workspace)}
        copies = workspace.history.folder.glob("*/before/slides/*/slide.json")
        gone = [path for path in copies if path.parent.name not in present]
        removed = [record for path in gone if (record := workspace.intact(path, read_record))]
        ids = {path.name for path in workspace.slides.glob("*")} - present
        for slide in ids | {record.id for record in removed}:
            delete_folders(workspace, slide)
            for path in (*workspace.bags.glob(f"{slide}-*"), workspace.locks / slide):
                path.unlink(missing_ok=True)
        files = {Path(file).name for record in removed for file in (record.path, *record.copies)}
        jobs.forget_mentions(workspace, files)
        for path in _unused_files(workspace):
            path.unlink(missing_ok=True)
        for folder in (workspace.thumbnails, damaged_folder(workspace.root)):
            shutil.rmtree(folder, ignore_errors=True)
        workspace.history.clear()
    close_slides()


def _unused_files(workspace: Workspace) -> Iterator[Path]:
    yield from _details_without_slides(workspace)
    yield from _unused_uploads(workspace)
    yield from unused_expression_files(workspace)
    # It holds digests of names, from which a short name could be guessed.
    yield workspace.stand_ins
    # A bag with no fingerprint in its name could be of any slide.
    yield from (path for path in workspace.bags.glob("[!.]*.npz") if "-" not in path.name)
    # A kill leaves these. They are written under the lock, so none is in use.
    for pattern in ("cases/{}", "boards/{}", "cohorts/{}", "slides/*/{}json"):
        yield from workspace.root.glob(pattern.format(PARTIAL_FILES))

"""Takes a slide out of the workspace. The user's own files are never touched."""

from contextlib import suppress
from pathlib import Path

from erlens.core import jobs
from erlens.core.access import may_read
from erlens.core.cases.details import details_path
from erlens.core.history import Change
from erlens.core.slides.formats import find_slides, stamp
from erlens.core.slides.open_slides import close_slides
from erlens.core.store.background import job_key
from erlens.core.store.slides import (
    SlideRecord,
    all_records,
    changing_record,
    content_id,
    delete_folders,
    find_record,
    move_record,
    record_path,
    result_files,
)
from erlens.core.store.thumbnails import thumbnail_path
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError


def copies_of(record: SlideRecord) -> list[Path]:
    """Other files that hold this slide: those opened before, and those in its folder."""
    path, found = Path(record.path), []
    others = [Path(copy) for copy in record.copies]
    with suppress(UserError):
        others += find_slides(path.parent)
    for other in dict.fromkeys(others):
        with suppress(OSError, UserError):
            alike = not record.stamp or stamp(other)[0] == record.stamp[0]
            if other != path and alike and may_read(other) and content_id(other) == record.id:
                found.append(other)
    return found


def remove_copy(workspace: Workspace, slide_id: str, path: Path) -> None:
    """Lets go of one of a slide's files. All of the work stays, with another."""
    with changing_record(workspace, slide_id) as record:
        others = [file for file in (Path(record.path), *copies_of(record)) if file != path]
        if not others:
            raise UserError("The slide's other file is no longer there, so nothing was removed.")
        move_record(workspace, record, others[0], stamp(others[0]))
        record.copies = [copy for copy in record.copies if copy != str(path)]
    jobs.discard(workspace, [job_key(path)])
    for upload in _closed_uploads(workspace, [path]):
        upload.unlink(missing_ok=True)


def remove_slide(workspace: Workspace, slide_id: str) -> None:
    """To the bin, with its results and any upload. A case's details go with its last slide."""
    with workspace.lock():
        # A second click finds it gone.
        if (record := find_record(workspace, slide_id)) is None:
            return
        files = [Path(file) for file in (record.path, *record.copies)]
        # First, as a waiting analysis would add the slide again.
        jobs.discard(workspace, map(job_key, {*files, *copies_of(record)}))
        change = Change(
            action="Removed the slide", subject=record.name, slides=(record.path,), removal=True
        )
        with workspace.transaction(change) as history:
            case = [r.id for r in all_records(workspace) if r.case_key == record.case_key]
            for other in set(case) - {slide_id}:
                history.rely_on(record_path(workspace, other))
            details = details_path(workspace, record.case_key)
            (history.rely_on if len(case) > 1 else history.remove)(details)
            history.remove(details_path(workspace, record.own_key))
            uploads = _closed_uploads(workspace, files)
            for path in (
                record_path(workspace, slide_id),
                *result_files(workspace, slide_id),
                *uploads,
            ):
                history.remove(path)
        thumbnail_path(workspace, files[0], record.stamp).unlink(missing_ok=True)
        delete_folders(workspace, slide_id)


def _closed_uploads(workspace: Workspace, files: list[Path]) -> list[Path]:
    """Windows can neither move nor delete a file that is open."""
    if uploads := [file for file in files if file.parent.parent == workspace.uploads]:
        close_slides()
    return uploads

"""A tumour board: the cases of one meeting, in order."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from erlens.core.cases.case import Case, case_of, is_present
from erlens.core.history import Change
from erlens.core.store.slides import all_records
from erlens.core.workspace import FORMAT_VERSION, Workspace
from erlens.models.errors import UserError
from erlens.models.storage import newest_first, read_document

USUAL_TITLE = "Tumour board"


class Board(BaseModel):
    format_version: int = FORMAT_VERSION
    id: str
    title: str
    # Each case by its slides' ids, which outlast a new name or grouping and name nobody.
    cases: list[list[str]] = []

    def holds(self, case: Case) -> bool:
        return any(slide.id in entry for slide in case.slides for entry in self.cases)


def all_boards(workspace: Workspace) -> list[Board]:
    """The last one changed comes first."""
    paths = newest_first(workspace.boards.glob("[!.]*.json"))
    return [board for path in paths if (board := _stored(workspace, path))]


def board_cases(workspace: Workspace, board: Board) -> list[Case]:
    """A case whose slides have all been removed is passed over, and returns with them."""
    return list({case.key: case for case, _ in _resolved(workspace, board) if case}.values())


def new_board(workspace: Workspace, title: str) -> Board:
    """A title that is taken gives that board, so a second click makes no second one."""
    title = " ".join(title.split()) or USUAL_TITLE
    with workspace.transaction(Change(action="Started a board", subject=title)) as history:
        board = next((board for board in all_boards(workspace) if board.title == title), None)
        if board is None:
            board = Board(id=secrets.token_hex(8), title=title)
            history.write(_path(workspace, board.id), board.model_dump_json())
    return board


def add_to_board(workspace: Workspace, board_id: str | None, case: Case) -> None:
    """Without `board_id`, to the last board changed, or else to a new one."""
    with workspace.lock():
        if board_id is None:
            board_id = (next(iter(all_boards(workspace)), None) or new_board(workspace, "")).id
        with _changing(workspace, board_id, "Added a case") as board:
            if case.key not in {listed.key for listed in board_cases(workspace, board)}:
                board.cases.append([slide.id for slide in case.slides])


def place_on_board(workspace: Workspace, board_id: str, case: Case, place: int | None) -> None:
    """`place` counts from 0 among the cases that are shown. None takes the case off."""
    action = "Took a case off" if place is None else "Moved a case"
    with _changing(workspace, board_id, action) as board:
        entries = list(_resolved(workspace, board))
        own = [entry for listed, entry in entries if listed and listed.key == case.key]
        shown = [entry for listed, entry in entries if listed and listed.key != case.key]
        if place is not None:
            shown[place:place] = own[:1]
        board.cases = shown + [entry for listed, entry in entries if not listed]


def delete_board(workspace: Workspace, board: Board) -> None:
    change = Change(action="Deleted the board", subject=board.title, removal=True)
    with workspace.transaction(change) as history:
        history.remove(_path(workspace, board.id))


def _resolved(workspace: Workspace, board: Board) -> Iterator[tuple[Case | None, list[str]]]:
    """A misfiled slide does not take the place with it: that stays with most of the slides."""
    by_id, by_case = {}, defaultdict(list)
    for record in all_records(workspace):
        by_id[record.id] = record
        by_case[record.case_key].append(record)
    for entry in board.cases:
        slides = [by_id[slide] for slide in entry if slide in by_id and is_present(by_id[slide])]
        counts = Counter(slide.case_key for slide in slides)
        lead = max(slides, key=lambda slide: counts[slide.case_key], default=None)
        yield case_of(workspace, lead, by_case[lead.case_key]) if lead else None, entry


@contextmanager
def _changing(workspace: Workspace, board_id: str, action: str) -> Iterator[Board]:
    with workspace.lock():
        if (board := _stored(workspace, path := _path(workspace, board_id))) is None:
            raise UserError("This board has been deleted. Restore it on the History page.")
        yield board
        with workspace.transaction(Change(action=action, subject=board.title)) as history:
            history.write(path, board.model_dump_json())


def _stored(workspace: Workspace, path: Path) -> Board | None:
    return workspace.intact(path, partial(read_document, kind=Board), Path.read_bytes)


def _path(workspace: Workspace, board_id: str) -> Path:
    return workspace.boards / f"{board_id}.json"

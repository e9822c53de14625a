import pytest

from erlens.core.cases.boards import (
    add_to_board,
    all_boards,
    board_cases,
    delete_board,
    new_board,
    place_on_board,
)
from erlens.core.cases.grouping import assign
from erlens.core.cases.removal import remove_slide
from erlens.core.store.corrections import edit_annotations
from erlens.core.store.slides import add_slide, load_record
from erlens.core.undo import undo
from erlens.models.errors import UserError
from tests.cases.support import annotation, case, pictures


@pytest.fixture
def slides(workspace, tmp_path):
    """Three of patient A's, and one each of B and C, who are on a board in that order."""
    paths = pictures(tmp_path / "in", *(f"{n}.png" for n in range(5)))
    records = [add_slide(workspace, path) for path in paths]
    assign(workspace, {record.id: name for record, name in zip(records, "AAABC", strict=True)})
    for record in records:
        add_to_board(workspace, None, case(workspace, record))
    return records


def order(workspace):
    return "".join(each.patient for each in board_cases(workspace, all_boards(workspace)[0]))


def undo_last(workspace):
    undo(workspace, workspace.history.changes(most=1)[0].number)


def test_cases_are_ordered_and_taken_off(workspace, slides):
    (board,) = all_boards(workspace)
    assert order(workspace) == "ABC"
    for record, place, expected in ((4, 0, "CAB"), (4, 1, "ACB"), (0, None, "CB"), (0, 0, "CB")):
        place_on_board(workspace, board.id, case(workspace, slides[record]), place)
        assert order(workspace) == expected
    undo_last(workspace)
    assert order(workspace) == "ACB"


def test_a_place_stays_with_its_patient(workspace, slides):
    assign(workspace, {slides[0].id: "Z", slides[3].id: "D"})
    assert order(workspace) == "ADC"
    assign(workspace, {slides[3].id: "C"})
    assert order(workspace) == "AC"
    undo_last(workspace)
    remove_slide(workspace, slides[3].id)
    assert order(workspace) == "AC"
    undo_last(workspace)
    assert order(workspace) == "ADC"


def test_a_deleted_or_damaged_board_comes_back(workspace, slides):
    (board,) = all_boards(workspace)
    assert new_board(workspace, " Tumour  board").id == board.id
    delete_board(workspace, board)
    with pytest.raises(UserError, match="deleted"):
        add_to_board(workspace, board.id, case(workspace, slides[0]))
    undo_last(workspace)
    next(workspace.boards.glob("*.json")).write_text("{")
    assert order(workspace) == "ABC"


def test_annotations_keep_their_order_and_can_be_undone(workspace, slides):
    def names():
        return [each.name for each in load_record(workspace, slides[0].id).annotations]

    first, second = annotation("field", "one"), annotation("arrow", "two")
    edit_annotations(workspace, slides[0].id, [first, second])
    edit_annotations(workspace, slides[0].id, [first.model_copy(update={"name": "new"})], [first])
    assert names() == ["new", "two"]
    edit_annotations(workspace, slides[0].id, [], [first])
    assert names() == ["two"]
    undo_last(workspace)
    assert names() == ["new", "two"]

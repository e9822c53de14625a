import pytest

from erlens.core.cases.browser_edits import ChangedElsewhere, DetailEdit, apply_once
from erlens.core.cases.case import change_details
from erlens.core.store.slides import add_slide
from erlens.models.errors import UserError
from tests.cases.support import case, pictures


@pytest.fixture
def record(workspace, tmp_path):
    return add_slide(workspace, *pictures(tmp_path / "slides", "a.png"))


def test_an_edit_that_was_undone_is_not_applied_again(workspace, record):
    edit = DetailEdit(id="a" * 32, field="notes", value="DCIS", replaces=[""])
    apply_once(workspace, record.id, edit)
    assert case(workspace, record).details.notes == "DCIS"
    change_details(workspace, record.id, notes="")
    apply_once(workspace, record.id, edit)
    assert case(workspace, record).details.notes == ""


def test_an_edit_replaces_only_what_its_user_saw(workspace, record):
    change_details(workspace, record.id, age=60)
    with pytest.raises(ChangedElsewhere) as conflict:
        apply_once(
            workspace, record.id, DetailEdit(id="a" * 32, field="age", value=50, replaces=[None])
        )
    assert conflict.value.stored == case(workspace, record).details.age == 60


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("age", 5),
        ("age", "50"),
        ("stage", 9),
        ("er", "x"),
        ("size", 0),
        ("nodes", 1.5),
        ("ki67", 101),
        ("reviewed_on", "2027-02-30"),
        ("notes", None),
        ("notes", "x" * 2001),
    ],
    ids=lambda value: str(value)[:8],
)
def test_an_impossible_value_is_refused(workspace, record, field, value):
    before = case(workspace, record).details
    edit = DetailEdit(id="a" * 32, field=field, value=value, replaces=[None, ""])
    with pytest.raises(UserError, match=" takes "):
        apply_once(workspace, record.id, edit)
    assert case(workspace, record).details == before

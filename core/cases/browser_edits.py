"""Edits that a browser keeps until they are saved. One may arrive late or twice; it counts once."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from erlens.core.analysis.regions import Region
from erlens.core.cases.case import case_of, change_details
from erlens.core.cases.details import MAX_NOTES
from erlens.core.cohorts.vocabulary import NEGATIVE, POSITIVE, STAGE_NAMES
from erlens.core.store.corrections import edit_regions
from erlens.core.store.slides import load_record
from erlens.core.survival.risk import AGES
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.models.storage import write_atomically

Value = int | str | None
EditId = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
_RECEPTOR = (None, POSITIVE, NEGATIVE)
_ALLOWED = {
    "age": (None, *range(AGES[0], AGES[1] + 1)),
    "stage": (None, *STAGE_NAMES),
    "er": _RECEPTOR,
    "her2": _RECEPTOR,
}


class ChangedElsewhere(UserError):
    def __init__(self, stored: Value) -> None:
        super().__init__("This was changed elsewhere.")
        self.stored = stored


class RegionEdit(BaseModel, extra="forbid"):
    id: EditId
    add: list[Region] = []
    remove: list[Region] = []

    def apply(self, workspace: Workspace, slide_id: str) -> None:
        edit_regions(workspace, slide_id, add=self.add, remove=self.remove)


class DetailEdit(BaseModel, extra="forbid"):
    id: EditId
    field: Literal["age", "stage", "er", "her2", "notes"]
    value: Value
    # What it may replace: the value that the user saw, and those that they have sent since.
    replaces: list[Value]

    def apply(self, workspace: Workspace, slide_id: str) -> None:
        details = case_of(workspace, load_record(workspace, slide_id)).details
        if (stored := getattr(details, self.field)) == self.value:
            return
        if stored not in self.replaces:
            raise ChangedElsewhere(stored)
        if self.field == "notes":
            # Grouping joins notes, which can make them longer than could be typed.
            longest = max(MAX_NOTES, len(stored))
            if not isinstance(self.value, str) or len(self.value) > longest:
                raise UserError(f"Notes are text of up to {longest:,} characters.")
        elif self.value not in _ALLOWED[self.field]:
            raise UserError(f"That is not a possible {self.field}.")
        change_details(workspace, slide_id, **{self.field: self.value})


def apply_once(workspace: Workspace, slide_id: str, edit: RegionEdit | DetailEdit) -> None:
    """Its answer may have been lost, and a second go must not bring back what was undone since."""
    with workspace.lock():
        file = workspace.slides / load_record(workspace, slide_id).id / "applied_edits.txt"
        applied = file.read_bytes().split() if file.exists() else []
        if edit.id.encode() not in applied:
            edit.apply(workspace, slide_id)
            write_atomically(file, b"\n".join([*applied, edit.id.encode()]))

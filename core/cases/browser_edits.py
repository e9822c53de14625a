"""Edits that a browser keeps until they are saved. One may arrive late or twice; it counts once."""

from dataclasses import replace
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field

from erlens.core.analysis.regions import Region
from erlens.core.cases.case import case_of, change_details
from erlens.core.cases.detail_fields import FIELDS
from erlens.core.store.annotations import Annotation
from erlens.core.store.corrections import edit_annotations, edit_regions
from erlens.core.store.slides import load_record
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.models.storage import write_atomically

Value = int | float | str | None
Drawn = TypeVar("Drawn", Region, Annotation)
EditId = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]


class ChangedElsewhere(UserError):
    def __init__(self, stored: Value) -> None:
        super().__init__("This was changed elsewhere.")
        self.stored = stored


class RegionEdit(BaseModel, extra="forbid"):
    """Of what is drawn on a slide. The viewer undoes regions and annotations in one order."""

    id: EditId
    add: list[Region] | list[Annotation] = []
    remove: list[Region] | list[Annotation] = []

    def apply(self, workspace: Workspace, slide_id: str) -> None:
        if any(regions := self._only(Region)):
            edit_regions(workspace, slide_id, *regions)
        if any(annotations := self._only(Annotation)):
            edit_annotations(workspace, slide_id, *annotations)

    def _only(self, kind: type[Drawn]) -> list[list[Drawn]]:
        return [[each for each in own if isinstance(each, kind)] for own in (self.add, self.remove)]


class DetailEdit(BaseModel, extra="forbid"):
    id: EditId
    field: str = Field(pattern=f"^({'|'.join(FIELDS)})$")
    value: Value
    # What it may replace: the value that the user saw, and those that they have sent since.
    replaces: list[Value]

    def apply(self, workspace: Workspace, slide_id: str) -> None:
        details = case_of(workspace, load_record(workspace, slide_id)).details
        if (stored := getattr(details, self.field)) == self.value:
            return
        if stored not in self.replaces:
            raise ChangedElsewhere(stored)
        field = FIELDS[self.field]
        if field.kind == "text":
            # Grouping joins texts, which can make them longer than could be typed.
            field = replace(field, limits=(0, max(field.limits[1], len(stored))))
        if not field.allows(self.value):
            raise UserError(field.rule)
        change_details(workspace, slide_id, **{self.field: self.value})


def apply_once(workspace: Workspace, slide_id: str, edit: RegionEdit | DetailEdit) -> None:
    """Its answer may have been lost, and a second go must not bring back what was undone since."""
    with workspace.lock():
        file = workspace.slides / load_record(workspace, slide_id).id / "applied_edits.txt"
        applied = file.read_bytes().split() if file.exists() else []
        if edit.id.encode() not in applied:
            edit.apply(workspace, slide_id)
            write_atomically(file, b"\n".join([*applied, edit.id.encode()]))

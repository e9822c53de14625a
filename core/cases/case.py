"""A case: one patient's slides, with what is known of the patient."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from erlens.core.access import may_read
from erlens.core.cases.detail_fields import DETAIL_TITLES, FIELDS
from erlens.core.cases.details import (
    Details,
    details_path,
    save_details,
    stored_details,
)
from erlens.core.history import Change
from erlens.core.patient_ids import barcode_patient
from erlens.core.progress import Progress
from erlens.core.slides.formats import find_slides
from erlens.core.store.analyses import stored_or_analysed
from erlens.core.store.models import active_models
from erlens.core.store.slides import (
    SlideRecord,
    add_slide,
    all_records,
    is_replaced,
    load_record,
)
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError


@dataclass(frozen=True)
class Case:
    key: str
    slides: list[SlideRecord]
    details: Details

    @property
    def patient(self) -> str:
        """Empty for a slide that has not been given to a patient."""
        return self.slides[0].patient_name

    @property
    def title(self) -> str:
        return self.patient or self.slides[0].name

    @property
    def synthetic(self) -> bool:
        return self.slides[0].synthetic


def is_present(record: SlideRecord) -> bool:
    return may_read(Path(record.path)) and not is_replaced(record)


def case_of(workspace: Workspace, record: SlideRecord, known: Sequence[SlideRecord] = ()) -> Case:
    """`known` has the case's records, from a caller who has listed the workspace already."""
    key = record.case_key
    known = known or (all_records(workspace) if record.patient_name else [])
    others = [other for other in known if other.case_key == key and other.id != record.id]
    slides = sorted([record, *filter(is_present, others)], key=lambda slide: slide.name.casefold())
    return Case(key, slides, details_of(workspace, slides))


def analysed_case(workspace: Workspace, path: Path, progress: Progress) -> Case:
    """The case of a slide. Those of its folder with the same barcode are part of it."""
    record = add_slide(workspace, path)
    for other in find_slides(Path(record.path).parent) if record.patient_name else ():
        if barcode_patient(other.name) == record.patient_name:
            add_slide(workspace, other)
    for slide in case_of(workspace, record).slides:
        # Another slide that cannot be analysed is listed as such.
        with nullcontext() if slide.id == record.id else suppress(UserError):
            stored_or_analysed(
                workspace, slide, active_models(workspace, slide.synthetic), progress
            )
    return case_of(workspace, load_record(workspace, record.id))


def details_of(workspace: Workspace, slides: Sequence[SlideRecord]) -> Details:
    """A slide's own details stand in, as when its file is renamed to a barcode."""
    own = (stored_details(workspace, slide.own_key) for slide in slides)
    stored = stored_details(workspace, slides[0].case_key) or next(
        (details for details in own if details and details != Details()), None
    )
    first = next((slide for slide in slides if slide.age or slide.stage), slides[0])
    return stored or Details(age=first.age, stage=first.stage)


def change_details(workspace: Workspace, slide_id: str, **changes: Any) -> None:
    """Only the named fields change, so two tabs can each set their own."""
    with workspace.lock():
        case = case_of(workspace, load_record(workspace, slide_id))
        if changed := [name for name, new in changes.items() if getattr(case.details, name) != new]:
            action = f"Changed {', '.join(_described(name, changes[name]) for name in changed)}"
            files = tuple(slide.path for slide in case.slides)
            change = Change(action=action, subject=case.title, slides=files)
            with workspace.transaction(change) as history:
                save_details(workspace, case.key, Details(**dict(case.details) | changes))
                # Details that stood in for the case's have now become them.
                for key in {slide.own_key for slide in case.slides} - {case.key}:
                    if stored_details(workspace, key) == case.details:
                        history.remove(details_path(workspace, key))


def _described(field: str, value: Any) -> str:
    if field in FIELDS and FIELDS[field].private:
        return DETAIL_TITLES[field]
    shown = FIELDS[field].words(value) if field in FIELDS and value is not None else value
    return f"{DETAIL_TITLES[field]} to {shown or 'blank'}"

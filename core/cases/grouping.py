"""Gives slides to patients, by hand or from a table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from erlens.core.cases.case import details_of
from erlens.core.cases.detail_fields import DETAIL_TITLES
from erlens.core.cases.details import (
    Details,
    merged,
    save_details,
    stored_details,
)
from erlens.core.cases.table_details import detail_columns
from erlens.core.cases.worklist import Entry
from erlens.core.cohorts.columns import ColumnReader
from erlens.core.cohorts.fields import FIELD_TITLES, match_columns
from erlens.core.cohorts.pathology import read_pathology
from erlens.core.cohorts.patients import clinical_values
from erlens.core.cohorts.questions import Answers, require_answers
from erlens.core.cohorts.receptors import read_receptor
from erlens.core.cohorts.rows import keep_apart, read_rows
from erlens.core.cohorts.slide_matching import (
    Match,
    match_slides,
    require_no_copies,
    require_one_patient,
)
from erlens.core.cohorts.slide_rows import require_patient_column
from erlens.core.cohorts.tables import Table
from erlens.core.cohorts.vocabulary import EQUIVOCAL, her2_status
from erlens.core.history import Change
from erlens.core.patient_ids import patient_key, patient_name, spelling
from erlens.core.progress import Progress
from erlens.core.store.slides import (
    SlideRecord,
    add_slide,
    all_records,
    changing_record,
    ids_by_path,
    load_record,
)
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError

_FIELDS = (
    "patient",
    "age",
    "stage",
    "t_category",
    "n_category",
    "m_category",
    "er",
    "her2",
    "her2_ish",
)


class Grouping(BaseModel):
    # By the slide's path.
    patients: dict[str, str]
    # By patient, then by field.
    details: dict[str, dict[str, int | float | str]] = {}
    notes: list[str] = []


@dataclass(frozen=True)
class GroupingTable:
    reader: ColumnReader
    # By line: the cells, with one spelling of each "patient"; and each field of a case.
    rows: pd.DataFrame
    details: dict[str, pd.Series]
    # Why a column was not used.
    doubts: list[str]


def assign(workspace: Workspace, patients: Mapping[str, str]) -> None:
    """Patients by slide id; an empty name takes a slide out of its case.

    Details move only with a whole case: a slide that was misfiled must not take them along. Those
    of a case that is broken up stay under its name, for whichever slides are given that name.
    """
    names = {slide: " ".join(name.split()) for slide, name in patients.items()}
    with workspace.transaction(_change(workspace, names)):
        before: dict[str, list[SlideRecord]] = defaultdict(list)
        after: dict[str, str] = {}
        # An earlier release's case 055 is kept under 55, and must make way for a patient 55.
        numbers = {patient_key(name) for name in names.values() if name.isdigit()}
        for record in all_records(workspace):
            before[record.case_key].append(record)
            if not record.keeps_zeros and patient_key(record.patient) in numbers:
                names.setdefault(record.id, record.patient)
            change = (
                {"patient": names[record.id], "keeps_zeros": True} if record.id in names else {}
            )
            after[record.id] = record.model_copy(update=change).case_key
        _move_details(workspace, before, after, {after[s]: name for s, name in names.items()})
        for slide, name in names.items():
            with changing_record(workspace, slide) as record:
                if record.case_key != after[slide]:
                    record.age = record.stage = None
                record.patient, record.keeps_zeros = name, True


def _change(workspace: Workspace, names: Mapping[str, str]) -> Change:
    slides = [load_record(workspace, slide) for slide in names]
    patients = list(dict.fromkeys(filter(None, names.values())))
    count = f"{len(slides):,} slide{'s' * (len(slides) != 1)}"
    named = patients or [slide.name for slide in slides]
    subject = ", ".join(named[:3]) + f" and {len(named) - 3:,} more" * (len(named) > 3)
    action = f"{'Grouped' if patients else 'Ungrouped'} {count}"
    return Change(action=action, subject=subject, slides=tuple(slide.path for slide in slides))


def _move_details(
    workspace: Workspace,
    before: Mapping[str, list[SlideRecord]],
    after: Mapping[str, str],
    titles: Mapping[str, str],
) -> None:
    """`before` has each case's slides, `after` each slide's case, and `titles` the cases' names."""
    moves = {(key, after[s.id]) for key in before for s in before[key] if after[s.id] != key}
    involved = sorted({key for move in moves for key in move})
    parts: dict[str, list[Details]] = defaultdict(list)
    for key in involved:
        targets = {after[slide.id] for slide in before.get(key, ())}
        found = details_of(workspace, before[key]) if targets else stored_details(workspace, key)
        parts[targets.pop() if len(targets) == 1 else key] += filter(None, [found])
    # Blank ones too, so that an earlier edit cannot be redone on whoever has the name now.
    for key in involved:
        save_details(workspace, key, merged(titles.get(key, ""), parts[key]))


def read_grouping(table: Table, answers: Answers) -> GroupingTable:
    """Read as a cohort's table is, but with no questions about columns that a case does not use."""
    unused = {field: "" for field in FIELD_TITLES if field not in _FIELDS}
    rows = read_rows(table, unused, answers, keep_empty=True)
    require_patient_column(table, rows.matched)
    keep_apart([rows])
    names = rows.names.map(patient_name).groupby(rows.keys).transform("first")
    values = clinical_values(rows)
    if "her2_ish" in values:
        values["her2"] = her2_status(values.get("her2", values["her2_ish"]), values["her2_ish"])
    cells = rows.reader.table.cells
    pathology, doubts = read_pathology(cells)
    if column := match_columns(cells.columns).get("pr"):
        # A risk can do without PR, so a doubt about it stops no grouping.
        reader = ColumnReader(rows.reader.table, answers)
        pr = read_receptor(reader, column, her2=False)
        if all(question.answer for question in reader.questions):
            values["pr"] = pr
        else:
            doubts.append(f"'{column}' is not used: write its values as positive or negative.")
    details = detail_columns(values | dict(pathology.items()))
    return GroupingTable(rows.reader, cells.assign(patient=names), details, doubts)


def grouping_from(table: GroupingTable, entries: Sequence[Entry]) -> tuple[Grouping, list[Match]]:
    """The table overrules earlier groupings, so a match says where it moves a slide."""
    require_answers(table.reader.questions)
    name, rows = table.reader.table.name, table.rows
    matches = match_slides([entry.path for entry in entries], rows)
    require_one_patient(matches, name)
    patients = {str(m.slide): m.patient for m in matches if m.patient}
    grouping = Grouping(patients=patients, notes=table.doubts)
    if not grouping.patients:
        example = "".join(f" {m.slide.name}: {m.reason}." for m in matches[:1])
        raise UserError(
            f"No row of {name} matches a slide in this folder.{example} List the files' names in "
            "a column headed 'slide'."
        )
    if unlisted := len(matches) - len(grouping.patients):
        grouping.notes.append(f"Slides that are not in the table: {unlisted:,}.")
    for field, values in table.details.items():
        title = DETAIL_TITLES[field]
        for patient, own in values.groupby(rows["patient"]).unique().items():
            if len(own) > 1:
                grouping.notes.append(f"The rows of {patient} differ in {title}: not used.")
            elif own[0] == EQUIVOCAL:
                grouping.notes.append(f"{title} is equivocal for {patient}: not used.")
            else:
                grouping.details.setdefault(spelling(patient), {})[field] = own.tolist()[0]
    remarks = dict.fromkeys(table.reader.remarks)
    grouping.notes += [f"Line {r.line}, '{r.value}': {r.reason}." for r in remarks]
    return grouping, [
        match.remarking(f"Until now it belonged to {entry.patient}")
        if match.patient and spelling(entry.patient) not in ("", spelling(match.patient))
        else match
        for match, entry in zip(matches, entries, strict=True)
    ]


def group_job(workspace: Workspace, grouping: dict[str, Any], progress: Progress) -> list[str]:
    """Returns what the user should know. A table fills in details, and never overwrites them."""
    plan = Grouping(**grouping)
    files, known = [], ids_by_path(workspace)
    for done, (path, patient) in enumerate(plan.patients.items()):
        progress(done / len(plan.patients), f"Slide {done + 1:,} of {len(plan.patients):,}")
        try:
            record = add_slide(workspace, Path(path), known)
        except UserError as error:
            plan.notes.append(str(error))
            continue
        files.append((record.id, record.name, patient))
    require_no_copies(files)
    patients = {slide: patient for slide, _, patient in files}
    with workspace.transaction(_change(workspace, patients)):
        assign(workspace, patients)
        for record in {r.case_key: r for r in all_records(workspace) if r.id in patients}.values():
            kept = details_of(workspace, [record])
            given = plan.details.get(spelling(record.patient), {})
            plan.notes += [
                f"{record.patient} keeps the saved {DETAIL_TITLES[field]}, not the table's."
                for field, value in given.items()
                if kept.known(field) not in (None, value)
            ]
            if new := {field: v for field, v in given.items() if kept.known(field) is None}:
                save_details(workspace, record.case_key, kept.model_copy(update=new))
    return [f"Slides grouped: {len(patients):,}.", *plan.notes]

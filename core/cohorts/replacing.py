"""What was added to a cohort since its import goes over to the table that replaces it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from erlens.core.cohorts.classes import with_classes, with_own_classes, would_lose
from erlens.core.cohorts.cohort import (
    Cohort,
    expression_path,
    keys_among,
    save_cohort,
    save_expression,
    stored_cohort,
    stored_expression,
)
from erlens.core.cohorts.identifiers import is_numbered
from erlens.core.patient_ids import patient_keys, patient_name
from erlens.core.workspace import Workspace

_FURTHER_CLASS = re.compile(r"(eeres|emt)_class(_\d+)")


@dataclass(frozen=True)
class Replacement:
    cohort: Cohort
    # What is kept and what is not, as sentences.
    notes: list[str] = field(default_factory=list)
    # Where the kept expression needs a new file: each patient's key in it, to their new key.
    expression_keys: Mapping[str, str] = field(default_factory=dict)


def plan_replacement(workspace: Workspace, cohort: Cohort) -> Replacement:
    """`cohort`, with what the stored one of its name can give it. Nothing is written."""
    earlier = stored_cohort(workspace, cohort.about.name)
    if earlier is None:
        return Replacement(cohort)
    keys, why = _same_patients(earlier, cohort)
    notes = [
        f"Of the {len(earlier.patients):,} patients in the earlier '{earlier.about.name}', "
        f"{len(keys):,} are found in the new table.{why}"
    ] * (len(keys) < len(earlier.patients))
    carried = Cohort(cohort.about.model_copy(deep=True), cohort.patients.copy())
    notes += _carry_scores(earlier, carried, keys)
    about, renamed = carried.about, {}
    if earlier.about.expression and not about.expression:
        held = _with_expression(workspace, earlier)
        kept = {key: keys[key] for key in held if key in keys}
        notes += _account("Expression", len(kept), len(held))
        if kept:
            about.expression = earlier.about.expression
            renamed = {} if list(kept.values()) == held else kept
    if about.signature_columns and not about.expression_notes:
        about.expression_notes = earlier.about.expression_notes
    if earlier.about.slides and not about.slides:
        known = set(cohort.patients["patient"])
        about.slides = [s for s in earlier.about.slides if patient_name(s.name) in known]
        total = len(earlier.about.slides)
        notes += _account("The list of slides on a server", len(about.slides), total, "slides")
    return Replacement(Cohort(about, _classed(carried)), notes, renamed)


def store_cohort(workspace: Workspace, cohort: Cohort, replace: bool) -> Replacement:
    """Saves a cohort that was read from tables."""
    with workspace.lock():
        planned = plan_replacement(workspace, cohort) if replace else Replacement(cohort)
        about, keys = planned.cohort.about, planned.expression_keys
        if keys:
            log2 = stored_expression(workspace, about.expression).T
            about.expression = save_expression(workspace, log2.loc[list(keys)].rename(index=keys))
        save_cohort(workspace, planned.cohort, replace)
    return planned


def _same_patients(earlier: Cohort, cohort: Cohort) -> tuple[dict[str, str], str]:
    """Each one's earlier key to their new one, and the reason if they cannot be told."""
    if is_numbered(earlier) or is_numbered(cohort):
        return {}, " Patients who were numbered in place of their names cannot be recognised."
    if earlier.about.synthetic != cohort.about.synthetic:
        return {}, " Synthetic patients are never taken for real ones."
    before = earlier.patients["patient"]
    pairs = zip(patient_keys(before), keys_among(before, cohort.patients["patient"]), strict=True)
    return {old: new for old, new in pairs if new}, ""


def _carry_scores(earlier: Cohort, cohort: Cohort, keys: Mapping[str, str]) -> list[str]:
    """Into `cohort`. Its own columns are never overwritten, nor mixed with stored ones."""
    was, about, patients = earlier.about, cohort.about, cohort.patients
    stored = earlier.patients.set_axis(patient_keys(earlier.patients["patient"]))
    added = [
        column
        for column in stored
        if column in (*was.scores, *was.signature_columns) and not _FURTHER_CLASS.fullmatch(column)
    ]
    moved = stored.loc[list(keys), added].rename(index=keys)
    moved = moved.reindex(patient_keys(patients["patient"])).set_axis(patients.index)
    notes = []
    for column in added:
        values, name, title = moved[column], column, earlier.title(column)
        notes += _account(title, values.count(), stored[column].count())
        if not values.count():
            continue
        if column in patients and would_lose(values, patients[column]):
            names = (f"{column}_{number}" for number in count(2))
            name = next(free for free in names if free not in patients and free not in stored)
            about.titles[name] = f"{title}, kept as {name}"
            notes.append(f"The new table has other values of {title}: the earlier are in {name}.")
        elif column in was.titles:
            about.titles[name] = title
        if name not in patients:
            patients[name] = values
        if column in was.scores:
            about.scores[name] = was.scores[column]
        else:
            about.signature_columns.append(name)
    for column in filter(_FURTHER_CLASS.fullmatch, was.signature_columns):
        if column.replace("_class", "") in about.signature_columns:
            about.signature_columns.append(column)
            about.titles[column] = earlier.title(column)
    return notes


def _classed(cohort: Cohort) -> pd.DataFrame:
    """Classes are cut again, as they depend on who is in the cohort and who is ER-positive."""
    patients = with_classes(cohort.patients)
    for found in filter(None, map(_FURTHER_CLASS.fullmatch, cohort.about.signature_columns)):
        score, suffix = found.groups()
        classes = with_own_classes(patients, patients[score + suffix].to_frame(score))
        if f"{score}_class" in classes:
            patients[found[0]] = classes[f"{score}_class"]
    return patients


def _with_expression(workspace: Workspace, cohort: Cohort) -> list[str]:
    """The patients' keys. A matrix that is lost or damaged must not hold a replacement up."""
    try:
        with np.load(expression_path(workspace, cohort.about.expression)) as stored:
            return stored["patients"].tolist()
    except (FileNotFoundError, BadZipFile, ValueError, EOFError):
        return []


def _account(what: str, kept: int, total: int, unit: str = "patients") -> list[str]:
    if kept == total:
        return [f"{what}: kept for all {total:,} {unit}."] * bool(total)
    return [f"{what}: kept for {kept:,} of {total:,} {unit}, and dropped for {total - kept:,}."]

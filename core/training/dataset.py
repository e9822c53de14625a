"""Slides or feature files, matched to labelled patients."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from erlens.core.access import may_read
from erlens.core.cohorts.classes import EPI, INTERMEDIATE, MES
from erlens.core.cohorts.cohort import Cohort, RemoteFile
from erlens.core.cohorts.joining import Choices, join, read_parts
from erlens.core.cohorts.library import open_cohort
from erlens.core.cohorts.patients import OUTCOME_COLUMNS, PatientTable
from erlens.core.cohorts.selection import is_numeric, levels
from erlens.core.cohorts.slide_names import file_key, slide_column, slide_columns, slide_owners
from erlens.core.cohorts.tables import read_bytes, read_files
from erlens.core.cohorts.values import is_missing, plain
from erlens.core.cohorts.vocabulary import POSITIVE
from erlens.core.patient_ids import is_primary_tumour, owner_of, patient_key, source_site
from erlens.core.slides.formats import find_slides, fingerprint
from erlens.core.store.feature_files import FEATURE_SUFFIXES
from erlens.core.workspace import Workspace
from erlens.models.card import Task
from erlens.models.errors import UserError
from erlens.models.roster import Roster

_SITE_COLUMN = re.compile(r"site|hospital|cent(re|er)|institution")


@dataclass(frozen=True)
class Input:
    source: Path | RemoteFile
    patient: str

    @property
    def name(self) -> str:
        return self.source.name


@dataclass(frozen=True)
class Target:
    column: str
    task: Task
    classes: tuple[str, str]
    # By patient key. `value` is what is learnt; `label` is 0, 1, or missing in a middle third.
    value: pd.Series
    label: pd.Series

    @property
    def continuous(self) -> bool:
        return self.value.nunique() > 2


@dataclass(frozen=True)
class Dataset:
    cohort: Cohort
    # The cohort's rows by patient key, with "site" and "in_population".
    patients: pd.DataFrame
    inputs: list[Input]
    unmatched: list[str]
    # The labels' own headings, to the fields that they became.
    renamed: Mapping[str, str]

    def with_outcomes(self, by_patient: pd.DataFrame) -> pd.DataFrame:
        return by_patient.join(self.patients[self.patients.columns.intersection(OUTCOME_COLUMNS)])

    def marks(self, files: Iterable[str]) -> dict[str, list[str]]:
        """What these files' patients are known again by: their key, and their files' content."""
        wanted = set(files)
        marks: dict[str, list[str]] = {}
        for item in (item for item in self.inputs if item.name in wanted):
            source = item.source
            content = fingerprint(source) if isinstance(source, Path) else source.md5 or source.url
            marks.setdefault(item.patient, [item.patient]).append(content)
        return marks

    def target(self, name: str, task: Task | None = None, usual: Task | None = None) -> Target:
        """With no `task`, the column's name decides, and failing that the recipe's `usual`."""
        column = self.renamed.get(plain(name)) or self.cohort.column(name)
        values = self.patients[column].dropna()
        task = task or _task_of(column) or usual or "other"
        kinds = [kind for kind in levels(values) if kind != INTERMEDIATE]
        if len(kinds) == 2:
            label = values.map({kinds[0]: 0.0, kinds[1]: 1.0}).dropna()
            names = [kind if isinstance(kind, str) else f"{kind:g}" for kind in kinds]
            return Target(column, task, (names[0], names[1]), label, label)
        if len(kinds) < 2 or not is_numeric(values):
            raise UserError(
                f"'{column}' has {len(kinds)} different values. A target is a number, "
                "or has two classes."
            )
        if task != "mes_epi":
            return Target(
                column, task, ("Low", "High"), values, (values > values.median()).astype(float)
            )
        low, high = values[self.patients["in_population"]].quantile([1 / 3, 2 / 3])
        label = pd.Series(np.select([values < low, values > high], [0, 1], np.nan), values.index)
        return Target(column, task, (EPI, MES), values, label)


def roster_of(marks: Mapping[str, Sequence[str]]) -> Roster:
    return Roster.of(mark for own in marks.values() for mark in own)


def load_dataset(
    workspace: Workspace,
    inputs: str | None,
    labels: str | None,
    cohort: str | None,
    answers: Mapping[str, Sequence[str]] | None = None,
) -> Dataset:
    """Labels are a table or a cohort. With no folder, the cohort's listed slides are used."""
    if bool(labels) == bool(cohort):
        raise UserError(
            "The labels are either a table or a cohort. Give one.", "--labels or --cohort"
        )
    known, renamed = (
        labels_cohort(Path(labels), read_labels(Path(labels), answers or {}))
        if labels
        else (open_cohort(workspace, cohort or ""), {})
    )
    owners = slide_owners(known.patients)
    patients = known.patients.set_index(known.patients["patient"].map(patient_key).rename(None))
    named = next((c for c in patients if _SITE_COLUMN.fullmatch(plain(c))), None)
    sites = patients[named].astype(object) if named else patients["patient"].map(source_site)
    er = patients.get("er", pd.Series(np.nan, patients.index))
    patients = patients.assign(
        site=sites.astype(str).where(sites.notna(), "unknown"),
        in_population=(er == POSITIVE) | er.isna().all(),
    )
    sources: Sequence[Path | RemoteFile] = (
        find_inputs(Path(inputs)) if inputs else known.about.slides
    )
    if not sources:
        raise UserError("There are no slides or feature files to read. Name their folder.")
    matched, unmatched = [], []
    for source in sources:
        stem = Path(source.name).stem
        patient = owners.get(file_key(source.name)) or owner_of(stem, patients.index)
        if patient and patient in patients.index and is_primary_tumour(stem):
            matched.append(Input(source, patient))
        else:
            unmatched.append(source.name)
    if not matched:
        remedy = (
            f"correct the labels' '{listed}' column, which gives none of them a patient"
            if (listed := slide_column(known.patients))
            else "add a 'slide' column to the labels"
        )
        raise UserError(
            f"No file (such as {unmatched[0]}) matches a patient (such as "
            f"{patients['patient'].iloc[0]}). Start each file's name with its patient, or {remedy}."
        )
    return Dataset(known, patients, matched, unmatched, renamed)


def is_feature_file(name: str) -> bool:
    return name.lower().endswith(FEATURE_SUFFIXES)


def find_inputs(folder: Path) -> list[Path]:
    slides = find_slides(folder.expanduser())
    files = sorted(folder.expanduser().glob("[!.]*"))
    features = [path for path in files if is_feature_file(path.name) and may_read(path)]
    if slides and features:
        raise UserError(f"{folder} holds both slides and feature files. Keep them in two folders.")
    return slides or features


def read_labels(path: Path, answers: Mapping[str, Sequence[str]]) -> list[PatientTable]:
    """With the questions that reading it raises."""
    tables = read_files([(path.name, read_bytes(path), "")])
    parts = read_parts(tables, Choices(answers=answers))
    if "patient" in parts[0].matched:
        return parts
    if (slide := slide_column(tables[0].cells)) is None:
        raise UserError(f"{path.name} has no patient column. Give one the heading 'patient'.")
    return read_parts(tables, Choices({tables[0].name: {"patient": slide}}, answers))


def labels_cohort(path: Path, parts: Sequence[PatientTable]) -> tuple[Cohort, dict[str, str]]:
    """Also the table's own headings, to the fields that they became."""
    part, cohort = parts[0], join(path.stem, parts)
    cells = part.reader.table.cells
    keys = cells[part.matched["patient"]].map(patient_key)
    # A patient has one label. Where their rows differ in a column, it is unknown.
    own = cells.columns.intersection(cohort.patients.columns).difference(
        [*part.matched.values(), *slide_columns(cells)]
    )
    differing = cells[own].map(plain).mask(lambda c: c.map(is_missing)).groupby(keys).nunique() > 1
    cohort.patients[own] = cohort.patients[own].mask(
        differing.loc[cohort.patients["patient"].map(patient_key)].to_numpy(bool)
    )
    renamed = {
        plain(column): field for field, column in part.matched.items() if field in cohort.patients
    }
    return cohort, renamed


def _task_of(column: str) -> Task | None:
    name = plain(column).replace("_", " ")
    if re.match(r"emt|mes\b|phenotype", name):
        return "mes_epi"
    return "er_activity" if re.match(r"eeres|(er )?activity", name) else None

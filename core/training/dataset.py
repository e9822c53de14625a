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
from erlens.core.cohorts.library import open_cohort
from erlens.core.cohorts.patients import OUTCOME_COLUMNS
from erlens.core.cohorts.response import RESPONSES, resistance
from erlens.core.cohorts.selection import is_numeric, levels
from erlens.core.cohorts.slide_matching import Match, Why, require_one_patient
from erlens.core.cohorts.slide_names import listing_columns
from erlens.core.cohorts.slide_rows import table_rows
from erlens.core.cohorts.values import plain
from erlens.core.cohorts.vocabulary import POSITIVE, names_response
from erlens.core.patient_ids import patient_keys, patient_marks, source_site, spelling
from erlens.core.slides.formats import find_slides
from erlens.core.store.feature_files import FEATURE_SUFFIXES
from erlens.core.training.input_matching import content_mark, match_inputs
from erlens.core.training.label_tables import ROWS_DIFFER, labels_cohort, read_labels
from erlens.core.workspace import Workspace
from erlens.models.card import ModelCard, Task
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
    # Each patient's first row as it was given, by the same key.
    cells: pd.DataFrame
    inputs: list[Input]
    # Of every file, used or not.
    matches: list[Match]
    # The labels' own headings, to the fields that they became.
    renamed: Mapping[str, str]

    def with_outcomes(self, by_patient: pd.DataFrame) -> pd.DataFrame:
        return by_patient.join(self.patients[self.patients.columns.intersection(OUTCOME_COLUMNS)])

    def marks(self, files: Iterable[str]) -> dict[str, list[str]]:
        """What these files' patients are known again by: their key, and their files' content."""
        wanted = set(files)
        marks: dict[str, list[str]] = {}
        for item in (item for item in self.inputs if item.name in wanted):
            own = marks.setdefault(item.patient, [item.patient])
            own.extend(filter(None, [content_mark(item.source)]))
        return marks

    def differing(self, column: str) -> list[str]:
        """The patients who have no value here because their rows of the labels differ."""
        remarks = self.cohort.about.unused_values
        return [r.value for r in remarks if (r.column, r.reason) == (column, ROWS_DIFFER)]

    def known_to(self, card: ModelCard) -> set[str]:
        """The patients that a model learnt from, by their identifier or by one of their files."""
        marks = self.marks(item.name for item in self.inputs) if card.trained_on else {}
        names = self.patients["patient"]
        return {
            key for key, own in marks.items() if card.learnt_from(own + patient_marks(names[key]))
        }

    def target(self, name: str, task: Task | None = None, usual: Task | None = None) -> Target:
        """With no `task`, the column's name decides, and failing that the recipe's `usual`."""
        column = self.renamed.get(plain(name)) or self.cohort.column(name)
        values = self.patients[column].dropna()
        task = task or _task_of(column) or usual or "other"
        if (
            task == "mes_epi"
            and names_response(column)
            and (read := resistance(values)) is not None
        ):
            # The high score is Mes, which is claimed to go with resistance.
            return Target(column, task, RESPONSES, read, read)
        kinds = [kind for kind in levels(values) if kind != INTERMEDIATE]
        if len(kinds) == 2:
            label = values.map({kinds[0]: 0.0, kinds[1]: 1.0}).dropna()
            names = [kind if isinstance(kind, str) else f"{kind:g}" for kind in kinds]
            return Target(column, task, (names[0], names[1]), label, label)
        if len(kinds) < 2 or not is_numeric(values):
            some = f" (such as {', '.join(map(str, kinds[:4]))})" * bool(kinds)
            raise UserError(
                f"'{column}' has {len(kinds)} different values{some}. A target is a number, "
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
    if labels:
        parts = read_labels(Path(labels), answers or {})
        known, renamed = labels_cohort(Path(labels), parts)
        # Every row, so that one which is left out cannot hide a slide's second patient.
        rows = pd.concat(map(table_rows, parts), ignore_index=True)
    else:
        known, renamed = open_cohort(workspace, cohort or ""), {}
        rows = known.patients
    patients = known.patients.set_axis(patient_keys(known.patients["patient"]))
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
    matches = match_inputs(workspace, sources, rows)
    require_one_patient(matches, Path(labels).name if labels else f"'{known.about.name}'")
    keys = dict(zip(patients["patient"].map(spelling), patients.index, strict=True))
    matches = [
        m.refused(Why.LEFT_OUT, m.patient) if m.patient and spelling(m.patient) not in keys else m
        for m in matches
    ]
    matched = [
        Input(source, keys[spelling(match.patient)])
        for source, match in zip(sources, matches, strict=True)
        if match.patient
    ]
    if not matched:
        remedy = (
            f"correct the labels' '{listing[0]}' column"
            if (listing := listing_columns(rows))
            else "add a 'slide' column to the labels"
        )
        raise UserError(
            f"No file matches a patient (such as {patients['patient'].iloc[0]}). "
            f"{matches[0].slide.name}: {matches[0].reason}. Rename the files, or {remedy}."
        )
    cells = rows.groupby(rows["patient"].map(spelling).map(keys).rename(None), sort=False).first()
    return Dataset(known, patients, cells, matched, matches, renamed)


def is_feature_file(name: str) -> bool:
    return name.lower().endswith(FEATURE_SUFFIXES)


def find_inputs(folder: Path) -> list[Path]:
    slides = find_slides(folder.expanduser())
    files = sorted(folder.expanduser().glob("[!.]*"))
    features = [path for path in files if is_feature_file(path.name) and may_read(path)]
    if slides and features:
        raise UserError(f"{folder} holds both slides and feature files. Keep them in two folders.")
    return slides or features


def _task_of(column: str) -> Task | None:
    name = plain(column).replace("_", " ")
    if re.match(r"emt|mes\b|phenotype", name):
        return "mes_epi"
    return "er_activity" if re.match(r"eeres|(er )?activity", name) else None

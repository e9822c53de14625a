"""A case's details as a table or a cohort gives them."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from erlens.core.cases.case import Case, case_of, change_details
from erlens.core.cases.detail_fields import FIELDS
from erlens.core.cases.details import Details
from erlens.core.cohorts.cohort import cohort_revision, stored_cohort, stored_names
from erlens.core.cohorts.identifiers import is_numbered
from erlens.core.cohorts.pathology import read_pathology
from erlens.core.cohorts.slide_matching import match_slides
from erlens.core.cohorts.vocabulary import EQUIVOCAL
from erlens.core.store.slides import load_record
from erlens.core.workspace import Workspace

_WHOLE = ("age", "stage", "nodes", "grade")
_READ = (*_WHOLE, "stage_prefix", "er", "pr", "her2", "size", "sex")


class CohortDetails(NamedTuple):
    cohort: str
    patient: str
    values: dict[str, Any]

    def lacking(self, details: Details) -> dict[str, Any]:
        return {name: v for name, v in self.values.items() if details.known(name) is None}

    def differing(self, details: Details) -> dict[str, Any]:
        return {name: v for name, v in self.values.items() if details.known(name) not in (None, v)}


def detail_columns(values: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
    """Those of `values` that a case keeps, without their gaps."""
    given = {name: values[name].dropna() for name in FIELDS if name in _READ and name in values}
    if (prefixes := given.get("stage_prefix")) is not None:
        given["stage_prefix"] = prefixes[prefixes.map(FIELDS["stage_prefix"].allows).astype(bool)]
    return {name: own.astype(int) if name in _WHOLE else own for name, own in given.items()}


def cohort_details(workspace: Workspace, case: Case) -> list[CohortDetails]:
    """From each cohort that holds this patient."""
    slides = tuple((slide.path, slide.patient) for slide in case.slides)
    found = (
        _in_cohort(workspace.root, name, cohort_revision(workspace, name), slides, case.synthetic)
        for name in stored_names(workspace)
    )
    return [details for details in found if details]


def fill_details(workspace: Workspace, case: Case, found: CohortDetails) -> None:
    """What another tab has entered meanwhile stays."""
    with workspace.lock():
        record = load_record(workspace, case.slides[0].id)
        change_details(workspace, record.id, **found.lacking(case_of(workspace, record).details))


@lru_cache(maxsize=256)
def _in_cohort(
    root: Path, name: str, revision: str, slides: tuple[tuple[str, str], ...], synthetic: bool
) -> CohortDetails | None:
    cohort = stored_cohort(Workspace(root), name)
    if cohort is None or cohort.about.synthetic != synthetic or is_numbered(cohort):
        return None
    rows = cohort.patients
    matches = match_slides([Path(path) for path, _ in slides], rows, [name for _, name in slides])
    if len(patients := {match.patient for match in matches} - {""}) != 1:
        return None
    line = rows.index[rows["patient"] == (patient := patients.pop())][0]
    clinical = rows.filter(["age", "stage", "stage_prefix", "er", "pr", "her2"])
    columns = detail_columns(dict(clinical.join(read_pathology(rows).values).items()))
    values = {name: own[[line]].tolist()[0] for name, own in columns.items() if line in own}
    return CohortDetails(name, patient, {n: v for n, v in values.items() if v != EQUIVOCAL})

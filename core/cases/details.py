"""What is saved with a case."""

import hashlib
import json
import uuid
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from erlens.core.cohorts.vocabulary import NEGATIVE, POSITIVE
from erlens.core.survival.risk import Patient
from erlens.core.workspace import FORMAT_VERSION, Workspace
from erlens.models.card import ScoreSource
from erlens.models.errors import UserError
from erlens.models.storage import read_document

MAX_NOTES = 2000
_CLINICAL = ("age", "stage", "er", "her2")
DETAIL_TITLES = {
    "age": "age",
    "stage": "stage",
    "er": "ER",
    "her2": "HER2",
    "risk_model": "risk model",
    "notes": "notes",
}


class Details(BaseModel):
    format_version: int = FORMAT_VERSION
    age: int | None = None
    stage: int | None = None
    er: str | None = None
    her2: str | None = None
    risk_model: str | None = None
    notes: str = ""

    def patient(self, activity: float | None, source: ScoreSource | None) -> Patient:
        if self.age is None or self.stage is None:
            raise UserError("Enter the patient's age and stage for a risk.")
        receptors = (self.er or POSITIVE, self.her2 or NEGATIVE)
        return Patient(self.age, self.stage, *receptors, activity, source)

    @property
    def assumptions(self) -> list[str]:
        usual = {"ER-positive": self.er, "HER2-negative": self.her2}
        assumed = " and ".join(status for status, given in usual.items() if not given)
        return [f"The tumour is assumed to be {assumed}."] if assumed else []


def details_path(workspace: Workspace, case_key: str) -> Path:
    """A key holds a patient's name, so it is not the file's name."""
    return workspace.cases / f"{hashlib.sha256(case_key.encode()).hexdigest()[:24]}.json"


def details_files(workspace: Workspace) -> dict[Path, Details]:
    stored = {path: _intact(workspace, path) for path in workspace.cases.glob("[!.]*.json")}
    return {path: details for path, details in stored.items() if details}


def blank_files(workspace: Workspace) -> list[Path]:
    return [path for path, details in details_files(workspace).items() if details == Details()]


def stored_details(workspace: Workspace, case_key: str) -> Details | None:
    return _intact(workspace, details_path(workspace, case_key))


def save_details(workspace: Workspace, case_key: str, details: Details) -> None:
    _write(workspace, details_path(workspace, case_key), details)


def cases_using(workspace: Workspace, risk_model: str) -> dict[Path, Details]:
    return {
        p: kept for p, kept in details_files(workspace).items() if kept.risk_model == risk_model
    }


def forget_risk_model(workspace: Workspace, name: str) -> None:
    with workspace.lock():
        for path, details in cases_using(workspace, name).items():
            _write(workspace, path, details.model_copy(update={"risk_model": None}))


def _intact(workspace: Workspace, path: Path) -> Details | None:
    return workspace.intact(path, partial(read_document, kind=Details), Path.read_bytes)


def _write(workspace: Workspace, path: Path, details: Details) -> None:
    """No two versions are alike, so an undo cannot take another patient's for its own."""
    workspace.history.write(path, json.dumps(dict(details) | {"revision": uuid.uuid4().hex}))


def merged(patient: str, parts: Sequence[Details]) -> Details:
    """Nothing is dropped: notes are joined, and a contradiction is the user's to settle."""
    fields: dict[str, Any] = {}
    for field in _CLINICAL:
        values = {getattr(part, field) for part in parts} - {None}
        if len(values) > 1:
            raise UserError(
                f"The slides of '{patient}' differ in {DETAIL_TITLES[field]}: "
                f"{' and '.join(sorted(map(str, values)))}. Correct it on their cases, then "
                "group them again."
            )
        fields[field] = next(iter(values), None)
    return Details(
        **fields,
        risk_model=next((part.risk_model for part in parts if part.risk_model), None),
        notes="\n".join(dict.fromkeys(part.notes for part in parts if part.notes)),
    )

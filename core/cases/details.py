"""What is saved with a case."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from erlens.core.cohorts.fields import FIELD_TITLES
from erlens.core.cohorts.vocabulary import NEGATIVE, POSITIVE
from erlens.core.survival.risk import Patient
from erlens.core.workspace import FORMAT_VERSION, Workspace
from erlens.models.card import ScoreSource
from erlens.models.errors import UserError
from erlens.models.storage import read_document, write_atomically

MAX_NOTES = 2000
_CLINICAL = ("age", "stage", "er", "her2")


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


def stored_details(workspace: Workspace, case_key: str) -> Details | None:
    path = details_path(workspace, case_key)
    return read_document(path, Details) if path.exists() else None


def save_details(workspace: Workspace, case_key: str, details: Details) -> None:
    write_atomically(details_path(workspace, case_key), details.model_dump_json())


def cases_using(workspace: Workspace, risk_model: str) -> dict[Path, Details]:
    stored = {path: read_document(path, Details) for path in workspace.cases.glob("[!.]*.json")}
    return {path: details for path, details in stored.items() if details.risk_model == risk_model}


def forget_risk_model(workspace: Workspace, name: str) -> None:
    with workspace.lock():
        for path, details in cases_using(workspace, name).items():
            details.risk_model = None
            write_atomically(path, details.model_dump_json())


def merged(patient: str, parts: Sequence[Details]) -> Details:
    """Nothing is dropped: notes are joined, and a contradiction is the user's to settle."""
    fields: dict[str, Any] = {}
    for field in _CLINICAL:
        values = {getattr(part, field) for part in parts} - {None}
        if len(values) > 1:
            raise UserError(
                f"The slides of '{patient}' differ in {FIELD_TITLES[field]}: "
                f"{' and '.join(sorted(map(str, values)))}. Correct it on their cases, then "
                "group them again."
            )
        fields[field] = next(iter(values), None)
    return Details(
        **fields,
        risk_model=next((part.risk_model for part in parts if part.risk_model), None),
        notes="\n".join(dict.fromkeys(part.notes for part in parts if part.notes)),
    )

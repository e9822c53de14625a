"""What is saved with a case."""

import hashlib
import json
import uuid
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from erlens.core.cases.detail_fields import FIELDS
from erlens.core.cohorts.vocabulary import LEAST_POSITIVE_PERCENT, NEGATIVE, PATHOLOGICAL, POSITIVE
from erlens.core.survival.risk import Patient
from erlens.core.survival.risk_model import REFINING, RiskModel
from erlens.core.workspace import FORMAT_VERSION, Workspace
from erlens.models.card import ScoreSource
from erlens.models.errors import UserError
from erlens.models.storage import read_document

_HER2_SCORES = {"0": NEGATIVE, "1+": NEGATIVE, "3+": POSITIVE}
_LOW_POSITIVE_PERCENT = 10


class IncompleteError(UserError):
    """Something that a risk needs has not been entered."""


class Details(BaseModel):
    """detail_fields.py says what each may hold."""

    format_version: int = FORMAT_VERSION
    age: int | None = None
    sex: str | None = None
    stage: int | None = None
    # None for a pathological stage.
    stage_prefix: str | None = None
    er: str | None = None
    er_percent: float | None = None
    pr: str | None = None
    pr_percent: float | None = None
    her2: str | None = None
    her2_score: str | None = None
    size: float | None = None
    nodes: int | None = None
    grade: int | None = None
    ki67: float | None = None
    tumour_type: str | None = None
    specimen: str | None = None
    side: str | None = None
    accession: str = ""
    reviewer: str = ""
    reviewed_on: str | None = None
    risk_model: str | None = None
    notes: str = ""

    def known(self, name: str) -> Any:
        """A receptor's status follows from its percentage or score, until it is entered."""
        value = getattr(self, name)
        return self._implied(name) if value is None else value

    def _implied(self, name: str) -> str | None:
        if name == "her2":
            return _HER2_SCORES.get(self.her2_score or "")
        percent = {"er": self.er_percent, "pr": self.pr_percent}.get(name)
        return None if percent is None else (NEGATIVE, POSITIVE)[percent >= LEAST_POSITIVE_PERCENT]

    @property
    def is_refined(self) -> bool:
        return all(getattr(self, name) is not None for name in REFINING)

    def patient(
        self, model: RiskModel, activity: float | None, source: ScoreSource | None
    ) -> Patient:
        needed = ["age", *["stage"] * (not model.is_refined), "er", "her2"]
        if lacking := [FIELDS[name].title for name in needed if self.known(name) is None]:
            listed = " and ".join(filter(None, [", ".join(lacking[:-1]), lacking[-1]]))
            raise IncompleteError(f"For a risk, enter the patient's {listed}.")
        # HER2 is exempt, as in-situ hybridisation can overrule its score.
        for name in ("er", "pr"):
            if self._implied(name) not in (None, self.known(name)):
                title = FIELDS[name].title
                raise UserError(f"{title} and its percentage contradict each other. Correct one.")
        given = {name: self.known(name) for name in ("age", "stage", "er", "her2", "sex")}
        refining = {name: self.known(name) for name in (*REFINING, "pr") if model.is_refined}
        prefix = self.stage_prefix or PATHOLOGICAL
        return Patient(
            **given, **refining, activity=activity, activity_source=source, stage_prefix=prefix
        )

    @property
    def cautions(self) -> list[str]:
        low = self.known("er") == POSITIVE and (self.er_percent or 100) <= _LOW_POSITIVE_PERCENT
        return ["With ER this low, the tumour may behave more like an ER-negative one."] * low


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
    """Nothing is dropped: texts are joined, and a contradiction is the user's to settle."""
    fields: dict[str, Any] = {}
    for name, field in FIELDS.items():
        values = list(dict.fromkeys(getattr(part, name) for part in parts))
        values = [value for value in values if value not in (None, "")]
        if field.kind == "text":
            fields[name] = ("\n" if name == "notes" else ", ").join(values)
        elif len(values) > 1 and field.kind != "date":
            raise UserError(
                f"The slides of '{patient}' differ in {field.title}: "
                f"{' and '.join(sorted(map(field.words, values)))}. Correct it on their cases, "
                "then group them again."
            )
        else:
            fields[name] = max(values, default=None)
    chosen = next((part.risk_model for part in parts if part.risk_model), None)
    return Details(**fields, risk_model=chosen)

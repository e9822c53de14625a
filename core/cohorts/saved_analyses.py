"""Analyses that were given a name. Each holds the Cohort page's choices, and no result."""

import hashlib
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from erlens.core.history import Change
from erlens.core.workspace import FORMAT_VERSION, Workspace
from erlens.models.errors import UserError
from erlens.models.storage import newest_first, read_document

# The query of the page's address.
Choices = dict[str, list[str]]


class SavedAnalysis(BaseModel):
    format_version: int = FORMAT_VERSION
    name: str
    choices: Choices


def saved_analyses(workspace: Workspace) -> list[SavedAnalysis]:
    """Newest first."""
    paths = newest_first(workspace.analyses.glob("[!.]*.json"))
    return [analysis for path in paths if (analysis := _stored(workspace, path))]


def save_analysis(workspace: Workspace, name: str, choices: Choices) -> None:
    """A second click finds it saved."""
    analysis = SavedAnalysis(name=" ".join(name.split()), choices=choices)
    if not analysis.name:
        raise UserError("The analysis needs a name.")
    path = _path(workspace, analysis.name)
    with workspace.transaction(
        Change(action="Saved the analysis", subject=analysis.name)
    ) as history:
        if (earlier := _stored(workspace, path)) is None:
            history.write(path, analysis.model_dump_json())
        elif earlier.choices != choices:
            raise UserError(
                f"Another analysis is saved as '{earlier.name}'. Choose another name, or delete it."
            )


def delete_analysis(workspace: Workspace, name: str) -> None:
    change = Change(action="Deleted the analysis", subject=name, removal=True)
    with workspace.transaction(change) as history:
        history.remove(_path(workspace, name))


def _stored(workspace: Workspace, path: Path) -> SavedAnalysis | None:
    return workspace.intact(path, partial(read_document, kind=SavedAnalysis), Path.read_bytes)


def _path(workspace: Workspace, name: str) -> Path:
    return workspace.analyses / f"{hashlib.sha256(name.casefold().encode()).hexdigest()[:16]}.json"

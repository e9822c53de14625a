"""A cohort: a row per patient, and where it came from. Stored as one Parquet file."""

import hashlib
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pathvalidate import sanitize_filename
from pydantic import BaseModel

from erlens.core.cohorts.fields import FIELD_TITLES
from erlens.core.cohorts.values import plain
from erlens.core.cohorts.vocabulary import ENDPOINTS
from erlens.core.history import Change
from erlens.core.patient_ids import Spellings, patient_keys, spelling
from erlens.core.workspace import FORMAT_VERSION, Workspace
from erlens.models.card import ScoreSource
from erlens.models.errors import DamagedError, UserError
from erlens.models.storage import newest_first, parse_document, replacing, until_changed

_ABOUT_KEY = b"erlens"
_TITLES = FIELD_TITLES | {
    "receptor_group": "Receptor group",
    "stage_group": "Stage with its letter",
    "stage_prefix": "Stage's prefix",
    "eeres_class": "EERES class",
    "emt_class": "EMT class",
    "esr1": "ESR1 (log2)",
}


class Remark(BaseModel, frozen=True):
    """A row that was left out, or a value that was not used."""

    file: str
    line: int
    column: str = ""
    value: str = ""
    reason: str


class RemoteFile(BaseModel, frozen=True):
    name: str
    url: str
    size: int
    md5: str = ""

    @property
    def file_name(self) -> str:
        """A server's word is not trusted with a path."""
        return sanitize_filename(self.name)


class About(BaseModel):
    format_version: int = FORMAT_VERSION
    name: str
    source: str
    synthetic: bool = False
    left_out: list[Remark] = []
    unused_values: list[Remark] = []
    scores: dict[str, ScoreSource] = {}
    titles: dict[str, str] = {}
    # The id of the stored expression matrix, and how it was read.
    expression: str = ""
    signature_columns: list[str] = []
    expression_notes: list[str] = []
    # Slides that stay on a server.
    slides: list[RemoteFile] = []
    slide_kind: str = ""


@dataclass(frozen=True)
class Cohort:
    """An endpoint is two columns, such as os_months and os_event."""

    about: About
    patients: pd.DataFrame

    @property
    def endpoints(self) -> list[str]:
        return [endpoint for endpoint in ENDPOINTS if f"{endpoint}_months" in self.patients]

    @property
    def variables(self) -> list[str]:
        outcomes = {f"{endpoint}_{part}" for endpoint in ENDPOINTS for part in ("months", "event")}
        return [column for column in self.patients if column not in {"patient", *outcomes}]

    @property
    def numbers(self) -> list[str]:
        numeric = self.patients.dtypes.map(pd.api.types.is_numeric_dtype)
        return [column for column in self.variables if numeric[column]]

    def title(self, column: str) -> str:
        return self.about.titles.get(column) or _TITLES.get(column, column)

    def find(self, name: str) -> str | None:
        """The column that a typed name means."""
        if name in self.patients:
            return name
        alike = (c for c in self.patients if plain(name) in (plain(c), plain(self.title(c))))
        return next(alike, None)

    def column(self, name: str) -> str:
        if column := self.find(name):
            return column
        known = self.some_variables()
        raise UserError(f"'{self.about.name}' has no column '{name}'. It has: {known}.")

    def some_variables(self) -> str:
        return ", ".join(self.variables[:12]) + ", ..." * (len(self.variables) > 12)


def keys_among(names: Collection[str], known: Collection[str]) -> list[str | None]:
    """Each name's key among a cohort's patients; None for a stranger."""
    keys = dict(zip(map(spelling, known), patient_keys(known), strict=True))
    spellings = Spellings(keys, map(spelling, names))
    return [keys[found] if (found := spellings.find(spelling(name))) else None for name in names]


def save_cohort(workspace: Workspace, cohort: Cohort, replace: bool = False) -> None:
    name = cohort.about.name
    if not name.strip():
        raise UserError("The cohort needs a name.")
    path = _path(workspace, name)
    table = pa.Table.from_pandas(cohort.patients, preserve_index=False)
    table = table.replace_schema_metadata({_ABOUT_KEY: cohort.about.model_dump_json()})
    with workspace.lock():
        if (earlier := _stored_about(workspace, path)) and not replace:
            raise UserError(
                f"There is already a cohort '{name}'. Choose another name, or replace it."
            )
        action = "Replaced the cohort" if earlier else "Imported the cohort"
        with workspace.transaction(Change(action=action, subject=name)) as history:
            history.keep(path)
            with replacing(path) as partial:
                pq.write_table(table, partial)
            if earlier and earlier.expression != cohort.about.expression:
                history.remove(expression_path(workspace, earlier.expression))


def stored_cohort(workspace: Workspace, name: str) -> Cohort | None:
    return workspace.intact(_path(workspace, name), _read, Path.read_bytes)


def cohort_revision(workspace: Workspace, name: str) -> str:
    """Changes whenever the stored cohort does, and is empty if there is none."""
    try:
        return _revision(_path(workspace, name))
    except FileNotFoundError:
        return ""


def stored_files(workspace: Workspace, cohort: Cohort) -> list[Path]:
    paths = _path(workspace, cohort.about.name), expression_path(workspace, cohort.about.expression)
    return [path for path in paths if path.exists()]


def stored_names(workspace: Workspace) -> list[str]:
    """Newest first."""
    return [about.name for about in _abouts(workspace)]


def _abouts(workspace: Workspace) -> list[About]:
    paths = newest_first(workspace.cohorts.glob("[!.]*.parquet"))
    return [about for path in paths if (about := _stored_about(workspace, path))]


def delete_cohort(workspace: Workspace, name: str, revision: str | None = None) -> None:
    """It goes to the bin, if it is still at `revision`. A second click finds nothing to do."""
    path = _path(workspace, name)
    change = Change(action="Deleted the cohort", subject=name, removal=True)
    with workspace.transaction(change) as history:
        if about := _stored_about(workspace, path):
            if revision not in (None, _revision(path)):
                raise UserError(f"'{name}' has changed meanwhile, and was not deleted. Ask again.")
            history.remove(path)
            history.remove(expression_path(workspace, about.expression))


def cohorts_scored_by(workspace: Workspace, model: str) -> list[str]:
    """Those with a stored column of its scores. Oldest first."""
    return [about.name for about in reversed(_abouts(workspace)) if _columns_of(about, model)]


def drop_scores(workspace: Workspace, model: str) -> None:
    with workspace.lock():
        for name in cohorts_scored_by(workspace, model):
            cohort = stored_cohort(workspace, name)
            assert cohort is not None
            about, columns = cohort.about.model_copy(deep=True), _columns_of(cohort.about, model)
            for column in columns:
                del about.scores[column]
                about.titles.pop(column, None)
            save_cohort(workspace, Cohort(about, cohort.patients.drop(columns=columns)), True)


def _columns_of(about: About, model: str) -> list[str]:
    return [column for column, source in about.scores.items() if source.model == model]


def expression_path(workspace: Workspace, file: str) -> Path:
    return workspace.cohorts / f"expression-{file}.npz"


def save_expression(workspace: Workspace, log2: pd.DataFrame) -> str:
    """A row per patient key. Returns the file's id.

    The lock must be held until a cohort names it, as emptying the bin deletes one that none does.
    """
    file = uuid.uuid4().hex
    with replacing(expression_path(workspace, file)) as partial:
        np.savez(
            partial,
            log2=log2.to_numpy(np.float32),
            patients=log2.index.to_numpy(str),
            genes=log2.columns.to_numpy(str),
        )
    return file


def stored_expression(workspace: Workspace, file: str) -> pd.DataFrame:
    """A row per gene, and a column per patient key."""
    with np.load(expression_path(workspace, file)) as stored:
        return pd.DataFrame(stored["log2"].T, stored["genes"], stored["patients"])


def unused_expression_files(workspace: Workspace) -> list[Path]:
    used = {expression_path(workspace, about.expression) for about in _abouts(workspace)}
    every = workspace.cohorts.glob(expression_path(workspace, "*").name)
    return [path for path in every if path not in used]


def _stored_about(workspace: Workspace, path: Path) -> About | None:
    return workspace.intact(path, _about, Path.read_bytes)


@contextmanager
def _reading(path: Path) -> Iterator[pq.ParquetFile]:
    """From memory, as Arrow raises OSError for bad content too."""
    content = path.read_bytes()
    try:
        yield pq.ParquetFile(pa.BufferReader(content))
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise DamagedError(f"{path} is damaged. Import the cohort again.") from error


@until_changed(256)
def _about(path: Path) -> About:
    with _reading(path) as file:
        return parse_document((file.schema_arrow.metadata or {})[_ABOUT_KEY], About, str(path))


@until_changed(256)
def _revision(path: Path) -> str:
    return f"{path.stat().st_mtime_ns}-{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"


@until_changed(4)
def _read(path: Path) -> Cohort:
    with _reading(path) as file:
        return Cohort(_about(path), file.read().to_pandas())


def _path(workspace: Workspace, name: str) -> Path:
    """A name may hold any character, so it is not the file's name."""
    digest = hashlib.sha256(name.strip().casefold().encode()).hexdigest()
    return workspace.cohorts / f"{digest[:16]}.parquet"

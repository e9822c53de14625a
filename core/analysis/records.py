"""The slides that a workspace knows: where each is, and what the user has said of it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel

from core.analysis.regions import Region
from core.slides.formats import find_slides, fingerprint, main_file
from core.slides.slide import Slide
from core.workspace import FORMAT_VERSION, Workspace, typed_path
from models.card import ScoreSource
from models.errors import UserError
from models.storage import read_document, write_atomically


class SlideScore(BaseModel):
    source: ScoreSource
    value: float
    tumour_mm2: float
    # Whether the model was trained on this patient, which makes the score flattering.
    learnt: bool = False


class SlideRecord(BaseModel):
    format_version: int = FORMAT_VERSION
    # The slide's fingerprint, so a moved file keeps its work and a replaced one does not.
    id: str
    path: str
    synthetic: bool
    file_mpp: float | None
    supplied_mpp: float | None = None
    age: int | None = None
    stage: int | None = None
    regions: list[Region] = []
    scores: list[SlideScore] = []

    @property
    def name(self) -> str:
        return Path(self.path).name

    @property
    def stem(self) -> str:
        return Path(self.path).stem


def choose_folder(workspace: Workspace, typed: str) -> None:
    folder = typed_path(typed)
    find_slides(folder)
    with workspace.changing_settings() as settings:
        settings.slide_folder = str(folder)


def add_slide(workspace: Workspace, path: Path) -> SlideRecord:
    """Slides stay where they are, and are only ever read."""
    path = path.expanduser().absolute()
    slide = Slide.open(path)
    slide_id = fingerprint(path)
    with workspace.lock():
        record = find_record(workspace, slide_id) or SlideRecord(
            id=slide_id, path="", synthetic=slide.synthetic, file_mpp=slide.file_mpp
        )
        record.path = str(path)
        _save(workspace, record)
    return record


def add_upload(workspace: Workspace, name: str, content: bytes) -> SlideRecord:
    path = workspace.keep_upload(name, content)
    try:
        return add_slide(workspace, path)
    except UserError:
        path.unlink()
        raise


def find_record(workspace: Workspace, slide_id: str) -> SlideRecord | None:
    path = workspace.slides / slide_id / "slide.json"
    known = re.fullmatch("[0-9a-f]{32}", slide_id) and path.exists()
    return read_document(path, SlideRecord) if known else None


def load_record(workspace: Workspace, slide_id: str) -> SlideRecord:
    if record := find_record(workspace, slide_id):
        return record
    raise UserError("This slide is not in the workspace. Open it from the Cases page.")


def all_records(workspace: Workspace) -> list[SlideRecord]:
    """The last one touched comes first. They are shared, so they are for reading only."""
    files = [(path.stat().st_mtime_ns, path) for path in workspace.slides.glob("*/slide.json")]
    return [_read(path, modified) for modified, path in sorted(files, key=lambda f: -f[0])]


@lru_cache(maxsize=20_000)
def _read(path: Path, modified: int) -> SlideRecord:
    return read_document(path, SlideRecord)


@contextmanager
def changing_record(workspace: Workspace, slide_id: str) -> Iterator[SlideRecord]:
    with workspace.lock():
        record = load_record(workspace, slide_id)
        yield record
        _save(workspace, record)


def open_slide(record: SlideRecord) -> Slide:
    path = Path(record.path)
    if not path.exists():
        raise UserError(
            f"{record.name} is no longer in {path.parent}. Open it from where it is now: "
            "its results will be found again."
        )
    stat = main_file(path).stat()
    return _open(path, record.id, record.supplied_mpp, (stat.st_size, stat.st_mtime_ns))


@lru_cache(maxsize=4)
def _open(path: Path, slide_id: str, mpp: float | None, version: tuple[int, int]) -> Slide:
    if fingerprint(path) != slide_id:
        raise UserError(f"{path.name} has been replaced by another file. Open it again.")
    return Slide.open(path, mpp)


def _save(workspace: Workspace, record: SlideRecord) -> None:
    write_atomically(workspace.slides / record.id / "slide.json", record.model_dump_json())

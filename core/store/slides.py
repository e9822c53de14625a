"""The slides that a workspace knows: where each is, and what the user has said of it."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel

from erlens.core.access import readable, typed_path
from erlens.core.analysis.regions import Corrections
from erlens.core.analysis.scores import Scores
from erlens.core.patient_ids import (
    barcode_patient,
    name_starts,
    patient_key,
    patient_marks,
    spelling,
)
from erlens.core.slides.formats import TIFF_SUFFIXES, find_slides, fingerprint, stamp
from erlens.core.slides.open_slides import shared_slide
from erlens.core.slides.pyramid import READER_VERSION
from erlens.core.slides.slide import Slide
from erlens.core.store.annotations import Annotation
from erlens.core.store.thumbnails import thumbnail_path
from erlens.core.workspace import FORMAT_VERSION, Workspace
from erlens.models.card import ScoreSource
from erlens.models.errors import DamagedError, UserError
from erlens.models.storage import newest_first, read_document

IdsByPath = dict[str, list[str]]


class SlideScore(BaseModel):
    source: ScoreSource
    value: float
    tumour_mm2: float
    # Whether the model was trained on this patient, as known when it scored the slide. A slide can
    # be grouped later, so this stands in only for a card that is no longer there to ask.
    learnt: bool = False
    # Of the analysis, and of the model whose tumour was scored. Earlier releases kept neither.
    method: int | None = None
    tumour_digest: str = ""

    @property
    def version(self) -> tuple[str, int | None, str]:
        """Two scores compare only if they agree in this."""
        return self.source.digest, self.method, self.tumour_digest


class SlideRecord(Corrections):
    format_version: int = FORMAT_VERSION
    # The slide's fingerprint, so a moved file keeps its work and a replaced one does not.
    id: str
    path: str
    synthetic: bool
    file_mpp: float | None
    supplied_mpp: float | None = None
    # The reader that last opened the file, and how it read it.
    reader: int = 0
    reading: tuple[str, ...] = ()
    # The file's size and time of change when it was last recognised.
    stamp: tuple[int, int] | None = None
    # Other files that held this slide when it was last opened, and may still.
    copies: list[str] = []
    # Another slide has taken its file's name. That is remembered, as the other may move on.
    replaced: bool = False
    # Given by hand or by a table; it takes the place of a barcode in the name.
    patient: str = ""
    # False for a grouping of an earlier release, whose case is kept under 55 for patient 055.
    keeps_zeros: bool = False
    # What the slide's case starts from, until it has details of its own.
    age: int | None = None
    stage: int | None = None
    annotations: list[Annotation] = []
    # By model, and by the key of each stored result, so that lists need open no maps.
    scores: list[SlideScore] = []
    results: dict[str, Scores] = {}

    @property
    def mpp(self) -> float | None:
        return self.supplied_mpp or self.file_mpp

    @property
    def rejected(self) -> set[tuple[float, float]]:
        """The corners of the fields that the galleries pass over."""
        return {each.points[0] for each in self.annotations if each.kind == "rejected"}

    @property
    def marks(self) -> list[str]:
        """What a model may know it by: its content, and each patient that it may belong to."""
        names = [self.patient_name] if self.patient_name else name_starts(self.stem)
        return [self.id, *(mark for name in names for mark in patient_marks(name))]

    @property
    def patient_name(self) -> str:
        return self.patient or barcode_patient(self.name)

    @property
    def own_key(self) -> str:
        return f"slide {self.id}"

    @property
    def case_key(self) -> str:
        """Practice slides never join a real patient's."""
        if not (name := self.patient_name):
            return self.own_key
        key = spelling(name) if self.keeps_zeros else patient_key(name)
        return f"{'practice' if self.synthetic else 'patient'} {key}"

    @property
    def name(self) -> str:
        return os.path.basename(self.path)  # noqa: PTH119 (asked of every record on each page)

    @property
    def stem(self) -> str:
        return Path(self.path).stem


def choose_folder(workspace: Workspace, typed: str) -> str:
    folder = typed_path(typed)
    find_slides(folder)
    with workspace.changing_settings() as settings:
        settings.slide_folder = str(folder)
    return str(folder)


def add_slide(workspace: Workspace, path: Path, known: IdsByPath | None = None) -> SlideRecord:
    """Slides stay where they are, and are only ever read.

    To add many, pass `known` from `ids_by_path`, or each of them lists the workspace again.
    """
    path = path.expanduser().absolute()
    slide = Slide.open(path)
    version = stamp(path)
    slide_id = _fingerprint(path, version)
    with workspace.lock():
        record = find_record(workspace, slide_id) or SlideRecord(
            id=slide_id, path="", synthetic=slide.synthetic, file_mpp=slide.file_mpp
        )
        _note_reading(workspace, record, slide, version)
        move_record(workspace, record, path, version, known)
        save_record(workspace, record)
    return record


def _note_reading(
    workspace: Workspace, record: SlideRecord, slide: Slide, version: tuple[int, int] | None
) -> None:
    """What was found in other pixels, or at another scale, goes. What the user entered stays."""
    before = (record.mpp, record.reading)
    # A mended copy can have the same fingerprint. Earlier readers took failed reads for damage.
    doubtful = (record.reader, record.stamp) != (READER_VERSION, version) and any(
        result.damaged_tiles for result in record.results.values()
    )
    record.file_mpp, record.reading, record.reader = slide.file_mpp, slide.reading, READER_VERSION
    if doubtful or (record.mpp, record.reading) != before:
        record.results, record.scores = {}, []
        thumbnail_path(workspace, Path(record.path), record.stamp).unlink(missing_ok=True)
        for path in (workspace.slides / record.id).glob("*.npz"):
            path.unlink(missing_ok=True)


def _as_read_now(workspace: Workspace, record: SlideRecord) -> SlideRecord:
    """Lists open no slide, but a TIFF that an earlier reader analysed is opened once.

    Other formats take much longer to open, and are looked at when the user next opens them.
    """
    if record.reader >= READER_VERSION or not record.path.lower().endswith(TIFF_SUFFIXES):
        return record
    # A file that is away, or a full disk, leaves it for another time.
    with suppress(UserError, OSError):
        slide = open_slide(record)
        with workspace.lock():
            record = read_record(record_path(workspace, record.id))
            _note_reading(workspace, record, slide, record.stamp)
            save_migrated(workspace, record)
    return record


def ids_by_path(workspace: Workspace) -> IdsByPath:
    found: IdsByPath = {}
    for record in all_records(workspace):
        found.setdefault(record.path, []).append(record.id)
    return found


def move_record(
    workspace: Workspace,
    record: SlideRecord,
    path: Path,
    version: tuple[int, int],
    known: IdsByPath | None = None,
) -> None:
    """A file that is renamed without its barcode stays with its patient."""
    if (record.path, record.stamp, record.replaced) != (str(path), version, False):
        earlier = (ids_by_path(workspace) if known is None else known).get(str(path), [])
        for other in (find_record(workspace, slide_id) for slide_id in earlier):
            if other and other.path == str(path) and other.id != record.id and not other.replaced:
                save_record(workspace, other.model_copy(update={"replaced": True}))
    if not barcode_patient(path.name):
        record.patient = record.patient_name
    others = {record.path, *record.copies} - {"", str(path)}
    record.copies = sorted(filter(os.path.exists, others))
    record.path, record.stamp, record.replaced = str(path), version, False


def add_upload(workspace: Workspace, name: str, content: bytes) -> SlideRecord:
    # Locked, as emptying the bin deletes an uploaded slide that has no record.
    with workspace.lock():
        path = workspace.keep_upload(name, content)
        try:
            return add_slide(workspace, path)
        except UserError:
            path.unlink()
            raise


def record_path(workspace: Workspace, slide_id: str) -> Path:
    return workspace.slides / slide_id / "slide.json"


def find_record(workspace: Workspace, slide_id: str) -> SlideRecord | None:
    if not re.fullmatch("[0-9a-f]{32}", slide_id):
        return None
    record = workspace.intact(record_path(workspace, slide_id), read_record, _without_scores)
    return record and _as_read_now(workspace, record)


def read_record(path: Path) -> SlideRecord:
    return read_document(path, SlideRecord)


def _without_scores(path: Path) -> bytes:
    """Those of an earlier copy may be out of date. The next analysis finds the maps again."""
    return read_record(path).model_dump_json(exclude={"scores", "results"}).encode()


def load_record(workspace: Workspace, slide_id: str) -> SlideRecord:
    if record := find_record(workspace, slide_id):
        return record
    raise UserError("This slide is not in the workspace. Open it from the Cases page.")


def all_records(workspace: Workspace) -> list[SlideRecord]:
    """The last one touched comes first. They are shared, so they are for reading only."""
    files = []
    with suppress(FileNotFoundError), os.scandir(workspace.slides) as folders:
        for path in (f"{folder.path}{os.sep}slide.json" for folder in folders):
            with suppress(FileNotFoundError, NotADirectoryError):
                files.append((path, os.stat(path)))  # noqa: PTH116 (pathlib is five times slower)
    files.sort(key=lambda file: -file[1].st_mtime_ns)
    records = []
    for path, at in files:
        try:
            records.append(_read(path, (at.st_mtime_ns, at.st_ino, at.st_size)))
        except (FileNotFoundError, DamagedError):
            records += filter(None, [find_record(workspace, Path(path).parent.name)])
    return [_as_read_now(workspace, record) for record in records]


@lru_cache(maxsize=20_000)
def _read(path: str, version: tuple[int, ...]) -> SlideRecord:
    return read_record(Path(path))


def is_replaced(record: SlideRecord) -> bool:
    """Whether another slide took its file's name. A file that is only absent still counts."""
    path = Path(record.path)
    try:
        version = stamp(path)
        return version != record.stamp and _fingerprint(path, version) != record.id
    except (OSError, UserError):
        return record.replaced


def is_missing(record: SlideRecord) -> bool:
    return not Path(record.path).exists() or is_replaced(record)


def content_id(path: Path) -> str:
    """The file's fingerprint, read once while the file stays as it is."""
    return _fingerprint(path, stamp(path))


def recognise(workspace: Workspace, path: Path, version: tuple[int, int]) -> SlideRecord | None:
    """The record of a file that has been moved, copied or touched, found by its content."""
    try:
        record = find_record(workspace, _fingerprint(path, version))
    except UserError:
        return None
    if record is None:
        return None
    # A copy leaves the record with the original.
    if record.path == str(path) or is_missing(record):
        with changing_record(workspace, record.id) as record:
            move_record(workspace, record, path, version)
    return record


def result_files(workspace: Workspace, slide_id: str) -> list[Path]:
    """Oldest first."""
    return newest_first((workspace.slides / slide_id).glob("[!.]*.npz"))[::-1]


def delete_folders(workspace: Workspace, slide_id: str) -> None:
    """What a slide that has no record has left, or been given since."""
    for folder in (workspace.slides, workspace.stages):
        shutil.rmtree(folder / slide_id, ignore_errors=True)


@contextmanager
def changing_record(workspace: Workspace, slide_id: str) -> Iterator[SlideRecord]:
    with workspace.lock():
        record = load_record(workspace, slide_id)
        yield record
        save_record(workspace, record)


def open_slide(record: SlideRecord) -> Slide:
    path = readable(Path(record.path))
    if not path.exists():
        raise UserError(
            f"{record.name} is no longer in {path.parent}. Open it from where it is now: "
            "its results will be found again."
        )
    version = stamp(path)
    if version != record.stamp and _fingerprint(path, version) != record.id:
        raise UserError(f"{path.name} has been replaced by another file. Open it again.")
    return shared_slide(path, record.supplied_mpp, version)


@lru_cache(maxsize=20_000)
def _fingerprint(path: Path, version: tuple[int, int]) -> str:
    return fingerprint(path)


def save_record(workspace: Workspace, record: SlideRecord) -> None:
    workspace.history.write(record_path(workspace, record.id), record.model_dump_json())


def save_migrated(workspace: Workspace, record: SlideRecord) -> None:
    """It keeps its time of change, by which recent slides are listed."""
    touched = (file := record_path(workspace, record.id)).stat().st_mtime_ns
    save_record(workspace, record)
    os.utime(file, ns=(touched, touched))

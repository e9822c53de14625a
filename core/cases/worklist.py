"""A folder's slides, with how far each has got. Listing it opens no slide and no map."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from erlens.core import jobs
from erlens.core.access import may_read
from erlens.core.analysis.layers import Layer, layers_of
from erlens.core.analysis.scores import Scores, Status
from erlens.core.patient_ids import barcode_patient
from erlens.core.slides.formats import stamp
from erlens.core.store.analyses import result_key
from erlens.core.store.background import PREFIX, analyse_in_background, job_for, job_key
from erlens.core.store.models import active_models
from erlens.core.store.slides import SlideRecord, all_records, is_missing, recognise
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.models.registry import ModelSet

State = Status | Literal["new", "outdated", "incomplete", "no_scale", "queued", "running", "failed"]
STATE_TITLES: dict[State, str] = {
    "new": "Not analysed",
    "outdated": "Analysed with other models",
    "incomplete": "Changed since its analysis",
    "no_scale": "Needs its scale",
    "queued": "Waiting",
    "running": "Analysing",
    "failed": "Failed",
    "scored": "Analysed",
    "too_little_tumour": "Too little tumour",
    "no_tissue": "No tissue",
    "not_he": "Not H&E",
    "too_coarse": "Too coarse",
}


@dataclass(frozen=True)
class Entry:
    path: Path
    stamp: tuple[int, int]
    record: SlideRecord | None
    job: jobs.Job | None
    # The active models for this slide, and what they found.
    models: ModelSet
    result: Scores | None

    @property
    def layers(self) -> dict[str, Layer]:
        return layers_of({key: model.card for key, model in self.models.items()})

    @property
    def patient(self) -> str:
        given = self.record.patient if self.record else ""
        return given or barcode_patient(self.path.name)

    @property
    def state(self) -> State:
        if self.result and self.result.complete:
            return self.result.status
        if self.job and self.job.active:
            return "queued" if self.job.state == "queued" else "running"
        if self.record and self.record.mpp is None:
            return "no_scale"
        if self.job and self.job.state == "failed":
            return "failed"
        if self.result:
            return "incomplete"
        return "outdated" if self.record and (self.record.results or self.record.scores) else "new"

    @property
    def is_due(self) -> bool:
        return self.state in ("new", "outdated", "incomplete", "failed")


@dataclass(frozen=True)
class Batch:
    done: int
    total: int
    fraction: float
    seconds_left: float | None


def worklist(workspace: Workspace, paths: Iterable[Path]) -> list[Entry]:
    """A patient's slides stand together."""
    records = all_records(workspace)
    known = {(record.path, record.stamp): record for record in records}
    places = {record.path for record in records}
    sizes = {record.stamp[0] for record in records if record.stamp}
    # A record of release 0.1.0 holds no size.
    names = {record.name for record in records if not record.stamp}
    found = []
    for path in paths:
        version, record = (0, 0), None
        with suppress(OSError, UserError):
            version = stamp(path)
            record = known.get((str(path), version))
            # Only a file that could be a known one is worth reading.
            if record is None and (
                version[0] in sizes or str(path) in places or path.name in names
            ):
                record = recognise(workspace, path, version)
        found.append((path, version, record))
    entries = _entries(workspace, found)
    return sorted(entries, key=lambda e: ((e.patient or e.path.name).casefold(), e.path.name))


def recent_entries(workspace: Workspace, most: int) -> list[Entry]:
    records = [r for r in all_records(workspace)[:most] if may_read(Path(r.path))]
    return entries_of(workspace, [record for record in records if not is_missing(record)])


def copies_among(entries: Iterable[Entry]) -> dict[Path, list[Path]]:
    """For each file, the others that hold the same slide."""
    files = defaultdict(list)
    for entry in entries:
        files[entry.record.id if entry.record else entry.path].append(entry.path)
    return {path: [p for p in same if p != path] for same in files.values() for path in same}


def entries_of(workspace: Workspace, records: Iterable[SlideRecord]) -> list[Entry]:
    return _entries(workspace, [(Path(r.path), r.stamp or (0, 0), r) for r in records])


def start_case(
    workspace: Workspace, records: Sequence[SlideRecord], first: SlideRecord
) -> list[Entry]:
    """Opening a slide analyses it, ahead of any other, and then the rest of its case.

    One that failed or was cancelled waits to be asked again.
    """
    wanted = [
        entry
        for entry in entries_of(workspace, records)
        if entry.state in ("new", "outdated", "incomplete", "queued")
        and not (entry.job and entry.job.state == "cancelled")
    ]
    if paths := sorted((str(entry.path) for entry in wanted), key=lambda path: path != first.path):
        analyse_in_background(workspace, paths, "slides")
        # The slide that was left resumes from its checkpoint afterwards.
        jobs.hurry(workspace, job_key(first.path), PREFIX)
    return entries_of(workspace, records)


def _entries(
    workspace: Workspace, found: Iterable[tuple[Path, tuple[int, int], SlideRecord | None]]
) -> list[Entry]:
    analyses = jobs.find_all(workspace, PREFIX)
    models_for = cache(lambda synthetic: active_models(workspace, synthetic))
    entries = []
    for path, version, record in found:
        models = models_for(bool(record and record.synthetic))
        result = record.results.get(result_key(record, models)) if record else None
        job = job_for(analyses, path, version)
        entries.append(Entry(path, version, record, job, models, result))
    return entries


def batch_progress(entries: Sequence[Entry], analyses: Mapping[str, jobs.Job]) -> Batch | None:
    """None when nothing is under way. A slide's time is taken to go with its file's size."""
    pairs = [(e.stamp[0], job) for e in entries if (job := analyses.get(job_key(e.path)))]
    waiting = [(size, job) for size, job in pairs if job.active]
    if not waiting:
        return None
    began = min(job.submitted for _, job in waiting)
    batch = [(size, job) for size, job in pairs if job.submitted >= began]
    timed = [(size, job.result) for size, job in batch if job.result]
    timed += [
        (size, left / (1 - job.fraction))
        for size, job in waiting
        if (left := job.seconds_left) and not timed
    ]
    seconds_left = None
    if read := sum(size for size, _ in timed):
        remaining = sum(size * (1 - job.fraction) for size, job in waiting)
        seconds_left = remaining * sum(seconds for _, seconds in timed) / read
    done = len(batch) - len(waiting)
    fraction = (done + sum(job.fraction for _, job in waiting)) / len(batch)
    return Batch(done, len(batch), fraction, seconds_left)

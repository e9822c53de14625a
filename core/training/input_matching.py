"""A run's files, matched to patients with what the workspace knows of their content."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePath

import pandas as pd

from erlens.core.cohorts.cohort import RemoteFile
from erlens.core.cohorts.slide_matching import (
    Match,
    match_slides,
    of_primary_tumours,
    require_no_copies,
)
from erlens.core.slides.formats import stamp
from erlens.core.store.slides import all_records, content_id
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError


def match_inputs(
    workspace: Workspace, sources: Sequence[Path | RemoteFile], rows: pd.DataFrame
) -> list[Match]:
    """Refuses copies under two patients, which could stand on both sides of a split."""
    grouped = {record.id: record for record in all_records(workspace) if record.patient}
    sizes = [_size(source) for source in sources]
    # Only a file that could be another file, or a grouped slide, is worth reading.
    counts = Counter([*sizes, *(record.stamp[0] for record in grouped.values() if record.stamp)])
    contents = [
        content_mark(source) if size and counts[size] > 1 else ""
        for source, size in zip(sources, sizes, strict=True)
    ]
    paths = [source if isinstance(source, Path) else PurePath(source.name) for source in sources]
    given = [grouped[content].patient if content in grouped else "" for content in contents]
    matches = of_primary_tumours(match_slides(paths, rows, given))
    require_no_copies(
        (content, match.slide.name, match.patient)
        for content, match in zip(contents, matches, strict=True)
        if content and match.patient
    )
    return matches


def content_mark(source: Path | RemoteFile) -> str:
    """Empty for a file that cannot be read: the run skips that one, and says why."""
    with suppress(OSError, UserError):
        return content_id(source) if isinstance(source, Path) else source.md5 or source.url
    return ""


def _size(source: Path | RemoteFile) -> int:
    with suppress(OSError, UserError):
        return stamp(source)[0] if isinstance(source, Path) else 0
    return 0

"""Small pictures for lists, kept on disk: a slide with one level takes long to shrink."""

import hashlib
from pathlib import Path

from erlens.core.access import readable
from erlens.core.slides.checked import changed_error
from erlens.core.slides.deepzoom import thumbnail_jpeg
from erlens.core.slides.formats import stamp
from erlens.core.slides.slide import Slide
from erlens.core.workspace import Workspace
from erlens.models.storage import write_atomically


def thumbnail_path(workspace: Workspace, slide: Path, version: tuple[int, int] | None) -> Path:
    key = hashlib.sha256(repr((str(slide), version)).encode()).hexdigest()
    return workspace.thumbnails / f"{key[:32]}.jpg"


def thumbnail(workspace: Workspace, slide: Path, version: tuple[int, int]) -> bytes:
    kept = thumbnail_path(workspace, readable(slide), version)
    if not kept.exists():
        opened = Slide.open(slide)
        jpeg = thumbnail_jpeg(opened)
        opened.verify()
        if stamp(slide) != version:
            raise changed_error(slide)
        write_atomically(kept, jpeg)
    return kept.read_bytes()

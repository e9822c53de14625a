"""The practice slide of the first screen."""

from pathlib import Path

from core.analysis.records import SlideRecord, add_slide, changing_record
from core.sources.practice_slide import Design, draw, write_slide
from core.workspace import Workspace


def practice_slide(workspace: Workspace) -> Path:
    path = workspace.practice / "Practice slide (synthetic).tiff"
    if not path.exists():
        write_slide(draw(Design()).pixels, path)
    return path


def practice_case(workspace: Workspace) -> SlideRecord:
    """The slide with a made-up age and stage, so that its risk shows at once."""
    with changing_record(workspace, add_slide(workspace, practice_slide(workspace)).id) as record:
        record.age, record.stage = record.age or 58, record.stage or 2
    return record

"""The practice slide of the first screen."""

from pathlib import Path

from core.sources.practice_slide import Design, draw, write_slide
from core.workspace import Workspace


def practice_slide(workspace: Workspace) -> Path:
    path = workspace.practice / "Practice slide (synthetic).tiff"
    if not path.exists():
        write_slide(draw(Design()).pixels, path)
    return path

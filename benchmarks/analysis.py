"""A whole analysis, tissue mask included, against a plain loop over the same tiles."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.plain import PlainLoop
from benchmarks.timing import DATA, seconds
from core.analysis.active_models import active_models
from core.analysis.analyse import analyse_slide
from core.cases.practice import practice_slide
from core.slides.slide import Slide
from core.workspace import Workspace


def run() -> Iterator[str]:
    workspace = Workspace()
    for path in (DATA / "slides" / "lobular_biopsy_40x.svs", practice_slide(workspace)):
        yield from _compare(workspace, path)


def _compare(workspace: Workspace, path: Path) -> Iterator[str]:
    models = active_models(workspace, synthetic=False)
    analysis = analyse_slide(Slide.open(path), models, cache=workspace.cache)
    side = analysis.maps.grid.tile
    corners = [(int(x) * side, int(y) * side) for y, x in np.argwhere(analysis.maps.tiles)]
    ours = seconds(lambda: analyse_slide(Slide.open(path), models))
    loop = PlainLoop(list(models.values()))
    plain = min(seconds(partial(loop.score, path, corners, side, batch), 1) for batch in (1, 4, 1))
    per_tile = 1000 / len(corners)
    yield (
        f"{path.name}, {len(corners)} tiles on {analysis.about.device}: "
        f"{ours * per_tile:.1f} ms a tile, "
        f"plain loop {plain * per_tile:.1f} ms, {plain / ours:.1f}x"
    )
    command = [sys.executable, "cli.py", "analyse", str(path), "--out", str(workspace.cache)]
    first, again = (
        seconds(partial(subprocess.check_output, command, stderr=subprocess.DEVNULL), 1)
        for _ in range(2)
    )
    yield f"  erlens analyse, start to exit: {first:.1f} s; with the result stored: {again:.1f} s"

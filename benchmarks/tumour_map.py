"""From a slide to its tumour map: the starter against WSInfer's own breast model's settings."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.slides import BIOPSY, JPEG_2000, repeated
from benchmarks.timing import seconds
from benchmarks.wsinfer_settings import best_wsinfer, run_wsinfer
from erlens.core.analysis.pipeline import analyse_slide
from erlens.core.analysis.scores import Scores, score
from erlens.core.slides.slide import Slide
from erlens.core.store.models import active_models
from erlens.core.workspace import Workspace


def run() -> Iterator[str]:
    setting, tried = best_wsinfer("breast", 3840)
    yield f"WSInfer's best of {tried} settings (batch, workers, speedup, reader): {setting}"
    slides = {
        "The biopsy": repeated(BIOPSY, 43_920, 17_280),
        "JPEG 2000": repeated(JPEG_2000, 8704, 6656),
    }
    for name, path in slides.items():
        result, ours = _analyse(path), seconds(partial(_analyse, path), 1)
        theirs, patches = run_wsinfer("breast", path, 0, setting)[setting]
        yield (
            f"{name}: {ours:.1f} s for {result.tiles:,} tiles with nuclei on {result.device}; "
            f"WSInfer {theirs:.1f} s for {patches:,} patches; {theirs / ours:.1f}x"
        )


def _analyse(path: Path) -> Scores:
    workspace = Workspace()
    models = active_models(workspace, synthetic=False)
    return score(analyse_slide(Slide.open(path), models, cache=workspace.cache))

"""What the nuclei and the outline cost, and the work on a slide with two million nuclei."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from benchmarks.slides import BIOPSY, large_slide
from benchmarks.timing import seconds
from erlens.core.analysis.maps import Maps
from erlens.core.analysis.nuclei import Nuclei
from erlens.core.analysis.pipeline import analyse_slide
from erlens.core.analysis.regions import UNCORRECTED
from erlens.core.analysis.result import Analysis, read_analysis, save_analysis
from erlens.core.analysis.scores import score
from erlens.core.reports.geojson import qupath_detections
from erlens.core.reports.slide_files import nuclei_csv
from erlens.core.reports.viewer_layers import nucleus_bytes, outline_json
from erlens.core.slides.grid import Grid
from erlens.core.slides.slide import Slide
from erlens.core.slides.tissue import Tissue
from erlens.core.slides.units import SlidePixels
from erlens.core.store.analyses import result_key, result_path
from erlens.core.store.corrections import note_result
from erlens.core.store.models import active_models
from erlens.core.store.slides import add_slide
from erlens.core.workspace import Workspace
from erlens.models.registry import Encoder, ModelSet
from tests.browser.harness import browser_page, serving

_PAN = """async () => {
    const { viewport } = (await document.querySelector(".erl-viewer").ready).osd;
    viewport.zoomTo(viewport.imageToViewportZoom(0.2), null, true);
    const times = [await new Promise(requestAnimationFrame)];
    for (let x = 20000; x < 50000; x += 100) {
        viewport.panTo(viewport.imageToViewportCoordinates(x, 40000), true);
        times.push(await new Promise(requestAnimationFrame));
    }
    return times.slice(1).map((time, at) => time - times[at]);
}"""


def run() -> Iterator[str]:
    workspace = Workspace()
    models, stored = active_models(workspace, synthetic=False), workspace.root / "result.npz"

    def analyse(chosen: ModelSet) -> Analysis:
        analysis = analyse_slide(Slide.open(BIOPSY), chosen, cache=workspace.cache)
        save_analysis(analysis, stored)
        return analysis

    ways = (lambda: score(analyse(models)), partial(analyse, _without_decoder(models)))
    # In turns, and without the first, which compiles the networks.
    ours, plain = np.median([[seconds(way, 1) for way in ways] for _ in range(4)][1:], axis=0)
    yield (
        f"The biopsy with nuclei, outline and measurements {ours:.2f} s; its maps alone "
        f"{plain:.2f} s: {ours / plain:.2f}x"
    )
    large = resection(analyse(models))
    steps: dict[str, Callable[[], object]] = {
        "storing": partial(save_analysis, large, stored),
        "loading": lambda: read_analysis(stored).maps.nuclei,
        "scores and measurements": partial(score, large),
        "the viewer's outline": partial(outline_json, large, UNCORRECTED),
        "a block of nuclei": partial(nucleus_bytes, large.maps, 9, 9),
        "nuclei.csv": partial(nuclei_csv, large),
        "QuPath's detections": partial(qupath_detections, large.maps.nuclei),
    }
    times = ", ".join(f"{name} {seconds(step):.3f} s" for name, step in steps.items())
    yield f"Made-up maps of 25 by 20 mm with {len(large.maps.nuclei.x):,} nuclei: {times}"
    yield _in_the_browser(workspace, models, large)


def _in_the_browser(workspace: Workspace, models: ModelSet, large: Analysis) -> str:
    """The made-up maps over the large slide, panned at the lowest power that shows nuclei."""
    record = add_slide(workspace, large_slide())
    save_analysis(large, path := result_path(workspace, record, result_key(record, models)))
    note_result(workspace, record.id, path)
    with serving(workspace.root) as url, browser_page() as page:
        page.goto(f"{url}/slide?slide={record.id}")
        page.locator(".erl-viewer[data-drawn][data-maps=complete]").wait_for()
        times = []
        # The first pass only fetches the tiles.
        for layer in ("none", "none", "nuclei"):
            page.locator(f"[data-layer={layer}]").click()
            times.append(np.percentile(page.evaluate(_PAN), 95))
    return "Panning it at 8x, ms a frame (p95): {:.0f} as H&E, {:.0f} with nuclei".format(
        *times[1:]
    )


def resection(like: Analysis, count: int = 2_000_000) -> Analysis:
    """Ragged tumour in a quarter of the tissue, with nuclei spread evenly."""
    grid, rng = (
        Grid(SlidePixels(100_000), SlidePixels(80_000), like.maps.grid.mpp),
        np.random.default_rng(0),
    )
    mask = np.ones((grid.height // 32, grid.width // 32), bool)
    tissue = Tissue(mask, 32, ~mask)
    noise = rng.standard_normal(np.multiply(grid.tile_shape, 8), np.float32)
    coarse, fine = (cv2.GaussianBlur(noise, (0, 0), sigma) for sigma in (25, 1.5))
    logits = dict.fromkeys(like.maps.logits, 2 * coarse / coarse.std() + fine / fine.std() - 1.5)
    nuclei = Nuclei(*(rng.integers(end, size=count) for end in (grid.width, grid.height, 3)))
    maps = replace(Maps.unread(grid, tissue), logits=logits, points=[nuclei.points()])
    return Analysis(
        like.about.model_copy(update={"grid": grid, "mask_downsample": 32}), tissue, maps
    )


def _without_decoder(models: ModelSet) -> ModelSet:
    whole = models["tumour"].encoder
    weights = {name: w for name, w in whole.tensors.items() if not name.startswith("decoder.")}
    encoder = Encoder(whole.spec.model_copy(update={"nuclei": False}), weights)
    return {layer: replace(model, encoder=encoder) for layer, model in models.items()}

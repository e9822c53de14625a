"""The viewer on the large slide: its first picture, its tiles, and its first map cells."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import requests

from benchmarks.slides import BIOPSY, SKIN_20X, large_slide
from benchmarks.stopwatch import until_shown
from erlens.core import jobs
from erlens.core.slides.deepzoom import TILE_SIZE
from erlens.core.store.background import job_key
from erlens.core.store.slides import add_slide, choose_folder
from erlens.core.workspace import Workspace
from tests.browser.harness import browser_page, serving, settle

_DRAWN, _MAPS = (
    ".erl-viewer[data-drawn]",
    ".erl-viewer:is([data-maps=filling], [data-maps=complete])",
)
# A browser opens six to a server.
_CONNECTIONS, _TILES = 6, 100


def run() -> Iterator[str]:
    workspace = Workspace(Workspace().root / "viewer")
    folder = workspace.root / "folder"
    folder.mkdir()
    for name, source in (("first", SKIN_20X), ("biopsy", BIOPSY), ("large", large_slide())):
        (folder / f"{name}.svs").symlink_to(source)
    choose_folder(workspace, str(folder))
    yield _fresh_server(workspace, folder / "biopsy.svs")
    with serving(workspace.root) as url, browser_page() as page:

        def opened(name: str, until: str) -> float:
            page.get_by_role("link", name="Cases").click()
            page.get_by_role("button", name=name).wait_for()
            page.wait_for_timeout(1500)
            return until_shown(page, page.get_by_role("button", name=name), until)

        page.goto(url)
        opened("first.svs", ".erl-viewer[data-maps=complete]")
        for name in ("biopsy.svs", "large.svs"):
            cells = opened(name, _MAPS)
            during = _tile_p95(url, workspace, folder / name, 0)
            analysis = jobs.find(workspace, job_key(folder / name))
            assert analysis and analysis.active, "the analysis ended before its tiles were timed"
            jobs.cancel(workspace, analysis.key)
            settle(page)
            picture = opened(name, _DRAWN)
            jobs.cancel(workspace, analysis.key)
            page.wait_for_timeout(1000)
            idle = _tile_p95(url, workspace, folder / name, 1)
            yield (
                f"{name}: first picture {picture:.2f} s; first map cells of a later analysis "
                f"{cells:.2f} s; tile p95 {idle:.0f} ms, {during:.0f} ms during an analysis"
            )


def _fresh_server(workspace: Workspace, path: Path) -> str:
    record, started = add_slide(workspace, path), time.perf_counter()
    with serving(workspace.root) as url:
        listening = time.perf_counter()
        requests.get(f"{url}/slides/{record.id}/tiles/16/60_12.jpg").raise_for_status()
        first = time.perf_counter()
        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            list(pool.map(partial(_tile_p95, url, workspace, path), range(_CONNECTIONS)))
        rate = _CONNECTIONS * _TILES / (time.perf_counter() - first)
        memory = sum(each.memory_info().rss for each in psutil.Process().children(recursive=True))
    return (
        f"a fresh server: listens after {listening - started:.2f} s; first tile "
        f"{first - listening:.2f} s later; {rate:.0f} tiles/s to {_CONNECTIONS} connections; "
        f"{memory / 1e6:.0f} MB with its decoders"
    )


def _tile_p95(url: str, workspace: Workspace, path: Path, seed: int) -> float:
    """Over tissue, at any of the six finest levels."""
    record, rng, times = add_slide(workspace, path), np.random.default_rng(seed), []
    top = 16 if path.stem == "biopsy" else 17
    with requests.Session() as session:
        for out in rng.integers(6, size=_TILES):
            x, y = (rng.uniform((13_000, 5000), (40_000, 9000)) / TILE_SIZE / 2**out).astype(int)
            started = time.perf_counter()
            session.get(
                f"{url}/slides/{record.id}/tiles/{top - out}/{x}_{y}.jpg"
            ).raise_for_status()
            times.append(time.perf_counter() - started)
    return 1000 * float(np.percentile(times, 95))

"""An analysis and its parts, against the plain way of doing each."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.network import paper_network, timed_analysis
from benchmarks.plain import PlainLoop, PlainTiles
from benchmarks.slides import BIOPSY, large_slide
from benchmarks.timing import seconds
from erlens.core.analysis.maps import Maps
from erlens.core.analysis.pipeline import analyse_slide
from erlens.core.slides.fields import Fields
from erlens.core.slides.grid import Grid
from erlens.core.slides.slide import Slide
from erlens.core.slides.tissue import find_tissue
from erlens.core.workspace import Workspace
from erlens.models.devices import best_device, cores
from erlens.models.networks import load_network
from erlens.models.runtime import runner_for


def run() -> Iterator[str]:
    yield _reading()
    yield _arithmetic_limit()
    one, three = np.median([[timed_analysis(BIOPSY, n).seconds for n in (1, 3)] for _ in "abc"], 0)
    yield f"Three maps {three:.1f} s, one map {one:.1f} s: {three / one:.2f}x"
    yield _against_a_plain_loop()


def _tissue_tiles(path: Path) -> PlainTiles:
    slide = Slide.open(path)
    grid = Grid.over(slide)
    corners = Fields.of_tiles(grid).corners(
        np.argwhere(Maps.unread(grid, find_tissue(slide)).tiles)
    )
    return PlainTiles(path, corners, grid.tile)


def _reading() -> str:
    tiles = _tissue_tiles(BIOPSY)

    def read_ours() -> list[np.ndarray]:
        slide = Slide.open(BIOPSY)
        return [slide.tile(x, y, tiles.side, 512) for x, y in tiles.corners]

    def read_plain() -> list[np.ndarray]:
        fresh = PlainTiles(BIOPSY, tiles.corners, tiles.side)
        return [fresh[index] for index in range(len(fresh))]

    ours, plain = (1000 * seconds(read) / len(tiles) for read in (read_ours, read_plain))
    # Past the slide's edge one mirrors and the other is black.
    pairs = [(a, b) for a, b in zip(read_ours(), read_plain(), strict=True) if b.any(axis=2).all()]
    apart = max(np.abs(a - b.astype(int)).max() for a, b in pairs)
    return (
        f"A 40x tile at 20x: {ours:.1f} ms; OpenSlide and a resize {plain:.1f} ms; "
        f"{plain / ours:.1f}x; pixels differ by at most {apart}"
    )


def _arithmetic_limit() -> str:
    encoder = paper_network(1)["tumour"].encoder
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        load_network(encoder)(torch.zeros(1, 3, 512, 512))
    runner, tile = (
        runner_for(encoder, "auto", Workspace().cache),
        Slide.open(BIOPSY).tile(0, 0, 1012, 512),
    )
    batches = [np.stack([tile] * runner.batch_size)] * 20 * cores()
    with ThreadPoolExecutor(cores()) as pool:
        taken = seconds(lambda: list(pool.map(runner, batches))) / len(batches) / runner.batch_size
    bf16 = runner.device == "CPU, bf16"
    size = (3000, 3000)
    matrix = torch.ones(size, dtype=torch.bfloat16) if bf16 else np.ones(size, np.float32)
    rate = 2 * len(matrix) ** 3 / min(seconds(lambda: matrix @ matrix, 1) for _ in range(5))
    work = counter.get_total_flops()
    return (
        f"The network alone: {1000 * taken:.1f} ms a tile. Its {work / 1e9:.1f} GFLOP at the CPU's "
        f"{'bf16' if bf16 else 'float32'} matrix rate, {rate / 1e9:.0f} GFLOP/s, take "
        f"{1000 * work / rate:.1f} ms"
    )


def _against_a_plain_loop() -> str:
    device = best_device()
    path = BIOPSY if device == "cpu" else large_slide()
    tiles, models = _tissue_tiles(path), paper_network(1)
    analyse = partial(analyse_slide, models=models, cache=Workspace().cache)
    used = analyse(Slide.open(BIOPSY)).about.device
    ours = len(tiles) / seconds(lambda: analyse(Slide.open(path)), 1)
    loop = PlainLoop(list(models.values()), device)
    some = tiles.corners[60:124] if device == "cpu" else tiles.corners
    plain = max(
        len(some) / seconds(partial(loop.score, PlainTiles(path, some, tiles.side), batch, n), 1)
        for batch in ((1, 4) if device == "cpu" else (16, 64))
        for n in (cores() // 2, cores())
    )
    return (
        f"End to end on {used}: {ours:.1f} tiles/s; the plain loop with its best DataLoader "
        f"{plain:.1f}; {ours / plain:.1f}x"
    )

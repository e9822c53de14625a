"""Every fast path against a plain float32 forward pass, on the real biopsy."""

import numpy as np
import pytest
import torch

from benchmarks.plain import PlainLoop, PlainTiles
from erlens.core.analysis.pipeline import analyse_slide
from erlens.core.analysis.regions import Corrections
from erlens.core.analysis.scores import score
from erlens.core.slides.slide import Slide
from erlens.models.openvino_runner import OpenVinoRunner
from erlens.models.torch_runner import TorchRunner
from tests.analysis.test_scoring import BIOPSY_TUMOUR


@pytest.fixture(scope="module")
def plain(real_models):
    return PlainLoop(list(real_models.values()))


def tile_values(analysis):
    maps = analysis.maps
    return np.column_stack([maps.tile_values(task)[maps.tiles] for task in maps.logits])


def forward(plain, slide, corners, side):
    return np.concatenate([plain.forward(slide.tile(x, y, side, 512)[None]) for x, y in corners])


@pytest.mark.slow
def test_float32_tiles_equal_a_plain_forward_pass(biopsy, biopsy_analysis, plain):
    side = biopsy_analysis.maps.grid.tile
    corners = np.argwhere(biopsy_analysis.maps.tiles)[:, ::-1] * side
    expected = forward(plain, Slide.open(biopsy), corners, side)
    assert np.ptp(expected, axis=0).min() > 0.5
    assert np.abs(tile_values(biopsy_analysis) - expected).max() < 1e-4


def test_the_reader_gives_openslides_scores(biopsy, biopsy_analysis, plain):
    side = biopsy_analysis.maps.grid.tile
    corners = [(x * side, y * side) for x in range(16, 24) for y in (6, 7)]
    ours = [
        [biopsy_analysis.maps.tile_values(t)[y // side, x // side] for t in ("tumour", "mes_epi")]
        for x, y in corners
    ]
    assert np.abs(plain.score(PlainTiles(biopsy, corners, side)) - ours).max() < 1e-4


def test_bf16_stays_close(biopsy, biopsy_analysis, real_models, compiled_models):
    fast = analyse_slide(Slide.open(biopsy), real_models, cache=compiled_models)
    if "bf16" not in fast.about.device:
        pytest.skip("This hardware has no bf16")
    assert np.abs(tile_values(fast) - tile_values(biopsy_analysis)).mean(axis=0).max() < 0.015
    for regions in (Corrections(), Corrections(regions=[BIOPSY_TUMOUR])):
        assert score(fast, regions).scores == pytest.approx(
            score(biopsy_analysis, regions).scores, abs=0.01
        )


@pytest.mark.slow
def test_the_map_is_close_to_exact_sliding_windows(biopsy, biopsy_analysis, plain):
    maps = biopsy_analysis.maps
    cells = np.random.default_rng(0).permutation(np.argwhere(maps.judged))[:200]
    corners = (cells[:, ::-1] + 0.5) * maps.grid.cell - maps.grid.tile / 2
    exact = forward(plain, Slide.open(biopsy), corners, maps.grid.tile)[:, 1]
    assert np.abs(maps.cell_values("mes_epi")[tuple(cells.T)] - exact).mean() < 0.05


def steps_by_position(values):
    """The mean step to the next cell, from each of a tile's four; the last crosses its border."""
    steps = [np.abs(np.diff(oriented, axis=1)) for oriented in (values, values.T)]
    return [np.nanmean(np.concatenate([s[:, at::4].ravel() for s in steps])) for at in range(4)]


def test_the_stride_128_map_has_no_seams(biopsy_analysis):
    steps = steps_by_position(biopsy_analysis.maps.cell_values("mes_epi"))
    assert max(steps) < 1.25 * min(steps)


def test_tile_borders_add_little_to_the_tumour_map(biopsy_analysis):
    # A cell's own value has no window over it, and cannot see across its tile's border.
    *inside, border = steps_by_position(biopsy_analysis.maps.cell_values("tumour"))
    assert border - np.mean(inside) < 0.02


@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
def test_torch_on_each_device_agrees_with_openvino(real_models, drawing, device, tmp_path):
    if not getattr(torch, device).is_available():
        pytest.skip(f"No {device} device")
    model = real_models["tumour"]
    tiles = np.stack([drawing.pixels[1024:1536, x : x + 512] for x in (512, 1536, 3072)])
    converted, reloaded = (
        OpenVinoRunner(model.encoder, "float32", tmp_path)(tiles) for _ in range(2)
    )
    assert np.array_equal(converted, reloaded)
    assert (
        np.abs(
            model.head(TorchRunner(model.encoder, device, "float32")(tiles)) - model.head(converted)
        ).max()
        < 1e-3
    )
    assert (
        np.abs(
            model.head(TorchRunner(model.encoder, device, "auto")(tiles)) - model.head(converted)
        ).mean()
        < 0.1
    )

"""The sample of a slide's tumour, on a made-up slide whose every tile is known."""

from types import SimpleNamespace

import numpy as np
import pytest

from erlens.core.analysis.maps import Maps
from erlens.core.analysis.sampling import Sampling, sample_fields
from erlens.core.slides.fields import Fields
from erlens.core.slides.grid import Grid, block_repeat
from erlens.core.slides.tissue import Tissue
from erlens.models.card import Pooling
from erlens.models.registry import Head

GRID = Grid(40 * 512, 30 * 512, 0.5)
FIELDS = Fields(GRID, 256)
ROW = np.dtype(
    [
        ("place", int, 2),
        ("features", float, (8, 8, 1)),
        ("detail", float, (4, 4, 2)),
        ("nuclei", np.uint8, (0, 3)),
    ]
)


@pytest.fixture
def sample(real_models):
    """Takes each tile's darkness and whether it is tumour."""
    tumour = SimpleNamespace(card=real_models["tumour"].card, head=Head(np.ones(1), 0))

    def take(darkness, is_tumour, sampling):
        def stream(wanted, progress):
            rows = np.full(wanted.sum(), 20, ROW)
            rows["place"] = np.argwhere(wanted)
            rows["features"] = np.where(is_tumour[wanted], 5, -5)[:, None, None, None]
            yield rows

        overview = 255 * np.exp(-block_repeat(darkness, 4)[..., None] * [0.65, 0.7, 0.29])
        finder = SimpleNamespace(
            slide=SimpleNamespace(overview=overview.astype(np.uint8), overview_downsample=128),
            encoder=real_models["tumour"].encoder,
            fields=Fields.of_tiles(GRID),
            glass=np.zeros((8, 8, 1)),
            damaged=np.zeros(GRID.tile_shape, bool),
            stream=stream,
        )
        everywhere = np.ones(GRID.cell_shape, bool)
        maps = Maps.unread(GRID, Tissue(everywhere, 128, ~everywhere))
        return sample_fields(maps, finder, tumour, FIELDS, Pooling(), sampling)

    return take


def made_up(columns, fading=True):
    """The tumour's score rises downwards. If `fading`, it also pales to the shade of stroma."""
    rng, is_tumour = np.random.default_rng(0), np.zeros(GRID.tile_shape, bool)
    is_tumour[5:25, :columns] = True
    score = np.linspace(-0.25, 1.25, 30)[:, None] * is_tumour
    darkness = rng.normal(0.3, 0.07, is_tumour.shape)
    darkness += is_tumour * (0.4 * (1 - score) if fading else 0.3)
    # Lymphocytes.
    darkness[:3, 30:] = 0.7
    return darkness, is_tumour, block_repeat(score, 2)


def biases(sample, columns, fading, quota):
    """Of the weighted mean, and of the plain one."""
    darkness, is_tumour, scores = made_up(columns, fading)
    taken = [sample(darkness, is_tumour, Sampling(0, quota, quota, seed)) for seed in range(100)]
    assert {(each.weights > 0).sum() for each in taken} == {quota}
    assert np.mean([each.tumour_share for each in taken]) == pytest.approx(is_tumour.mean(), 0.25)
    means = [(np.average(scores, weights=t.weights), scores[t.weights > 0].mean()) for t in taken]
    return np.abs(np.mean(means, axis=0) - scores[block_repeat(is_tumour, 2)].mean())


@pytest.mark.parametrize(("columns", "fading"), [(3, False), (12, False), (36, False), (36, True)])
def test_the_weighted_mean_is_the_whole_tumours(sample, columns, fading):
    assert biases(sample, columns, fading, 32)[0] < 0.02


def test_weights_make_up_for_small_pale_tumour_as_the_quota_grows(sample):
    """The worst case: a ratio of sums from a few tiles leans to those that are easy to find."""
    (few, plain), (many, _) = (biases(sample, 6, True, quota) for quota in (32, 128))
    assert few < 0.6 * plain and many < 0.6 * few


def test_with_every_tile_read_the_sample_is_even(sample):
    darkness, is_tumour, _ = made_up(12)
    weights = sample(darkness, is_tumour, Sampling(None, 40, 40)).weights
    assert np.allclose(weights[weights > 0], 4 * is_tumour.sum() / 40)
    assert (weights[10:50] > 0).sum(axis=1).tolist() == [1] * 40


def test_tiles_that_miss_the_tumour_are_followed_by_a_search(sample):
    darkness, is_tumour = np.full(GRID.tile_shape, 0.3), np.zeros(GRID.tile_shape, bool)
    darkness[7:9, 7:10], is_tumour[7:9, 7:10] = 0.6, True
    assert not sample(darkness, is_tumour, Sampling(12)).weights.any()
    for tiles in (12, 130):
        assert (sample(darkness, is_tumour, Sampling(tiles, 20)).weights > 0).sum() >= 20


def test_the_search_of_a_slide_without_tumour_ends(sample):
    darkness, is_tumour, _ = made_up(0)
    found = sample(darkness, is_tumour, Sampling.of_quota(32))
    assert (found.weights.any(), found.tiles_read) == (False, 128)

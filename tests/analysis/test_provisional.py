"""The first look at a slide. The practice slide also stands in for a large one."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from erlens.core.analysis import pipeline, provisional
from erlens.core.analysis.provisional import estimate_mean
from erlens.core.analysis.regions import UNCORRECTED
from erlens.core.analysis.result import read_analysis
from erlens.core.analysis.sampling import spread_tiles
from erlens.core.analysis.scores import score
from erlens.core.reports import viewer_layers
from erlens.core.slides.slide import Slide
from erlens.core.store.analyses import provisional_scores, result_key, result_path
from erlens.core.store.checkpoint import checkpoint_path, checkpoint_writer
from erlens.core.store.models import active_models
from erlens.core.store.slides import add_slide


@pytest.fixture(autouse=True)
def few_first_tiles(monkeypatch):
    monkeypatch.setattr(provisional, "FIRST_TILES", 8)


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(provisional, "LARGE_SLIDE_TILES", 10)


def test_a_provisional_score_comes_first_and_changes_nothing(workspace, practice, large, tmp_path):
    record, models = add_slide(workspace, practice), active_models(workspace, synthetic=True)
    write, seen = checkpoint_writer(result_path(workspace, record, result_key(record, models))), {}

    def watch(so_far):
        write(so_far)
        if so_far.maps.pending.any():
            seen.update(provisional_scores(workspace, record, models))

    analyse = partial(pipeline.analyse_slide, Slide.open(practice), models, cache=workspace.cache)
    watched, plain = analyse(watch=watch, kept=tmp_path / "kept"), score(analyse())
    assert (score(watched), watched.about.provisional) == (plain, {})
    assert seen.keys() == {"mes_epi", "er_activity"}
    assert all(seen[key].low < value < seen[key].high for key, value in plain.scores.items())


@pytest.mark.parametrize("large_from", [10, 500])
def test_the_rough_map_covers_all_tissue_and_no_glass(
    workspace, practice, large_from, tmp_path, monkeypatch
):
    monkeypatch.setattr(provisional, "LARGE_SLIDE_TILES", large_from)
    models, result = active_models(workspace, synthetic=False), tmp_path / "result.npz"

    def watch(so_far):
        assert not so_far.about.provisional, "a model that earns no score has no provisional one"
        if replace(so_far.maps).tiles.sum() == 8:
            checkpoint_writer(result)(so_far)

    whole = pipeline.analyse_slide(Slide.open(practice), models, cache=workspace.cache, watch=watch)
    early = read_analysis(checkpoint_path(result))
    planes = np.frombuffer(viewer_layers.cell_bytes(early, UNCORRECTED), np.uint8)
    painted = planes.reshape(-1, *whole.maps.tissue.shape)[0] > 0
    assert early.maps.pending.sum() > whole.maps.tiles.sum() / 2
    assert painted[whole.maps.judged].all() and not painted[~whole.maps.tissue].any()


def test_the_first_tiles_reach_every_part():
    tissue = np.ones((40, 60), bool)
    tissue[:, :20] = False
    chosen = spread_tiles(tissue, 40)
    assert chosen.sum() == chosen[tissue].sum() == 40
    assert chosen[:, 20:].reshape(2, 20, 2, 20).sum(axis=(1, 3)).min() >= 7
    assert np.array_equal(spread_tiles(tissue[:2, 20:23], 40), tissue[:2, 20:23])


def test_the_interval_allows_for_fields_of_a_tile_being_alike():
    rng, held = np.random.default_rng(0), []
    for _ in range(400):
        values = rng.beta(2, 6, 8).repeat(4) + rng.normal(0, 0.02, 32)
        found = estimate_mean(values, rng.uniform(0.5, 1.5, 32), np.arange(8).repeat(4))
        held.append(found.low < 0.25 < found.high)
    assert 0.95 <= np.mean(held) < 1


def test_a_few_tiles_give_no_estimate():
    assert estimate_mean(np.linspace(0, 1, 12), np.ones(12), np.arange(3).repeat(4)) is None

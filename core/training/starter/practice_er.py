"""The synthetic ER-activity head, which learns the signal planted in practice slides."""

import tempfile
from pathlib import Path

import numpy as np

from core.slides.grid import block_mean
from core.slides.slide import Slide
from core.sources.practice_slide import COARSE, Design, draw, write_slide
from core.training.features import feature_map, fit_rank_head
from core.training.metrics import correlation, with_interval
from models.card import Measurement
from models.registry import Head, TrunkWeights
from models.runtime import GRID

SLIDES, HELD_OUT = 24, 8


def train_practice_er(trunk: TrunkWeights) -> tuple[Head, Measurement]:
    # Seed 0 is the slide on the first screen, which the head must not have seen.
    slides = [_tumour_tiles(seed, trunk) for seed in range(1, SLIDES + 1)]
    features, activity, seed = (np.concatenate(part) for part in zip(*slides, strict=True))
    test = seed <= HELD_OUT
    trial = fit_rank_head(features[~test], activity[~test], seed[~test])
    r, interval = with_interval(correlation, seed[test], trial(features[test]), activity[test])
    measured = Measurement(
        what=f"Planted activity on {HELD_OUT} held-out synthetic slides",
        metric="r",
        value=r,
        interval=interval,
        n=int(test.sum()),
        unit="tiles",
        chance=0.0,
    )
    return fit_rank_head(features, activity, seed), measured


def _tumour_tiles(seed: int, trunk: TrunkWeights) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    activity, mesenchymal = np.random.default_rng(seed).uniform(0.15, 0.85, 2)
    drawing = draw(Design(seed, 4096, 3072, activity, mesenchymal, pen=False))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder) / "practice.tiff"
        write_slide(drawing.pixels, path)
        features = feature_map(Slide.open(path), trunk)
    side = trunk.spec.tile_px // COARSE
    tumour = block_mean(drawing.tumour, side) > 0.2
    by_tile = features.reshape(len(tumour), GRID, -1, GRID, features.shape[-1]).mean(axis=(1, 3))
    return by_tile[tumour], block_mean(drawing.activity, side)[tumour], np.full(tumour.sum(), seed)

"""What turning or refocusing a tile does to its features, so that a head can ignore it."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from core.slides.grid import Grid
from core.slides.slide import Slide
from models.registry import TrunkWeights
from models.runtime import runner_for

BREAKHIS_MPP = 0.7
# Chosen on these fields alone: past it, steadiness gains little and the head drifts from its fit.
PENALTY = 30


def paraffin_changes(folder: Path, trunk: TrunkWeights) -> np.ndarray:
    """Fields by views by channels: each view's tile features, less their mean over the views."""
    runner = runner_for(trunk, "auto")

    def changes(path: Path) -> np.ndarray:
        field = Slide.open(path, BREAKHIS_MPP)
        tile = field.tile(0, 0, Grid.over(field).tile, trunk.spec.tile_px)
        views = [np.rot90(side, turns) for side in (tile, tile[::-1]) for turns in range(4)]
        soft = cv2.GaussianBlur(tile, (0, 0), 0.5)
        views += [soft, cv2.addWeighted(tile, 2, soft, -1, 0)]
        features = runner(np.stack(views)).mean(axis=(1, 2))
        return features - features.mean(axis=0)

    with ThreadPoolExecutor() as pool:
        return np.array(list(pool.map(changes, sorted((folder / "breakhis").glob("*.jpg")))))


def steadied(weight: np.ndarray, regions: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """The weights that come closest to `weight` on `regions` while least moved by `changes`."""
    spread, moved = np.cov(regions.T.astype(float)), np.cov(np.concatenate(changes).T.astype(float))
    return np.linalg.solve(spread + PENALTY * moved, spread @ weight)

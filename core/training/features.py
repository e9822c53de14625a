"""A frozen trunk's features of a slide, and linear heads fitted on them."""

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold

from core.analysis.engine import stream_features
from core.slides.grid import Grid
from core.slides.slide import Slide
from models.registry import Head, TrunkWeights
from models.runtime import GRID, runner_for

# Through a sigmoid, this multiple of a z-score is within 0.01 of the normal distribution function.
_LOGIT_PER_SD = 1.702


def feature_map(slide: Slide, trunk: TrunkWeights) -> np.ndarray:
    """Features (rows, columns, channels) of a whole small slide, GRID to a tile's side."""
    grid = Grid.over(slide)
    rows, columns = grid.tile_shape
    corners = [(x * grid.tile, y * grid.tile) for y in range(rows) for x in range(columns)]
    runner = runner_for(trunk, "float32")
    tiles = np.array(list(stream_features(slide, corners, grid.tile, trunk.spec.tile_px, runner)))
    by_row = tiles.reshape(rows, columns, GRID, GRID, -1).swapaxes(1, 2)
    return by_row.reshape(rows * GRID, columns * GRID, -1)


def fit_rank_head(features: np.ndarray, target: np.ndarray, groups: np.ndarray) -> Head:
    """Ridge regression, scaled so that its sigmoid is the rank among the training predictions.

    The penalty is chosen by cross-validation over `groups`, inside the training data.
    """
    centre, scale = features.mean(axis=0), features.std(axis=0) + 1e-6
    standard = (features - centre) / scale
    folds = list(GroupKFold(min(5, len(set(groups)))).split(standard, groups=groups))
    ridge = RidgeCV(np.logspace(0, 5, 11), cv=folds, scoring="neg_mean_squared_error")
    ridge.fit(standard, target)
    weight = ridge.coef_ / scale * _LOGIT_PER_SD / (standard @ ridge.coef_).std()
    return Head(weight.astype(np.float32), float(-centre @ weight))

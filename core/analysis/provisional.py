"""A large slide's scores in seconds, estimated from a sample that is spread over it."""

from copy import deepcopy

import numpy as np

from erlens.core.analysis.embeddings import Embedder
from erlens.core.analysis.maps import Maps, sigmoid
from erlens.core.analysis.pooling import field_weights
from erlens.core.analysis.regions import Corrections
from erlens.core.analysis.result import Estimate
from erlens.core.analysis.sampling import Sampling, sample_fields
from erlens.core.analysis.tumour import MIN_TUMOUR_MM2
from erlens.core.progress import Progress, silent
from erlens.models.registry import Model

# With fewer tiles, the final score comes soon enough.
LARGE_SLIDE_TILES = 500
FIRST_TILES = 40
SAMPLING = Sampling(tiles=FIRST_TILES, least=24, most=24)
_LEAST_TILES = 4
# Above the 95% that is promised, as a few skewed values give too narrow an interval.
_CONFIDENCE = 0.99


def has_first_look(maps: Maps) -> bool:
    """Whether an analysis under way has read from all over. A small slide is read in order."""
    read, unread = maps.tiles.sum(), maps.pending.sum()
    return bool(unread and read >= FIRST_TILES and read + unread >= LARGE_SLIDE_TILES)


def provisional_score(
    maps: Maps,
    finder: Embedder,
    tumour: Model,
    embedder: Embedder,
    model: Model,
    corrections: Corrections,
    progress: Progress = silent,
    sampling: Sampling = SAMPLING,
) -> Estimate | None:
    """`maps` come from the tissue stage. None where the sample holds too little to say."""
    fields, pooling = embedder.fields, model.card.pooling
    sample = sample_fields(
        deepcopy(maps), finder, tumour, fields, pooling, sampling, corrections, progress
    )
    if sample.tumour_mm2 < MIN_TUMOUR_MM2:
        return None
    places, features = embedder.vectors(sample.weights > 0, progress)
    if not len(places):
        return None
    taken = tuple(places.T)
    areas = (sample.weights * fields.scanned_share())[taken]
    weights = field_weights(pooling, model.head.attend(features), areas)
    tiles = np.ravel_multi_index(fields.tiles(), maps.grid.tile_shape)[taken]
    return estimate_mean(sigmoid(model.head(features)), weights, tiles)


def estimate_mean(values: np.ndarray, weights: np.ndarray, tiles: np.ndarray) -> Estimate | None:
    """Fields of one tile are alike, so this is a ratio estimate from a cluster sample (Cochran)."""
    from scipy.special import stdtrit

    _, tiles = np.unique(tiles, return_inverse=True)
    shares = weights / weights.sum()
    mean, tile_shares = float(shares @ values), np.bincount(tiles, shares)
    # Kish's effective number, which is small where attention rests on a few tiles.
    count = 1 / (tile_shares**2).sum()
    if count < _LEAST_TILES:
        return None
    # As in the jackknife: how far the mean moves when each tile is left out.
    moves = np.bincount(tiles, shares * (values - mean)) / (1 - tile_shares)
    margin = stdtrit(count - 1, (1 + _CONFIDENCE) / 2) * np.linalg.norm(moves)
    return Estimate(score=mean, low=max(mean - margin, 0), high=min(mean + margin, 1))

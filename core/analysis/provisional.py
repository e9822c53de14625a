"""A first answer in seconds, from a sample that is spread over the slide."""

from collections.abc import Callable

import numpy as np

from erlens.core.analysis.embeddings import Embedder
from erlens.core.analysis.maps import Maps, sigmoid
from erlens.core.analysis.pooling import field_weights
from erlens.core.analysis.regions import Corrections
from erlens.core.analysis.result import Analysis, Estimate
from erlens.core.analysis.sampling import Sampling, sample_fields, spread_tiles
from erlens.core.analysis.tumour import MIN_TUMOUR_MM2, extend_tumour_map
from erlens.core.progress import Progress, silent
from erlens.core.slides.grid import Grid
from erlens.core.slides.tissue import Tissue
from erlens.models.registry import Encoder, Model, ModelSet

# With fewer tiles, the final score comes soon enough.
LARGE_SLIDE_TILES = 500
FIRST_TILES = 40
# The rest go in reading order, which decodes less.
_ROUGH_MAP_TILES = 256
SAMPLING = Sampling(tiles=FIRST_TILES, least=24, most=24)
_LEAST_TILES = 4
# Above the 95% that is promised, as a few skewed values give too narrow an interval.
_CONFIDENCE = 0.99


def first_look(
    begun: Analysis,
    models: ModelSet,
    finder: Embedder,
    embedder_of: Callable[[Encoder], Embedder],
    corrections: Corrections,
    progress: Progress,
    show: Callable[[Maps], None],
) -> Maps:
    """Reads tiles from all over the slide, for a rough map and a large one's provisional scores."""
    maps, tiles = begun.maps, begun.maps.pending.copy()
    heads = {
        layer: model.head
        for layer, model in models.items()
        if model.encoder.digest == finder.encoder.digest
    }

    def looking(*_: object) -> None:
        progress(1 - maps.pending.sum() / tiles.sum(), "Taking a first look at the whole slide")

    def read(count: int) -> Maps:
        fresh = spread_tiles(tiles, count) & maps.pending
        return extend_tumour_map(maps, finder, heads, fresh, looking, show)

    if tiles.sum() < LARGE_SLIDE_TILES:
        return read(FIRST_TILES)
    embedders = {key: embedder_of(model.encoder) for key, model in _to_estimate(models).items()}
    # Where the embeddings are kept already, the final score is as quick.
    slow = {key: own for key, own in embedders.items() if own.kept_count() < LARGE_SLIDE_TILES}
    maps = read(FIRST_TILES)
    for layer, own in slow.items():
        if estimate := provisional_score(
            begun.tissue, finder, models["tumour"], own, models[layer], corrections, looking
        ):
            begun.about.provisional[layer] = estimate
            show(maps)
    return read(_ROUGH_MAP_TILES)


def _to_estimate(models: ModelSet) -> ModelSet:
    """Those whose score is shown, and is a mean over fields."""
    return {
        layer: model
        for layer, model in models.items()
        if layer != "tumour" and model.card.evidence == "patient"
        if not model.encoder.spec.whole_slide
    }


def has_first_look(maps: Maps) -> bool:
    """Whether an analysis under way has read enough, from all over, to guess at the rest."""
    return bool(maps.pending.any() and maps.tiles.sum() >= FIRST_TILES)


def provisional_score(
    tissue: Tissue,
    finder: Embedder,
    tumour: Model,
    embedder: Embedder,
    model: Model,
    corrections: Corrections,
    progress: Progress = silent,
    sampling: Sampling = SAMPLING,
) -> Estimate | None:
    """None where the sample holds too little to say."""
    maps = Maps.unread(Grid.over(finder.slide), tissue)
    fields, pooling = embedder.fields, model.card.pooling
    sample = sample_fields(maps, finder, tumour, fields, pooling, sampling, corrections, progress)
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

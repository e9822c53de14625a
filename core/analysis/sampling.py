"""A sample of a slide's fields, weighted so that its mean estimates the mean of them all.

Tiles are drawn by priority sampling (Duffield, Lund and Thorup 2007). Each has a lot from 0 to 1,
and is read once its chance has been raised past its lot. Chances favour tiles that are dark with
haematoxylin on the overview, but none is zero, and a field counts by the inverse of its chance.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from erlens.core.analysis.embeddings import Embedder
from erlens.core.analysis.maps import PER_CELL, Maps
from erlens.core.analysis.measurements import agreements, composition
from erlens.core.analysis.pooling import pooled_fields
from erlens.core.analysis.regions import UNCORRECTED, Corrections, covered
from erlens.core.analysis.tumour import extend_tumour_map, start_tumour_map, tumour_cover
from erlens.core.progress import Progress, part_of, silent
from erlens.core.slides.fields import Fields
from erlens.core.slides.grid import CELLS_PER_TILE, block_mean, block_repeat
from erlens.core.slides.stain import haematoxylin
from erlens.models.card import Pooling
from erlens.models.encoder import GRID, NUCLEUS_KINDS
from erlens.models.registry import Model

# Tiles to a round of the search. Small rounds waste less, and each costs a trip to a server.
_LEAST_ROUND, _MOST_ROUND = 2, 64
_FIRST_ROUND = 8
# The search gives up after so many tiles, or so many for each field that it wants.
_MOST_TILES, _MOST_TILES_A_FIELD = 128, 4
# A quota must not all come from a handful of tiles.
_LEAST_TILES_A_FIELD = 0.375
# How likely a tile is to hold tumour among the darkest ones, and among the rest.
_LIKELY, _UNLIKELY = 0.8, 0.03
# The shares of the tissue that those darkest tiles may be.
_SHARES = np.geomspace(0.01, 1, 25)
# With this share of tumour, tiles are drawn with equal chances.
_PLENTY = 0.6
# Steps of this size, from row to row and column to column, spread lots evenly (Roberts' R2).
_PLASTIC_NUMBER = 1.324717957244746


@dataclass(frozen=True)
class Sampling:
    # Tissue tiles that are drawn with equal chances first. None for all of them.
    tiles: int | None
    # The search then goes on until it has so many fields.
    least: int = 0
    # Of the fields that were found, so many are taken. 0 for all.
    most: int = 0
    seed: int = 0

    @classmethod
    def of_quota(cls, fields: int) -> "Sampling":
        return cls(0, fields, fields)


class Sample(NamedTuple):
    # Per field: how many of the slide's fields it stands for; 0 if it was not taken.
    weights: np.ndarray
    tiles_read: int
    # Estimates for the whole slide.
    tumour_share: float
    tumour_mm2: float
    # Only those that agreed with annotators when the tumour model was tested.
    measurements: dict[str, float]


def sample_fields(
    maps: Maps,
    finder: Embedder,
    tumour: Model,
    fields: Fields,
    pooling: Pooling,
    sampling: Sampling,
    corrections: Corrections = UNCORRECTED,
    progress: Progress = silent,
) -> Sample:
    """`maps` come from the tissue stage, and `finder` runs the encoder of the `tumour` model."""
    tissue, heads = maps.tiles, {"tumour": tumour.head}
    rng = np.random.default_rng(sampling.seed)
    lots = _lots(tissue.shape, rng.random())[tissue]
    chances, read = np.zeros(len(lots)), np.zeros(tissue.shape, bool)
    maps, ranks = start_tumour_map(maps, finder, heads), None
    searched = max(_MOST_TILES, _MOST_TILES_A_FIELD * sampling.least)
    most_tiles = min(len(lots), (sampling.tiles or 0) + searched)
    count, odds = len(lots) if sampling.tiles is None else sampling.tiles, np.ones(len(lots))
    while True:
        chances = _raised(chances, odds, lots, count)
        fresh = np.zeros_like(read)
        fresh[tissue] = (lots < chances) & ~read[tissue]
        step = progress if ranks is None else part_of(progress, 1, 1)
        maps = extend_tumour_map(maps, finder, heads, fresh, step)
        read |= fresh
        found = np.zeros(fields.shape, bool)
        if read.any():
            found = pooled_fields(pooling, fields, maps, tumour.card, corrections)
        count = min(_next_round(sampling, read.sum(), found.sum()), most_tiles - read.sum())
        if count <= 0:
            break
        ranks = _darkness_ranks(finder, maps, tissue, corrections) if ranks is None else ranks
        hits = np.zeros_like(read)
        np.logical_or.at(hits, fields.tiles(), found)
        odds = _tumour_odds(ranks, read[tissue], hits[tissue])
    stands_for = np.zeros(tissue.shape)
    stands_for[read] = 1 / chances[read[tissue]]
    # Per step of the map: how many steps of the slide's tumour it stands for.
    cover = tumour_cover(maps, tumour.card, corrections) * block_repeat(stands_for, GRID)
    tumour_mm2 = float((block_mean(cover, PER_CELL) * maps.tissue_share).sum()) * maps.grid.cell_mm2
    (x, y, kinds), tile = maps.nuclei, maps.grid.tile
    counts = np.bincount(kinds, cover[y * GRID // tile, x * GRID // tile], len(NUCLEUS_KINDS))
    measured = composition(counts, tumour_mm2)
    return Sample(
        _thinned(found * stands_for[fields.tiles()], sampling.most, rng.random()),
        int(read.sum()),
        tumour_mm2 / float((stands_for * maps.tile_mm2).sum()),
        tumour_mm2,
        {name: measured[name] for name in agreements(tumour.card) if name in measured},
    )


def spread_tiles(tissue: np.ndarray, count: int) -> np.ndarray:
    """So many of the tiles, evenly over the slide: the first that `sample_fields` would draw."""
    lots = _lots(tissue.shape, np.random.default_rng(Sampling.seed).random())
    return tissue & (lots <= np.sort(lots[tissue])[:count].max())


def _lots(shape: tuple[int, ...], shift: float) -> np.ndarray:
    rows, columns = np.indices(shape)
    return (shift + rows / _PLASTIC_NUMBER + columns / _PLASTIC_NUMBER**2) % 1


def _raised(chances: np.ndarray, odds: np.ndarray, lots: np.ndarray, count: int) -> np.ndarray:
    """In proportion to `odds`, as far as they go without passing over `count` more lots."""
    waiting = np.sort((lots / odds)[lots >= chances])
    if count >= len(waiting):
        return np.ones(len(lots))
    # Just short of the next lot, whatever the rounding.
    factor = waiting[count] * (1 - 1e-9) if count else 0
    return np.maximum(chances, np.minimum(factor * odds, 1))


def _next_round(sampling: Sampling, read: int, found: int) -> int:
    for_spread = round(sampling.most * _LEAST_TILES_A_FIELD) - read
    if found >= sampling.least:
        return for_spread
    if not read:
        return _FIRST_ROUND
    # Half of what the yield so far suggests, as later rounds aim better.
    needed = (sampling.least - found) * read // max(found, 1) // 2
    return int(
        np.clip(max(needed, for_spread), _LEAST_ROUND, min(max(read, _LEAST_ROUND), _MOST_ROUND))
    )


def _darkness_ranks(
    finder: Embedder, maps: Maps, tissue: np.ndarray, corrections: Corrections
) -> np.ndarray:
    """From 0 for the darkest tile of tissue to 1. Drawn tumour comes first, and exclusions last."""
    slide, grid = finder.slide, maps.grid
    cells = grid.cell_means(haematoxylin(slide.overview), slide.overview_downsample)
    darkness = block_mean(cells * maps.tissue_share, CELLS_PER_TILE)
    for kind, rank in (("tumour", np.inf), ("exclude", -np.inf)):
        darkness[block_mean(covered(corrections.regions, kind, grid), GRID) > 0] = rank  # type: ignore[arg-type]
    return np.argsort(np.argsort(-darkness[tissue])) / tissue.sum()


def _tumour_odds(ranks: np.ndarray, read: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """From each tile's probability of tumour, if that fills some share of the darkest tiles.

    The more tumour there seems to be, the more even the odds: uneven weights make a mean noisy.
    """
    by_share = np.where(ranks < _SHARES[:, None], _LIKELY, _UNLIKELY)
    likelihood = np.where(hits[read], by_share[:, read], 1 - by_share[:, read])
    evidence = np.log(likelihood).sum(axis=1)
    probability = np.average(by_share, axis=0, weights=np.exp(evidence - evidence.max()))
    return probability ** max(1 - probability.mean() / _PLENTY, 0)


def _thinned(weights: np.ndarray, most: int, start: float) -> np.ndarray:
    """Systematic sampling in reading order, by weight. That evens out the weights that remain."""
    places = np.flatnonzero(weights)
    if not 0 < most < len(places):
        return weights
    sizes = weights.flat[places]
    # Fields that weigh more than a step are certain to be taken, and the others share the rest.
    ordered = np.sort(sizes)[::-1]
    step = ((sizes.sum() - np.cumsum(ordered) + ordered)[:most] / np.arange(most, 0, -1)).min()
    taken = np.searchsorted(np.cumsum(np.minimum(sizes / step, 1)), start + np.arange(most))
    thinned = np.zeros(weights.shape)
    thinned.flat[places[taken]] = np.maximum(sizes[taken], step)
    return thinned

"""What training and validation take from a slide: the fields that its analysis would pool."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import imagecodecs
import numpy as np

from erlens.core.analysis.embeddings import Embedder
from erlens.core.analysis.engine import Corner, stream_features
from erlens.core.analysis.measurements import QUANTITIES
from erlens.core.analysis.regions import Corrections
from erlens.core.analysis.sampling import Sample, Sampling, sample_fields
from erlens.core.analysis.squares import square_features
from erlens.core.analysis.tissue import tissue_stage
from erlens.core.progress import Progress, part_of
from erlens.core.reports.tile_maps import MAP_SIDE
from erlens.core.slides.fields import Fields
from erlens.core.slides.grid import Grid
from erlens.core.slides.slide import Slide
from erlens.core.slides.squares import whole_slide_squares
from erlens.core.store.models import active_models
from erlens.core.training.augment import recompress, restain
from erlens.core.workspace import Workspace
from erlens.models.card import Pooling
from erlens.models.errors import UserError
from erlens.models.registry import Encoder

# If the sampled tiles hold fewer fields of tumour, the slide is searched for more.
_LEAST_FIELDS = 8
# One field in so many is read again, augmented.
_AUGMENTED_EVERY, _AUGMENTED_RANGE = 8, (4, 16)
_STAIN_STRENGTH = 0.7
Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Extraction:
    pooling: Pooling
    # Its features are taken. For fine-tuning, the pixels to the side of each picture instead.
    encoder: Encoder | int
    # Tissue tiles to sample; 0 for all.
    tiles: int
    mpp: float
    # Or the tumour's fields to search for.
    quota: int = 0

    @property
    def sampling(self) -> Sampling:
        if self.quota:
            return Sampling.of_quota(self.quota)
        return Sampling(self.tiles or None, _LEAST_FIELDS * (self.pooling.over == "tumour"))


def extract(
    workspace: Workspace,
    slide: Slide,
    wanted: Extraction,
    corrections: Corrections,
    kept: Path | None,
    progress: Progress,
) -> Arrays:
    encoder, pooling = wanted.encoder, wanted.pooling
    if pooling.over == "squares":
        if isinstance(encoder, int):
            squares = whole_slide_squares(slide, encoder)
            return about_bag(slide, len(squares)) | packed_pictures(list(squares))
        features = square_features(slide, encoder)[0]
        return about_bag(slide, len(features)) | {"features": features}
    grid, tumour = scaled_grid(slide), active_models(workspace, slide.synthetic)["tumour"]
    specs = [tumour.encoder.spec] + ([] if isinstance(encoder, int) else [encoder.spec])
    _, maps, refusal = tissue_stage(slide, specs, corrections.tissue_threshold, kept)
    if refusal:
        raise UserError(refusal.reason)
    fields = Fields.of_tiles(grid) if isinstance(encoder, int) else Fields.over(grid, encoder.spec)
    finder = Embedder(slide, tumour.encoder, cache=workspace.cache, kept=kept)
    search = part_of(progress, 0, 0.5)
    sample = sample_fields(
        maps, finder, tumour, fields, pooling, wanted.sampling, corrections, search
    )
    weights, read = sample.weights, sample.tiles_read
    if not weights.any():
        raise UserError(f"No {pooling.over} was found in the {read} tiles that were read.")
    if isinstance(encoder, int):
        pictures = tile_pictures(slide, np.argwhere(weights), encoder)
        return about_bag(slide, len(pictures), sample) | pictures
    embedder = Embedder(slide, encoder, cache=workspace.cache, kept=kept)
    places, features = embedder.vectors(weights > 0, part_of(progress, 0.5, 1))
    if not len(places):
        raise UserError("Part of the slide is damaged.")
    count = int(np.clip(len(places) // _AUGMENTED_EVERY, *_AUGMENTED_RANGE))
    some = sampled(np.ones(len(places), bool), count)
    # Two views differ by root two times as much as one differs from the mean of all views.
    changes = (_augmented_features(embedder, places[some]) - features[some]) / np.sqrt(2)
    step = -(-max(slide.overview.shape) // MAP_SIDE)
    return about_bag(slide, len(places), sample) | {
        **packed_pictures(
            [slide.for_display(np.ascontiguousarray(slide.overview[::step, ::step]))]
        ),
        "coords": np.array(fields.corners(places)),
        "lengths": np.array([fields.side, step * slide.overview_downsample]),
        "features": features,
        "areas": fields.scanned_share()[tuple(places.T)],
        "weights": weights[tuple(places.T)],
        "changes": changes.astype(np.float32),
    }


def about_bag(slide: Slide, size: int, sample: Sample | None = None) -> Arrays:
    share, area, measured = sample[2:] if sample else (np.nan, np.nan, {})
    return {
        "about": np.array([size, share, area, slide.synthetic]),
        "measurements": np.array([measured.get(name, np.nan) for name in QUANTITIES]),
    }


def scaled_grid(slide: Slide) -> Grid:
    if slide.mpp is None:
        raise UserError(f"{slide.name} states no scale. Give it with the setting 'mpp'.")
    return Grid.over(slide)


def sampled(chosen: np.ndarray, most: int) -> np.ndarray:
    """The same sample whatever the run's seed, so that runs share their cache."""
    places, sample = np.flatnonzero(chosen), np.zeros(chosen.shape, bool)
    sample.flat[places[np.random.default_rng(0).permutation(len(places))[: most or None]]] = True
    return sample


def packed_pictures(pictures: Sequence[np.ndarray]) -> Arrays:
    encoded = (
        imagecodecs.jpeg8_encode(np.ascontiguousarray(p), 95, subsampling="444") for p in pictures
    )
    return {f"picture{index}": np.frombuffer(jpeg, np.uint8) for index, jpeg in enumerate(encoded)}


def tile_pictures(slide: Slide, places: np.ndarray, pixels: int) -> Arrays:
    tiles = Fields.of_tiles(Grid.over(slide))
    with ThreadPoolExecutor(4) as pool:
        pictures = pool.map(
            lambda at: slide.tile(at[0], at[1], tiles.side, pixels), tiles.corners(places)
        )
        return packed_pictures(list(pictures))


def _augmented_features(embedder: Embedder, places: np.ndarray) -> np.ndarray:
    """Each field turned, stained otherwise and compressed again."""

    def augmented(field: np.ndarray, corner: Corner) -> np.ndarray:
        # Seeded by the pixels, so that slides differ and a second reading does not.
        rng = np.random.default_rng([*corner, int(field.sum())])
        turned = np.rot90(field[:: rng.choice([-1, 1])], int(rng.integers(1, 4)))
        return recompress(restain(np.ascontiguousarray(turned), rng, _STAIN_STRENGTH), rng)

    fields, pixels = embedder.fields, embedder.encoder.spec.tile_px
    views = stream_features(
        embedder.slide,
        fields.corners(places),
        fields.side,
        pixels,
        embedder.runner,
        False,
        augmented,
    )
    return np.stack([view.features.mean(axis=(0, 1)) for view in views if view])

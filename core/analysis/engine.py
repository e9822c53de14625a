"""Streams a slide's tiles through an encoder: reader threads ahead, batches behind."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import NamedTuple

import numpy as np

from erlens.core.analysis.nuclei import find_nuclei
from erlens.core.slides.focus import detail
from erlens.core.slides.pyramid import DamagedRegionError
from erlens.core.slides.slide import Slide, tile_box
from erlens.core.slides.units import SlidePixels
from erlens.models.devices import cores
from erlens.models.errors import UserError
from erlens.models.runtime import Runner

Corner = tuple[int, int]
# So many fields are fetched from a server together.
_PREFETCHED = 64


class Seen(NamedTuple):
    features: np.ndarray
    # NaN unless the focus was asked for.
    detail: np.ndarray | float
    # As find_nuclei gives them; no rows where the encoder has no decoder.
    nuclei: np.ndarray


def stream_features(
    slide: Slide,
    corners: Sequence[Corner],
    side: SlidePixels,
    tile_px: int,
    runner: Runner,
    focus: bool = True,
    alter: Callable[[np.ndarray, Corner], np.ndarray] = lambda tile, _: tile,
) -> Generator[Seen | None, None, None]:
    """Each tile's features, in order; None for a damaged one. Only a few batches are in memory."""

    def read(corner: Corner) -> np.ndarray | None:
        try:
            return alter(slide.tile(*corner, side, tile_px), corner)
        except DamagedRegionError:
            return None

    def run(batch: Sequence[Corner]) -> list[Seen | None]:
        tiles = [read(corner) for corner in batch]
        whole = [tile for tile in tiles if tile is not None]
        features, *decoded = runner.outputs(np.stack(whole)) if whole else [np.empty(0)]
        if not np.isfinite(features).all():
            raise UserError(
                f"The network overflowed on {runner.device}. Set ERLENS_DEVICE=cpu and try again."
            )
        results = (
            Seen(
                features[at],
                detail(tile) if focus else np.nan,
                find_nuclei(decoded[0][at]) if decoded else np.empty((0, 3), np.uint8),
            )
            for at, tile in enumerate(whole)
        )
        return [None if tile is None else next(results) for tile in tiles]

    # Each thread reads a batch and then runs it. Two to a core leave none idle between tiles;
    # a GPU's batches are large, so fewer of those are held.
    threads = 2 * cores() if runner.batch_size == 1 else min(16, max(2, cores()))
    pending: deque[Future[list[Seen | None]]] = deque()
    fetched = 0
    try:
        for start in range(0, len(corners), runner.batch_size):
            batch = corners[start : start + runner.batch_size]
            # Fetched in this thread, so that the shared ones never wait for a server.
            while fetched < start + len(batch):
                coming = corners[fetched : (fetched := fetched + _PREFETCHED)]
                slide.prefetch((*tile_box(*at, side, tile_px), tile_px, tile_px) for at in coming)
            pending.append(_lasting_pool(threads).submit(run, batch))
            if len(pending) > 2 * threads:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])


@cache
def _lasting_pool(threads: int) -> ThreadPoolExecutor:
    """Slides that are read at once share it, and each thread keeps its network's buffers."""
    return ThreadPoolExecutor(threads, "tiles")

"""The embeddings stage: an encoder's features of a slide's fields, none computed twice."""

import time
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path

import numpy as np

from erlens.core.analysis.engine import Seen, stream_features
from erlens.core.analysis.kept import keep_rows, kept_arrays, kept_rows, stage_key
from erlens.core.progress import Progress, silent
from erlens.core.slides.fields import Fields
from erlens.core.slides.grid import CELLS_PER_TILE, Grid
from erlens.core.slides.slide import Slide
from erlens.core.slides.tissue import glass_colour
from erlens.models.registry import Encoder
from erlens.models.runtime import Precision, Runner, runner_for

# So much work, at most, is lost to a kill or held in memory.
_KEEP_SECONDS, _KEEP_BYTES = 2, 2**26


class Embedder:
    """One encoder on one slide. `cache` holds compiled networks, and `kept` this slide's stages."""

    def __init__(
        self,
        slide: Slide,
        encoder: Encoder,
        precision: Precision = "auto",
        cache: Path | None = None,
        kept: Path | None = None,
    ) -> None:
        self.slide, self.encoder = slide, encoder
        self.fields = Fields.over(Grid.over(slide), encoder.spec)
        # Per field: whether it was asked for and could not be decoded.
        self.damaged = np.zeros(self.fields.shape, bool)
        self._precision, self._cache, self._kept = precision, cache, kept
        key = stage_key(self.fields, encoder.digest, precision, *slide.reading)
        self._name = f"embeddings-{key}"

    @property
    def runner(self) -> Runner:
        return runner_for(self.encoder, self._precision, self._cache)

    @property
    def glass(self) -> np.ndarray:
        """The features of a field with nothing on it."""
        return self._about["glass"]

    @property
    def device(self) -> str:
        return str(self._about["device"])

    def kept_count(self) -> int:
        return sum(map(len, kept_rows(self._kept, self._name)))

    def stream(self, wanted: np.ndarray, progress: Progress = silent) -> Iterator[np.ndarray]:
        """Rows of "place" (row, column), "features", "detail" and "nuclei"; kept ones first."""
        missing = wanted.copy()
        for rows in kept_rows(self._kept, self._name):
            rows = rows[missing[tuple(rows["place"].T)]]
            missing[tuple(rows["place"].T)] = False
            yield rows
        if missing.any():
            yield from self._computed(np.argwhere(missing), progress)

    def vectors(
        self, wanted: np.ndarray, progress: Progress = silent
    ) -> tuple[np.ndarray, np.ndarray]:
        """The places of the fields that could be read, in reading order, and a vector for each."""
        found: dict[tuple[int, ...], np.ndarray] = {}
        for rows in self.stream(wanted, progress):
            places = map(tuple, rows["place"].tolist())
            found |= zip(places, rows["features"].mean(axis=(1, 2)), strict=True)
        self.slide.verify()
        order = sorted(found)
        return np.array(order, int).reshape(-1, 2), np.array([found[place] for place in order])

    @cached_property
    def _about(self) -> dict[str, np.ndarray]:
        """Kept too, so that stored embeddings are used without loading the network."""

        def run() -> dict[str, np.ndarray]:
            shape = (1, *[self.encoder.spec.tile_px] * 2, 3)
            colour = glass_colour(self.slide.overview)
            self.slide.verify()
            glass = self.runner(np.full(shape, colour, np.uint8))[0]
            return {"glass": glass, "device": np.array(self.runner.device)}

        return kept_arrays(self._kept, self._name, run)

    def _computed(self, places: np.ndarray, progress: Progress) -> Iterator[np.ndarray]:
        spec, runner, fields = self.encoder.spec, self.runner, self.fields
        unit = f"{spec.title}: field" if spec.costly else "Tile"
        fresh: list[np.ndarray] = []
        since = time.monotonic()
        stream = stream_features(
            self.slide, fields.corners(places), fields.side, spec.tile_px, runner, not spec.costly
        )
        try:
            with closing(stream):
                for done, (place, seen) in enumerate(zip(places, stream, strict=True), 1):
                    if seen is None:
                        self.damaged[tuple(place)] = True
                    else:
                        fresh.append(np.array([(place, *seen)], _row_type(seen)))
                        yield fresh[-1]
                    late = time.monotonic() - since > _KEEP_SECONDS
                    if late or fresh and len(fresh) * fresh[0].itemsize > _KEEP_BYTES:
                        self._keep(fresh)
                        since = time.monotonic()
                    message = f"{unit} {done:,} of {len(places):,} on {runner.device}"
                    progress(done / len(places), message)
        finally:
            self._keep(fresh)

    def _keep(self, fresh: list[np.ndarray]) -> None:
        if fresh:
            rows = np.concatenate(fresh)
            fresh.clear()
            keep_rows(self._kept, self._name, rows)


def _row_type(seen: Seen) -> np.dtype:
    return np.dtype(
        [
            ("place", np.int32, 2),
            ("features", np.float32, seen.features.shape),
            ("detail", np.float32, (CELLS_PER_TILE, CELLS_PER_TILE, 2)),
            ("nuclei", np.uint8, seen.nuclei.shape),
        ]
    )

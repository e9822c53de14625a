"""What a model learns from or is tested on: each slide's tile features or pictures, read once."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

import imagecodecs
import numpy as np

from erlens.core.analysis.kept import stage_key
from erlens.core.analysis.measurements import QUANTITIES
from erlens.core.analysis.regions import UNCORRECTED
from erlens.core.cluster import each_slide
from erlens.core.cohorts.cohort import RemoteFile
from erlens.core.progress import Progress
from erlens.core.reports.tile_maps import Layout
from erlens.core.slides.pyramid import READER_VERSION, DamagedRegionError
from erlens.core.slides.slide import Slide
from erlens.core.slides.units import checked_mpp
from erlens.core.sources import web
from erlens.core.sources.remote_slide import remote_slide
from erlens.core.store.feature_files import is_synthetic, read_coords, read_factors, read_features
from erlens.core.store.models import active_models
from erlens.core.store.slides import content_id, find_record
from erlens.core.store.stages import kept_stages
from erlens.core.training.dataset import Input, is_feature_file
from erlens.core.training.extraction import Arrays, Extraction, extract
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.models.storage import replacing

# From a server. Each holds its tiles in memory, and more of them when it is read without a quota.
_SLIDES_AT_ONCE, _LARGE_READS_AT_ONCE = 10, 4
_TRIES = 3


@dataclass(frozen=True)
class Bag:
    name: str
    patient: str
    # Where its arrays are: "features" (fields by channels) with the whole slide as "picture0", or
    # the tiles as "picture0" and on. Pictures are JPEG.
    file: Path
    size: int
    # Of the tiles read, and of the slide as estimated from them; NaN where that was not looked at.
    tumour_share: float
    tumour_mm2: float
    synthetic: bool
    # Estimated from the nuclei of the tiles read, by their names in QUANTITIES.
    measurements: dict[str, float] = field(default_factory=dict, compare=False)

    def features(self) -> np.ndarray:
        if is_feature_file(self.file.name):
            return read_features(self.file)
        with np.load(self.file) as stored:
            return stored["features"]

    def scanned(self) -> np.ndarray | float:
        """Each field's share that lies on the slide."""
        return self._factors("areas")

    def areas(self) -> np.ndarray | float:
        """The area that each field stands for, in fields."""
        return self.scanned() * self._factors("weights")

    def changes(self) -> np.ndarray:
        """How far some fields' features move with rotation, stain and compression."""
        with np.load(self.file) as stored:
            return stored["changes"]

    def layout(self) -> Layout | None:
        """None where the tiles' places were not kept."""
        if is_feature_file(self.file.name):
            placed = read_coords(self.file)
            return Layout(*placed) if placed and len(placed[0]) == self.size > 1 else None
        with np.load(self.file) as stored:
            if "coords" not in stored:
                return None
            side, pixel = stored["lengths"].tolist()
            return Layout(stored["coords"], side, self.picture(0), pixel)

    def _factors(self, name: Literal["areas", "weights"]) -> np.ndarray | float:
        if is_feature_file(self.file.name):
            return read_factors(self.file, name)
        with np.load(self.file) as stored:
            return stored.get(name, 1.0)

    def picture(self, index: int) -> np.ndarray:
        with np.load(self.file) as stored:
            return imagecodecs.jpeg8_decode(stored[f"picture{index}"].tobytes())


def whole_tiles(bags: Sequence[Bag]) -> np.ndarray:
    """Their features, less slivers at a picture's edge, which are mostly their own mirror image."""
    parts = []
    for bag in bags:
        features, areas = bag.features(), np.asarray(bag.scanned())
        parts.append(features[areas >= areas.max() / 2] if areas.ndim else features)
    return np.vstack(parts) if len(parts) > 1 else parts[0]


Reader = Callable[[Input, Progress], Bag]


def collect_bags(
    workspace: Workspace,
    inputs: Sequence[Input],
    wanted: Extraction,
    progress: Progress,
    scheduler: str | None = None,
    watch_bags: Callable[[list[Bag]], None] = lambda _: None,
) -> tuple[list[Bag], dict[str, str]]:
    """The bags, and why each other input was skipped. `watch_bags` sees them as they arrive."""
    read: Reader = partial(_bag, workspace, wanted)
    if urls := [item.source.url for item in inputs if isinstance(item.source, RemoteFile)]:
        read = partial(_through_outages, read, urls)
    at_once = _SLIDES_AT_ONCE if urls and wanted.quota else _LARGE_READS_AT_ONCE if urls else 1
    return each_input(inputs, read, progress, scheduler, at_once, watch_bags)


def each_input(
    inputs: Sequence[Input],
    read: Reader,
    progress: Progress,
    scheduler: str | None = None,
    at_once: int = 1,
    watch_bags: Callable[[list[Bag]], None] = lambda _: None,
) -> tuple[list[Bag], dict[str, str]]:
    def watch(done: int) -> Progress:
        def report(fraction: float, detail: str) -> None:
            message = f"{done:,} of {len(inputs):,} slides read"
            waiting = f". {detail}" * (detail == web.WAITING)
            progress((done + fraction) / len(inputs), message + waiting)

        return report

    bags, skipped = [], {}
    with closing(each_slide(read, inputs, watch, scheduler, at_once)) as outcomes:
        for item, outcome in zip(inputs, outcomes, strict=True):
            if isinstance(outcome, UserError):
                skipped[item.name] = str(outcome)
            else:
                bags.append(outcome)
                watch_bags(bags)
    if not bags:
        raise UserError(f"No input could be used. The first: {next(iter(skipped.values()))}")
    if len({bag.synthetic for bag in bags}) > 1:
        raise UserError("Synthetic and real slides are mixed. Keep them in two folders.")
    return bags, skipped


def input_id(item: Input) -> str:
    """Names it by its content."""
    source = item.source
    return content_id(source) if isinstance(source, Path) else stage_key(source.md5 or source.url)


def cached_bag(workspace: Workspace, item: Input, key: object, arrays: Callable[[], Arrays]) -> Bag:
    path = workspace.bags / f"{input_id(item)}-{stage_key(READER_VERSION, key)}.npz"
    if not path.exists():
        try:
            made = arrays()
        except DamagedRegionError as error:
            raise UserError("Part of the slide is damaged.") from error
        with replacing(path) as unfinished:
            np.savez(unfinished, allow_pickle=False, **made)
    with np.load(path) as stored:
        size, share, tumour_mm2, synthetic = stored["about"].tolist()
        measured = dict(zip(QUANTITIES, stored["measurements"].tolist(), strict=True))
    about = (int(size), share, tumour_mm2, bool(synthetic), measured)
    return Bag(item.name, item.patient, path, *about)


@contextmanager
def open_input(
    workspace: Workspace, source: Path | RemoteFile, mpp: float, sample: int = 0
) -> Iterator[Slide]:
    with (
        remote_slide(source, workspace.downloads, sample)
        if isinstance(source, RemoteFile)
        else nullcontext(Slide.open(source)) as slide
    ):
        if slide.mpp is None and mpp:
            slide.mpp = checked_mpp(mpp, slide.longest_side)
        yield slide
        slide.verify()


def _through_outages(read: Reader, urls: Sequence[str], item: Input, progress: Progress) -> Bag:
    """A slide is given up only if it keeps failing while the server sends others."""

    def attempt() -> Bag:
        for _ in range(_TRIES):
            try:
                return read(item, progress)
            except web.OfflineError:
                _require_served(random.choice(urls))
        raise UserError("The server keeps failing on this slide.")

    return web.patiently(attempt, partial(progress, 0))


def _require_served(url: str) -> None:
    try:
        web.size_of(url)
    except UserError as error:
        # A server that refuses is still up.
        if isinstance(error, web.OfflineError):
            raise


def _bag(workspace: Workspace, wanted: Extraction, item: Input, progress: Progress) -> Bag:
    source, encoder = item.source, wanted.encoder
    if isinstance(source, Path) and is_feature_file(source.name):
        size = len(read_features(source))
        return Bag(item.name, item.patient, source, size, np.nan, np.nan, is_synthetic(source))
    slide_id = input_id(item)
    # What was drawn and set in the viewer holds here too.
    record = find_record(workspace, slide_id)
    corrections, mpp = record or UNCORRECTED, record and record.supplied_mpp

    def arrays() -> Arrays:
        # A slide on a server is never analysed, so its stages would only crowd out others'.
        stages = kept_stages(workspace, slide_id) if isinstance(source, Path) else nullcontext()
        with open_input(workspace, source, wanted.mpp, wanted.quota) as slide, stages as kept:
            slide.mpp = checked_mpp(mpp) if mpp else slide.mpp
            return extract(workspace, slide, wanted, corrections, kept, progress)

    filters = [active_models(workspace, synthetic)["tumour"].digest for synthetic in (False, True)]
    taken = encoder if isinstance(encoder, int) else encoder.digest
    edits = (corrections.regions, corrections.tumour_threshold, corrections.tissue_threshold, mpp)
    key = (wanted.pooling.over, taken, wanted.sampling, wanted.mpp, filters, edits)
    return cached_bag(workspace, item, (slide_id, key), arrays)

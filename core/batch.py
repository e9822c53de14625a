"""Slides named on a command line or in Python, and each one's own folder of files."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from erlens.core.analysis.result import Analysis
from erlens.core.cohorts.tables import read_bytes
from erlens.core.progress import Progress
from erlens.core.reports.geojson import regions_for
from erlens.core.reports.slide_files import SlideResult, slide_result, write_slide_files
from erlens.core.slides.formats import find_slides
from erlens.core.store.analyses import current_scores, stored_or_analysed
from erlens.core.store.models import active_models
from erlens.core.store.slides import SlideRecord, add_slide, open_slide
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError


class Item(NamedTuple):
    path: Path
    folder: Path
    # False for a slide that was found in a folder.
    named: bool

    @property
    def name(self) -> str:
        return self.path.name


def plan_batch(paths: Sequence[Path], out: Path) -> list[Item]:
    found: dict[Path, bool] = {}
    for path in (path.expanduser().absolute() for path in paths):
        slides = find_slides(path) if path.is_dir() else [path]
        if not slides:
            raise UserError(
                f"There are no slides in {path}. Name a slide, or the folder that holds them."
            )
        found |= {slide: slide == path for slide in slides}
    # Two slides with one stem must not overwrite each other, even where case is ignored.
    stems = Counter(path.stem.casefold() for path in found)
    taken: Counter[str] = Counter()
    items = []
    for path, named in found.items():
        name = path.stem if stems[path.stem.casefold()] == 1 else path.name
        taken[name.casefold()] += 1
        count = taken[name.casefold()]
        items.append(
            Item(path, out.absolute() / (name if count == 1 else f"{name}-{count}"), named)
        )
    return items


class Options(NamedTuple):
    """They hold for one run. Without them, what was set in the dashboard does."""

    mpp: float | None = None
    models: Sequence[str] = ()
    regions: Path | None = None
    all_tissue: bool = False


class Analysed(NamedTuple):
    record: SlideRecord
    analysis: Analysis
    result: SlideResult


def analyse_file(
    workspace: Workspace, options: Options, path: Path, progress: Progress, named: bool = True
) -> Analysed:
    record = add_slide(workspace, path)
    if options.mpp is not None and (named or open_slide(record).mpp is None):
        record.supplied_mpp = options.mpp
    if drawn := options.regions:
        record.regions = regions_for(open_slide(record), drawn.name, read_bytes(drawn))
    record.all_tissue |= options.all_tissue
    models = active_models(workspace, record.synthetic, options.models)
    analysis = stored_or_analysed(workspace, record, models, progress)
    scores = current_scores(workspace, record, models, analysis)
    return Analysed(record, analysis, slide_result(record, scores, analysis))


def analyse_to_folder(
    workspace: Workspace, options: Options, item: Item, progress: Progress
) -> SlideResult:
    analysed = analyse_file(workspace, options, item.path, progress, item.named)
    write_slide_files(*analysed, item.folder)
    return analysed.result

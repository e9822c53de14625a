"""Labelled tiles for a tumour filter: from class folders, or from QuPath regions beside slides."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from erlens.core.analysis.maps import Maps
from erlens.core.analysis.regions import Region, covered
from erlens.core.cohorts.questions import Answers, Question, require_answers
from erlens.core.cohorts.tables import read_bytes
from erlens.core.patient_ids import TCGA_BARCODE, patient_key
from erlens.core.progress import Progress
from erlens.core.reports.annotations import is_tumour_class, read_annotations
from erlens.core.slides.formats import find_slides, subfolders
from erlens.core.slides.grid import block_mean
from erlens.core.slides.slide import Slide
from erlens.core.slides.tissue import find_tissue
from erlens.core.training.bags import Bag, cached_bag, each_input, input_id, open_input
from erlens.core.training.dataset import Input
from erlens.core.training.extraction import about_bag, sampled, scaled_grid, tile_pictures
from erlens.core.training.recipes import Settings
from erlens.core.training.runs import Request
from erlens.core.workspace import Workspace
from erlens.models.encoder import GRID
from erlens.models.errors import UserError

# One name for all the slides' files, so that a class is asked about once.
_REGIONS = "The .geojson"


def tumour_inputs(folder: Path) -> list[Input]:
    """A file's patient is its TCGA barcode, or its name up to the first underscore."""
    paths = [slide for slide in find_slides(folder) if slide.with_suffix(".geojson").exists()]
    if not paths:
        classes = subfolders(folder)
        if len({is_tumour_class(kind.name) for kind in classes}) < 2:
            raise UserError(
                f"{folder} needs slides with a .geojson of the same name beside "
                "each, or a 'tumour' "
                "folder of tiles beside folders of other tissue."
            )
        paths = [tile for kind in classes for tile in find_slides(kind)]
    return [
        Input(p, patient_key(p.stem if TCGA_BARCODE.match(p.stem) else re.split("_", p.stem)[0]))
        for p in paths
    ]


def class_questions(folder: Path, answers: Answers) -> list[Question]:
    """One for each class in the slides' regions. It is open if it is open in any file."""
    asked: dict[str, Question] = {}
    for drawn in (slide.with_suffix(".geojson") for slide in find_slides(folder)):
        # A file that cannot be read is listed among those skipped.
        with suppress(UserError):
            for question in read_annotations(_REGIONS, read_bytes(drawn), answers).questions:
                if asked.setdefault(question.about, question).answer:
                    asked[question.about] = question
    return list(asked.values())


def tumour_bags(
    workspace: Workspace, inputs: list[Input], pixels: int, request: Request, progress: Progress
) -> tuple[list[Bag], list[np.ndarray], dict[str, str]]:
    """The bags, each one's labels, and what was skipped."""
    settings = request.settings

    def read(item: Input, step: Progress) -> Bag:
        path = Path(str(item.source))
        drawn = path.with_suffix(".geojson")
        marks = _regions(path, request) if drawn.exists() else is_tumour_class(path.parent.name)
        key = (input_id(item), "tumour", marks, pixels, settings.tiles, settings.mpp)
        return cached_bag(
            workspace, item, key, lambda: _tiles(workspace, path, marks, pixels, settings)
        )

    bags, skipped = each_input(inputs, read, progress)
    return bags, [np.load(bag.file)["labels"] for bag in bags], skipped


def _regions(path: Path, request: Request) -> list[Region]:
    content, sections = read_bytes(path.with_suffix(".geojson")), Slide.open(path).sections
    found = read_annotations(_REGIONS, content, request.answers, sections)
    require_answers(found.questions)
    return found.regions


def _tiles(
    workspace: Workspace, path: Path, marks: list[Region] | bool, pixels: int, settings: Settings
) -> dict[str, np.ndarray]:
    with open_input(workspace, path, settings.mpp) as slide:
        grid = scaled_grid(slide)
        if isinstance(marks, bool):
            labels = np.full(grid.tile_shape, float(marks))
        else:
            tumour, other = (
                block_mean(covered(marks, kind, grid), GRID) for kind in ("tumour", "exclude")
            )
            # With no other class drawn, all tissue outside the tumour counts as not tumour.
            negative = other > 0.5 if other.any() else tumour == 0
            labels = np.select([negative, tumour > 0.5], [0.0, 1.0], np.nan)
            labels[~Maps.unread(grid, find_tissue(slide)).tiles] = np.nan
        tiles = np.argwhere(sampled(np.isfinite(labels), settings.tiles))
        if not len(tiles):
            raise UserError("No tissue tile is over half inside a region.")
        pictures = tile_pictures(slide, tiles, pixels)
        return about_bag(slide, len(tiles)) | pictures | {"labels": labels[tuple(tiles.T)]}

"""An analysis as the viewer draws it."""

import io
import json

import cv2
import numpy as np
import shapely
from PIL import Image, ImageColor

from erlens.core.analysis.maps import MIN_CELL_TISSUE, Maps
from erlens.core.analysis.outline import rings, tumour_outline
from erlens.core.analysis.provisional import has_first_look
from erlens.core.analysis.regions import Corrections
from erlens.core.analysis.result import Analysis
from erlens.core.analysis.scores import as_wanted
from erlens.core.reports.palette import QUALITY_COLOURS
from erlens.core.slides.grid import CELLS_PER_TILE, block_mean, block_repeat

LEVELS = 255
# To the side of a block of nuclei, which is about what a screen shows at 10x.
TILES_A_BLOCK = 4
_TOLERANCE_MICRONS = 1


def cell_bytes(analysis: Analysis, corrections: Corrections) -> bytes:
    """A plane for each model: 0 off tissue, else 1 + value * 254."""
    maps, cards = as_wanted(analysis, corrections).maps, analysis.about.models
    planes = np.zeros((len(cards), *maps.grid.cell_shape), np.uint8)
    for plane, key in enumerate(cards):
        # An analysis under way may not have come to this model yet.
        if key in maps.logits:
            values = _roughly_filled(maps.cell_values(key), maps)
            planes[plane] = np.nan_to_num(1 + values * (LEVELS - 1)).round()
    return planes.tobytes()


def _roughly_filled(values: np.ndarray, maps: Maps) -> np.ndarray:
    """Tissue that an analysis has yet to reach takes the mean of the nearest tile that it has."""
    if not has_first_look(maps) or np.isnan(values).all():
        return values
    from scipy.ndimage import distance_transform_edt

    known = block_mean(np.isfinite(values), CELLS_PER_TILE)
    nearest = tuple(distance_transform_edt(known == 0, return_indices=True)[1])
    means = block_mean(np.nan_to_num(values), CELLS_PER_TILE)[nearest] / known[nearest]
    unread = block_repeat(maps.pending, CELLS_PER_TILE) & (maps.tissue_share >= MIN_CELL_TISSUE)
    return np.where(unread, block_repeat(means, CELLS_PER_TILE), values)


def outline_json(analysis: Analysis, corrections: Corrections) -> bytes:
    """Each ring as a flat list of x and y."""
    outline = tumour_outline(analysis, corrections)
    simpler = shapely.simplify(outline, _TOLERANCE_MICRONS / analysis.maps.grid.mpp, False)
    flat = [ring.round().astype(int).ravel().tolist() for ring in rings(simpler)]
    return json.dumps(flat, separators=(",", ":")).encode()


def nucleus_bytes(maps: Maps, column: int, row: int) -> bytes:
    """x, y and kind of each nucleus in one block, as 32-bit integers."""
    side, grid = TILES_A_BLOCK * maps.grid.tile, maps.grid
    left, top = min(column * side, grid.width), min(row * side, grid.height)
    found = maps.nuclei.within(left, top, left + side, top + side)
    return np.column_stack(found).astype("<i4").tobytes()


def quality_picture(analysis: Analysis) -> Image.Image:
    """At the mask's scale, in QUALITY_COLOURS; transparent over glass."""
    mask, downsample, ink = analysis.tissue
    step = downsample / analysis.maps.grid.cell
    blurred = cv2.warpAffine(
        analysis.maps.blurred.view(np.uint8),
        np.array([[step, 0, (step - 1) / 2], [0, step, (step - 1) / 2]]),
        mask.shape[::-1],
        flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP,
    )
    picture = Image.fromarray(np.where(ink, np.uint8(3), mask * (1 + blurred)))
    colours = ("black", *QUALITY_COLOURS.values())
    picture.putpalette([part for colour in colours for part in ImageColor.getrgb(colour)])
    picture.info["transparency"] = 0
    return picture


def tissue_png(analysis: Analysis) -> bytes:
    packed = io.BytesIO()
    quality_picture(analysis).save(packed, "PNG", compress_level=1)
    return packed.getvalue()

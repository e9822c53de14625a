"""The tumour's outline: its cells with the stroma between them, as a pathologist draws it."""

import contourpy
import cv2
import numpy as np
import shapely

from erlens.core.analysis.maps import PER_CELL
from erlens.core.analysis.regions import UNCORRECTED, Corrections, RegionKind
from erlens.core.analysis.result import Analysis
from erlens.core.analysis.tumour import found_tumour, usable
from erlens.core.slides.grid import Grid
from erlens.models.encoder import GRID

# The outline is traced on a picture this much finer than the map: 16 microns to a pixel.
_FINER = 2


def tumour_outline(
    analysis: Analysis, corrections: Corrections = UNCORRECTED
) -> shapely.MultiPolygon:
    """In level-0 pixels. It stops at the tissue's edge, and follows drawn regions exactly."""
    maps, card = analysis.maps, analysis.about.models.get("tumour")
    if card is None or "tumour" not in maps.logits:
        return shapely.MultiPolygon()
    outline = outline_around(found_tumour(maps, card, corrections), analysis)
    if not (drawn := _drawn(corrections, "tumour")).is_empty:
        tissue = _traced(_tissue(analysis), maps.grid)
        outline = outline.union(_polygons(drawn.intersection(tissue)))
    return _polygons(outline.difference(_drawn(corrections, "exclude")))


def outline_around(found: np.ndarray, analysis: Analysis) -> shapely.MultiPolygon:
    """`found` has GRID values to a tile's side. The line runs a pixel outside the last cells."""
    grown = cv2.dilate(_smooth(found, _FINER), np.ones((3, 3), np.uint8))
    return _traced(np.minimum(grown, _tissue(analysis)), analysis.maps.grid)


def _traced(shares: np.ndarray, grid: Grid) -> shapely.MultiPolygon:
    """Around where `shares`, which cover the tiles, are over a half."""
    pixel = grid.tile * grid.tile_shape[0] / len(shares)
    # Carried past the edge, so that tumour which the picture cuts off reaches that edge.
    padded = np.pad(shares, 1, "edge")
    y, x = ((np.arange(count) - 0.5) * pixel for count in padded.shape)
    tracer = contourpy.contour_generator(x, y, padded, fill_type="ChunkCombinedOffsetOffset")
    (points,), (rings,), (parts,) = tracer.filled(0.501, 2)  # type: ignore[misc]
    if points is None:
        return shapely.MultiPolygon()
    polygons = shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, (rings, parts))
    whole = shapely.make_valid(shapely.multipolygons(polygons), method="structure")
    return _polygons(whole.intersection(shapely.box(0, 0, grid.width, grid.height)))


def rings(outline: shapely.Geometry) -> list[np.ndarray]:
    """The points of each focus's edge, and of each hole's."""
    return [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(outline))]


def inside(outline: shapely.MultiPolygon, grid: Grid, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of points on the grid. A coarse picture settles all but those near the line itself."""
    pixel = grid.tile / GRID
    lines = [(ring // pixel).astype(np.int32) for ring in rings(outline)]
    picture = np.zeros(np.multiply(grid.tile_shape, GRID), np.uint8)
    cv2.fillPoly(picture, lines, (1,))
    cv2.polylines(picture, lines, True, (2,), 4)
    seen = picture[(y / pixel).astype(np.int32), (x / pixel).astype(np.int32)]
    found, near = seen == 1, seen == 2
    shapely.prepare(outline)
    found[near] = shapely.contains_xy(outline, x[near], y[near])
    return found


def area_mm2(outline: shapely.Geometry, grid: Grid) -> float:
    return float(outline.area) * (grid.mpp / 1000) ** 2


def _tissue(analysis: Analysis) -> np.ndarray:
    """The share of each pixel of the finer picture that is tissue fit to be judged."""
    maps, (mask, downsample, _) = analysis.maps, analysis.tissue
    fit = _smooth(usable(maps), PER_CELL * _FINER)
    step = maps.grid.tile / GRID / _FINER / downsample
    shares = cv2.warpAffine(
        cv2.blur(mask.view(np.uint8) * np.uint8(255), (int(step) | 1,) * 2),
        np.array([[step, 0, (step - 1) / 2], [0, step, (step - 1) / 2]]),
        fit.shape[::-1],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.minimum(shares / np.float32(255), fit)


def _smooth(mask: np.ndarray, factor: int) -> np.ndarray:
    finer = cv2.resize(mask.astype(np.float32), None, fx=factor, fy=factor)
    return cv2.GaussianBlur(finer, (0, 0), 1)


def _drawn(corrections: Corrections, kind: RegionKind) -> shapely.MultiPolygon:
    own = [region.outline() for region in corrections.regions if region.kind == kind]
    return _polygons(shapely.union_all(own))


def _polygons(shape: shapely.Geometry) -> shapely.MultiPolygon:
    """Less the lines and points that are left where two shapes only touch."""
    parts = shapely.get_parts(shapely.get_parts(shape))
    return shapely.MultiPolygon(list(parts[shapely.area(parts) > 0]))

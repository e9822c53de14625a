"""Deep Zoom tiles. Level 0 is one pixel, and each level doubles the one before."""

import math

import cv2
import imagecodecs
import numpy as np

from erlens.core.slides.slide import Slide

TILE_SIZE = 510
OVERLAP = 1
# Left, top, right and bottom, in level-0 pixels.
Bounds = tuple[float, float, float, float]


def tile_jpeg(slide: Slide, level: int, column: int, row: int) -> bytes | None:
    """None where the pyramid has no such tile."""
    top_level = math.ceil(math.log2(slide.longest_side))
    if not 0 <= level <= top_level:
        return None
    factor = 2 ** (top_level - level)
    width, height = -(-slide.width // factor), -(-slide.height // factor)
    if not (0 <= column * TILE_SIZE < width and 0 <= row * TILE_SIZE < height):
        return None
    x0, y0 = max(column * TILE_SIZE - OVERLAP, 0), max(row * TILE_SIZE - OVERLAP, 0)
    x1 = min((column + 1) * TILE_SIZE + OVERLAP, width)
    y1 = min((row + 1) * TILE_SIZE + OVERLAP, height)
    return _jpeg(slide, _rendered(slide, x0 * factor, y0 * factor, factor, x1 - x0, y1 - y0))


def thumbnail_jpeg(slide: Slide, side: int = 360) -> bytes:
    factor = max(1, slide.longest_side // side)
    size = (max(1, slide.width // factor), max(1, slide.height // factor))
    return _jpeg(slide, slide.render(0, 0, factor, *size))


def region_jpeg(slide: Slide, box: Bounds, width: int, height: int) -> bytes:
    """White where the box overhangs the slide, as a mirror image would pass for tissue."""
    factor = (box[2] - box[0]) / width
    edges = (np.array([0, 0, slide.width, slide.height]) - np.tile(box[:2], 2)) / factor
    x0, y0, x1, y1 = np.clip(edges, 0, [width, height] * 2).round().astype(int).tolist()
    pixels = np.full((height, width, 3), 255, np.uint8)
    if x1 > x0 and y1 > y0:
        x, y = box[0] + x0 * factor, box[1] + y0 * factor
        pixels[y0:y1, x0:x1] = _rendered(slide, x, y, factor, x1 - x0, y1 - y0)
    return _jpeg(slide, pixels)


def _rendered(
    slide: Slide, x: float, y: float, factor: float, width: int, height: int
) -> np.ndarray:
    if factor < slide.overview_downsample:
        return slide.render(x, y, factor, width, height)
    # A file with one level would otherwise be read whole for each of these.
    edges = np.array([x, y, x + width * factor, y + height * factor]) / slide.overview_downsample
    x0, y0, x1, y1 = edges.clip(0).round().astype(int)
    return cv2.resize(slide.overview[y0:y1, x0:x1], (width, height), interpolation=cv2.INTER_AREA)


def _jpeg(slide: Slide, pixels: np.ndarray) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(slide.for_display(pixels), level=88))

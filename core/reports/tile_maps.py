"""The scores of a slide's sampled tiles, as a small picture."""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from erlens.core.reports.palette import SCALES
from erlens.models.card import Task

MAP_SIDE = 480


class Layout(NamedTuple):
    """Where a slide's tiles lie. Lengths are in any one unit."""

    # The x and y of each top left corner.
    coords: np.ndarray
    side: float
    # The slide, and the length of one of its pixels. A feature file has no picture.
    picture: np.ndarray | None = None
    pixel: float = 1


def tile_map_jpeg(layout: Layout, scores: np.ndarray, task: Task) -> bytes:
    """The slide beside its map, where there is a picture of it."""
    coords = layout.coords.astype(float)
    if layout.picture is None:
        coords -= coords.min(axis=0)
        extent = coords.max(axis=0) + layout.side
    else:
        extent = np.array(layout.picture.shape[1::-1]) * layout.pixel
    scale = MAP_SIDE / extent.max()
    width, height = np.maximum(extent * scale, 1).round().astype(int).tolist()
    if layout.picture is None:
        plain, panels = Image.new("RGB", (width, height), "#eef1f4"), 1
    else:
        plain, panels = Image.fromarray(layout.picture).resize((width, height)), 2
    painted = plain.copy()
    draw, side = ImageDraw.Draw(painted, "RGBA"), max(layout.side * scale - 1, 1)
    colours = SCALES.get(task, SCALES["er_activity"]).colours(scores).tolist()
    for (x, y), colour in zip((coords * scale).tolist(), colours, strict=True):
        draw.rectangle((x, y, x + side, y + side), (*colour, 215))
    sheet = Image.new("RGB", (panels * MAP_SIDE, height), "white")
    for at, panel in enumerate([plain, painted][-panels:]):
        sheet.paste(panel, (at * MAP_SIDE + (MAP_SIDE - width) // 2, 0))
    sheet.save(packed := io.BytesIO(), "JPEG", quality=85)
    return packed.getvalue()

"""A slide and its maps as pictures."""

import io
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from PIL import Image, ImageChops, ImageDraw, ImageFont

from erlens.core.analysis.layers import Layer
from erlens.core.analysis.outline import rings, tumour_outline
from erlens.core.analysis.regions import Corrections
from erlens.core.analysis.result import Analysis
from erlens.core.reports.palette import OUTLINE_COLOUR, REGION_COLOURS, scale_of
from erlens.core.reports.viewer_layers import quality_picture
from erlens.core.slides.slide import Slide

_SIDE = 760
_CAPTION = 64
_OPACITY = 175
# Lines are drawn so much larger and then reduced, which smooths them.
_FINER = 3


class Panel(NamedTuple):
    title: str
    picture: Image.Image
    layer: Layer | None = None


def panels(slide: Slide, analysis: Analysis, corrections: Corrections) -> list[Panel]:
    """The H&E, the tissue mask, then each map within the outline; all with the drawn regions."""
    scale = _SIDE / slide.longest_side
    size = (max(1, round(slide.width * scale)), max(1, round(slide.height * scale)))

    def fitted(picture: Image.Image, pixel: float, method: Image.Resampling) -> Image.Image:
        return picture.resize(size, method, (0, 0, slide.width / pixel, slide.height / pixel))

    overview = Image.fromarray(slide.overview)
    small = fitted(overview, slide.overview_downsample, Image.Resampling.BICUBIC)
    he = Image.fromarray(slide.for_display(np.asarray(small)))

    def overlaid(
        layer: Image.Image, pixel: float, within: Image.Image | None = None
    ) -> Image.Image:
        layer = fitted(layer.convert("RGBA"), pixel, Image.Resampling.BILINEAR)
        shown = layer.getchannel("A").point(lambda alpha: alpha * _OPACITY // 255)
        return Image.composite(
            layer.convert("RGB"), he, ImageChops.multiply(shown, within) if within else shown
        )

    found = [
        Panel("Synthetic practice slide" if slide.synthetic else "H&E", he.copy()),
        Panel("Tissue", overlaid(quality_picture(analysis), analysis.tissue.downsample)),
    ]
    maps, outline = analysis.maps, tumour_outline(analysis, corrections)
    tumour = _filled(outline, size, scale)
    for key, shown in analysis.about.layers.items():
        picture = Image.fromarray(scale_of(shown).overlay(maps.cell_values(key)))
        title = f"{shown.title}{' attribution' * shown.attribution}"
        within = None if shown.attribution else tumour
        found.append(Panel(title, overlaid(picture, maps.grid.cell, within), shown))
    _stroke([found[0], *found[2:]], rings(outline), OUTLINE_COLOUR, scale)
    for kind, colour in REGION_COLOURS.items():
        drawn = [region.outline() for region in corrections.regions if region.kind == kind]
        _stroke(found, [ring for shape in drawn for ring in rings(shape)], colour, scale)
    return found


def _filled(outline: shapely.MultiPolygon, size: tuple[int, int], scale: float) -> Image.Image:
    mask = np.zeros(np.multiply(size[::-1], _FINER), np.uint8)
    cv2.fillPoly(mask, _scaled(rings(outline), scale), (255,))
    return Image.fromarray(mask).reduce(_FINER)


def _stroke(shown: Sequence[Panel], lines: list[np.ndarray], colour: str, scale: float) -> None:
    for ink, width in (("white", 4), (colour, 2)) if lines else ():
        mask = np.zeros(np.multiply(shown[0].picture.size[::-1], _FINER), np.uint8)
        cv2.polylines(mask, _scaled(lines, scale), True, (255,), width * _FINER)
        smooth = Image.fromarray(mask).reduce(_FINER)
        for panel in shown:
            panel.picture.paste(ink, mask=smooth)


def _scaled(lines: Iterable[np.ndarray], scale: float) -> list[np.ndarray]:
    return [(line * scale * _FINER).astype(np.int32) for line in lines]


def overview_png(shown: Sequence[Panel]) -> bytes:
    step_x, step_y = _SIDE + 20, shown[0].picture.height + _CAPTION + 10
    sheet = Image.new("RGB", (2 * step_x + 20, -(-len(shown) // 2) * step_y + 44), "white")
    draw = ImageDraw.Draw(sheet)
    large, small = ImageFont.load_default(20), ImageFont.load_default(14)
    for index, (title, picture, layer) in enumerate(shown):
        x, y = 20 + index % 2 * step_x, 10 + index // 2 * step_y
        sheet.paste(picture, (x, y + _CAPTION))
        if layer:
            card = layer.card
            title += f" ({card.name}, {card.evidence}{', synthetic' * card.synthetic})"
            scale = scale_of(layer)
            left = x + 10 + round(draw.textlength(f"{scale.low} 0", small))
            bar = scale.colours(np.tile(np.linspace(0, 1, 200), (14, 1)))
            sheet.paste(Image.fromarray(bar), (left, y + 38))
            draw.text((x, y + 36), f"{scale.low} 0", "#1c2733", small)
            draw.text((left + 210, y + 36), f"1 {scale.high}", "#1c2733", small)
        draw.text((x, y + 6), title, "#1c2733", large)
    draw.text((20, sheet.height - 28), "ERLens. Research use only.", "#5b6875", small)
    packed = io.BytesIO()
    sheet.save(packed, "PNG", compress_level=2)
    return packed.getvalue()


def histogram_svg(layer: Layer, shares: np.ndarray) -> str:
    """Bars in the map's own colours, from 0 to 1."""
    colours = scale_of(layer).colours((np.arange(len(shares)) + 0.5) / len(shares))
    heights = 1.5 + 26 * shares / shares.max()
    bars = "".join(
        f'<rect x="{10 * at + 0.5}" y="{28 - height:.1f}" width="9" height="{height:.1f}" '
        f'fill="#{bytes(colour).hex()}" stroke="#8a96a3" stroke-width="0.4"/>'
        for at, (height, colour) in enumerate(zip(heights, colours, strict=True))
    )
    box = f"0 0 {10 * len(shares)} 28.5"
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{box}">{bars}</svg>'

"""Part of a slide as SVG, with the outline, arrows and measurements over it.

The case page, the board and the report all show these, so they cannot differ.
"""

import base64
import html
import math
from collections.abc import Mapping

import numpy as np

from erlens.core.analysis.outline import rings, tumour_outline
from erlens.core.analysis.result import Analysis
from erlens.core.reports.palette import ANNOTATION_COLOUR, OUTLINE_COLOUR, REGION_COLOURS
from erlens.core.reports.wording import length_text
from erlens.core.slides.deepzoom import Bounds, region_jpeg
from erlens.core.slides.slide import Slide
from erlens.core.store.annotations import Annotation
from erlens.core.store.slides import SlideRecord

FIELD_SHAPE = 3 / 2
_INK, _TYPE_SIZE, _SPECK = "#1c2733", 26, 12
# A strip of tissue is shown no thinner than this, and one that stands on end is laid down.
_THINNEST, _TALLEST = 3.2, 1.2


def field_svg(
    slide: Slide, record: SlideRecord, field: Annotation, pixels: int, named: bool
) -> str:
    """Widened to the shape that all fields have, and never cropped."""
    sheet = _Sheet(slide, _shaped(field.box, FIELD_SHAPE, FIELD_SHAPE), pixels)
    sheet.annotate(record, named)
    return sheet.svg()


def map_svg(
    slide: Slide,
    record: SlideRecord,
    analysis: Analysis | None,
    numbers: Mapping[str, int],
    pixels: int,
) -> str:
    """The tissue with its tumour outlined. `numbers` has each saved field's, by its id."""
    left, top, right, bottom = box = _shaped(_tissue_box(slide, analysis), 1 / _THINNEST, _THINNEST)
    sheet = _Sheet(slide, box, pixels, bool(bottom - top > _TALLEST * (right - left)))
    if analysis:
        sheet.stroke(rings(tumour_outline(analysis, record)), OUTLINE_COLOUR, 1.5)
    for region in record.regions:
        sheet.stroke(rings(region.outline()), REGION_COLOURS[region.kind])
    for field in (each for each in record.annotations if each.id in numbers):
        x0, y0, x1, y1 = field.box
        corners = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)])
        sheet.stroke([corners], _INK, thickness=0.6)
        sheet.write(str(numbers[field.id]), sheet.placed(corners).min(axis=0), "start")
    sheet.annotate(record, named=False, labelled=False)
    return sheet.svg()


class _Sheet:
    """Lengths are in the picture's pixels, and points are given in the slide's."""

    def __init__(self, slide: Slide, box: Bounds, pixels: int, turned: bool = False) -> None:
        self.slide, self.box, self.turned = slide, box, turned
        sides = np.subtract(box[2:], box[:2])
        self.downsample = sides.max() / pixels
        across, down = np.maximum((sides / self.downsample).round().astype(int), 1).tolist()
        self.width, self.height = (down, across) if turned else (across, down)
        jpeg = base64.b64encode(region_jpeg(slide, box, across, down)).decode()
        turn = f' transform="matrix(0 -1 1 0 0 {across})"' * turned
        source = f"data:image/jpeg;base64,{jpeg}"
        self.parts = [f'<image width="{across}" height="{down}"{turn} href="{source}"/>']

    def placed(self, points: np.ndarray) -> np.ndarray:
        x, y = ((points - self.box[:2]) / self.downsample).T
        return np.column_stack([y, self.height - x] if self.turned else [x, y])

    def stroke(self, lines: list[np.ndarray], colour: str, thickness: float = 1) -> None:
        self._stroke([self.placed(line) for line in lines], colour, thickness)

    def _stroke(self, lines: list[np.ndarray], colour: str, thickness: float) -> None:
        path = "".join("M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in line) for line in lines)
        width = thickness * _TYPE_SIZE / 7
        self.parts += [
            f'<path d="{path}" fill="none" stroke="{ink}" stroke-width="{wide:.1f}"/>'
            for ink, wide in (("#fff", 2 * width), (colour, width))
        ]

    def write(self, text: str, point: np.ndarray, anchor: str = "middle") -> None:
        """Just above the point, and inside the picture."""
        size, (x, y) = _TYPE_SIZE, point
        words = html.escape("".join(filter(str.isprintable, text)))
        half = min(0.3 * size * len(text), self.width / 2) * (anchor == "middle")
        x, y = np.clip(x, half, self.width - half), np.clip(y - size / 2, size, self.height - 4)
        place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
        self.parts += [
            f'<text {place} stroke="#fff" stroke-width="{size / 3.5:.1f}">{words}</text>',
            f'<text {place} fill="{_INK}">{words}</text>',
        ]

    def annotate(self, record: SlideRecord, named: bool, labelled: bool = True) -> None:
        """Arrows whose tip is in view, and whole measurements.

        A speck of one was drawn at a much higher power, and belongs to another field.
        """
        for each in (each for each in record.annotations if each.kind in ("arrow", "ruler")):
            start, end = ends = self.placed(np.array(each.points))
            length, name = math.dist(start, end), each.name * named
            needed = end if each.kind == "arrow" else ends
            if length < _SPECK or ((needed < 0) | (needed > (self.width, self.height))).any():
                continue
            along = (end - start) / length * _TYPE_SIZE / 2
            aside = np.array([-along[1], along[0]])
            if each.kind == "arrow":
                marks = [np.array([end - 2 * along + aside, end, end - 2 * along - aside])]
                label, place = name, start
            else:
                marks = [np.array([point + aside, point - aside]) for point in ends]
                measured = length_text(each.length * record.mpp) if record.mpp else ""
                label, place = f"{name} {measured}".strip(), ends.mean(axis=0)
            self._stroke([ends, *marks], ANNOTATION_COLOUR, 1.2)
            self.write(label * labelled, place)

    def svg(self) -> str:
        if self.turned:
            self.write("Turned by 90°", np.array([self.width - _TYPE_SIZE, self.height]), "end")
        if mpp := self.slide.mpp:
            most = self.width / 5 * self.downsample * mpp
            decade = 10 ** math.floor(math.log10(most))
            microns = decade * next(step for step in (5, 2, 1) if step * decade <= most)
            x, y = _TYPE_SIZE, self.height - _TYPE_SIZE * 0.7
            bar = np.array([(x, y), (x + microns / mpp / self.downsample, y)])
            self._stroke([bar], _INK, 1.3)
            self.write(
                f"{microns / 1000:g} mm" if microns >= 1000 else f"{microns:g} µm", bar[0], "start"
            )
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{self.width}" height="{self.height}" '
            f'viewBox="0 0 {self.width} {self.height}" stroke-linejoin="round" '
            'font-family="Noto Sans, Segoe UI, Arial, DejaVu Sans, sans-serif" '
            f'font-size="{_TYPE_SIZE}" font-weight="bold">{"".join(self.parts)}</svg>'
        )


def _tissue_box(slide: Slide, analysis: Analysis | None) -> Bounds:
    if analysis is None or not analysis.tissue.mask.any():
        return 0, 0, slide.width, slide.height
    mask, downsample, _ = analysis.tissue
    x, y = (np.flatnonzero(mask.any(axis=axis)) * downsample for axis in (0, 1))
    margin = 0.04 * max(np.ptp(x), np.ptp(y)) + downsample
    return (
        max(x[0] - margin, 0),
        max(y[0] - margin, 0),
        min(x[-1] + margin, slide.width),
        min(y[-1] + margin, slide.height),
    )


def _shaped(box: Bounds, narrowest: float, widest: float) -> Bounds:
    """Grown about its centre until its width over its height lies between the two."""
    left, top, right, bottom = box
    across = max(right - left, (bottom - top) * narrowest, 1)
    down = max(bottom - top, across / widest)
    x, y = (left + right - across) / 2, (top + bottom - down) / 2
    return x, y, x + across, y + down

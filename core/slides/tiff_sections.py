"""Sorts a TIFF's pages into sections of tissue, their levels, and pictures that are neither."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import tifffile

from erlens.core.slides.tiff_header import Header, page_header, series_headers

# These show the patient's name, or the tissue a second time.
_NOT_TISSUE = re.compile(
    r"(^|[\W_])(label|macro|overview|thumbnail|preview)([ _]?image| \d+x\d+)?\W*$", re.IGNORECASE
)
# In a scanner's own kind of TIFF, the largest image is the scan.
_KINDS_WITH_SECTIONS = ("ome", "generic", "shaped", "uniform")
# A 20x scan may lie beside a 40x one. What is coarser still is a picture of the glass.
_COARSEST_SECTION = 2.5
# One page with all the colours, or a page for each of red, green and blue.
Planes = list[Any]


@dataclass(eq=False)
class TiffImage:
    levels: list[Planes]
    header: Header
    name: str = ""

    @property
    def page(self) -> Any:
        return self.levels[0][0].keyframe

    @property
    def position(self) -> int:
        return self.levels[0][0].offset


def find_sections(tiff: tifffile.TiffFile) -> list[TiffImage]:
    """The largest comes first, and the others follow in the file's order."""
    images = sorted(
        _images(tiff), key=lambda image: -image.page.imagewidth * image.page.imagelength
    )
    tissue = [image for image in images if not _is_named_otherwise(image)] or images[:1]
    sections, several = tissue[:1], tiff.series[0].kind in _KINDS_WITH_SECTIONS
    for image in tissue[1:]:
        if wholes := [section for section in sections if _is_reduction(image, section)]:
            # A level is written after its own section, and before the next.
            whole = max(wholes, key=lambda s: (s.position < image.position, s.position))
            _add_levels(whole, image)
        elif several and _is_section(image, sections[0]):
            sections.append(image)
    return [sections[0], *sorted(sections[1:], key=lambda section: section.position)]


def _images(tiff: tifffile.TiffFile) -> Iterator[TiffImage]:
    seen = set()
    for series, header in zip(tiff.series, series_headers(tiff), strict=True):
        seen |= {page.offset for level in series.levels for page in level if page is not None}
        first, *coarser = (_split(level, header) for level in series.levels)
        for index, planes in enumerate(first):
            levels = [planes, *(level[index] for level in coarser if len(level) == len(first))]
            # tifffile names an SVS's pages by their place, and so takes levels for the label.
            yield TiffImage(levels, header, series.name if series.kind != "svs" else "")
    # It also stops at an SVS's first level that is flagged as reduced.
    for page in (page.aspage() for page in tiff.pages if page.offset not in seen):
        if page.shape and (page.is_reduced or tiff.is_svs):
            yield TiffImage([[page]], page_header(page))


def _split(series: tifffile.TiffPageSeries, header: Header) -> list[Planes]:
    """Its separate pictures. Of focal planes and times, only the first is one."""
    axes, shape = series.axes, series.shape
    leading = {axis: n for axis, n in zip(axes[: axes.find("Y")], shape, strict=False) if n > 1}
    if series.keyframe.samplesperpixel > 1:
        leading.pop("S", None)
    pages = list(series)
    if np.prod(list(leading.values())) != len(pages) or None in pages:
        return [[series.keyframe]]
    places = np.arange(len(pages)).reshape(list(leading.values()))

    def along(kinds: str) -> Planes:
        axis = next((axis for axis in kinds if axis in leading), None)
        index = tuple(slice(None) if each == axis else 0 for each in leading)
        return [pages[place] for place in np.atleast_1d(places[index])]

    if series.keyframe.samplesperpixel > 1:
        return [[page] for page in along("IQ")]
    planes = along("CSIQ")
    if {*"rgb"} <= {*header.colours[: len(planes)]}:
        return [[planes[header.colours.index(colour)] for colour in "rgb"]]
    return [planes[:3] if len(planes) >= 3 else planes[:1]]


def _is_named_otherwise(image: TiffImage) -> bool:
    """Aperio names a picture on its description's second line."""
    description = "" if image.page.is_ome else image.page.description
    return any(map(_NOT_TISSUE.search, [image.name, description.partition("|")[0][:200]]))


def _is_reduction(image: TiffImage, whole: TiffImage) -> bool:
    small, large = image.page, whole.page
    factor = large.imagewidth / small.imagewidth
    # Either side may have been rounded, at each halving.
    slack = 2 * max(1, large.imagelength / large.imagewidth)
    if factor < 1.2 or abs(large.imagelength / factor - small.imagelength) > slack:
        return False
    if small.is_reduced or small.is_subifd:
        return True
    own, finest = image.header.mpp, whole.header.mpp
    if own and finest and (own > 1.1 * finest or small.parent.is_ome):
        return abs(own / finest / factor - 1) < 0.1
    # Many programs flag nothing, and give every level the scale of the first.
    return factor > 4 or abs(large.imagewidth / round(factor) - small.imagewidth) <= 1


def _add_levels(whole: TiffImage, image: TiffImage) -> None:
    """Among tiled levels, a page in strips is a thumbnail, and may be drawn differently."""
    if image.page.is_tiled or image.page.is_subifd or not whole.page.is_tiled:
        by_width = {planes[0].keyframe.imagewidth: planes for planes in image.levels + whole.levels}
        alike = [planes for planes in by_width.values() if _form(planes) == _form(whole.levels[0])]
        whole.levels = sorted(alike, key=lambda planes: -planes[0].keyframe.imagewidth)


def _form(planes: Planes) -> tuple[Any, bool]:
    """Its kind of number, and whether it is in colour."""
    return planes[0].keyframe.dtype, len(planes) * planes[0].keyframe.samplesperpixel >= 3


def _is_section(image: TiffImage, largest: TiffImage) -> bool:
    page, own, usual = image.page, image.header.mpp, largest.header.mpp
    if page.is_reduced or page.is_subifd or _form(image.levels[0]) != _form(largest.levels[0]):
        return False
    if own and usual:
        return own <= _COARSEST_SECTION * usual
    # With no scale to go by, it has to be stored as the largest is, which a label seldom is.
    alike = (page.is_tiled, page.compression) == (largest.page.is_tiled, largest.page.compression)
    return alike and (not usual or page.is_tiled and not page.parent.is_ome)

"""What a TIFF states of an image, in the terms of OME, Aperio, ImageJ or the plain tags."""

import html
import re
from contextlib import suppress
from typing import Any, NamedTuple

import tifffile
from tifffile import RESUNIT

from erlens.core.slides.units import nominal_mpp

_MICRONS_PER_TAG = {
    RESUNIT.INCH: 25400.0,
    RESUNIT.CENTIMETER: 1e4,
    RESUNIT.MILLIMETER: 1e3,
    RESUNIT.MICROMETER: 1.0,
}
_MICRONS_PER = {"nm": 1e-3, "um": 1.0, "micron": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
# Coarser than this, a resolution tag is a printer's setting.
_COARSEST_TAGGED_MPP = 4.0
# OME packs a channel's colour as signed RGBA.
_OME_COLOURS = {"-16776961": "red", "16711935": "green", "65535": "blue"}
_NUMBER = r"(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)"


class Header(NamedTuple):
    mpp: float | None
    rival_mpp: float | None
    # Of each plane, where it has one: "r", "g" or "b".
    colours: tuple[str, ...] = ()


def series_headers(tiff: tifffile.TiffFile) -> list[Header]:
    """One for each of `tiff.series`."""
    # By pattern, as some programs write OME-XML that no parser accepts.
    images = re.split(r"<(?:\w+:)?Image(?=[\s>])", tiff.ome_metadata or "")[1:]
    objectives, headers = _all("Objective", tiff.ome_metadata or ""), []
    for page in (series.keyframe for series in tiff.series):
        header = page_header(page)
        # tifffile keeps their order, but leaves out those whose pixels are in another file.
        if image := next((image for image in images if _describes(image, page)), None):
            images.remove(image)
            header = _ome_header(image, objectives, header)
        headers.append(header)
    return headers


def page_header(page: Any) -> Header:
    text = "" if page.is_ome else page.description
    mpp = _number_after(r"\bmpp(?:[-_]?x)?", text) or _tagged_mpp(page)
    return Header(mpp, nominal_mpp(_number_after(r"\b(?:appmag|magnification)", text), mpp, False))


def _tagged_mpp(page: Any) -> float | None:
    microns = _MICRONS_PER_TAG.get(page.resolutionunit, 0)
    if page.is_imagej and (unit := re.search(r"^unit=(.+)", page.description, re.MULTILINE)):
        microns = _microns_per(unit[1]) or microns
    mpp = microns / page.resolution[0] if page.resolution[0] > 0 else 0
    return mpp if 0 < mpp <= _COARSEST_TAGGED_MPP else None


def _describes(image: str, page: Any) -> bool:
    size = (str(page.imagewidth), str(page.imagelength))
    return any((found.get("SizeX"), found.get("SizeY")) == size for found in _all("Pixels", image))


def _ome_header(image: str, objectives: list[dict[str, str]], tagged: Header) -> Header:
    pixels, mpp = _all("Pixels", image)[0], tagged.mpp
    with suppress(KeyError, ValueError):
        unit = _microns_per(pixels.get("PhysicalSizeXUnit", "um"))
        mpp = float(pixels["PhysicalSizeX"].replace(",", ".")) * unit or mpp
    used = [settings.get("ID") for settings in _all("ObjectiveSettings", image)]
    lenses = [lens for lens in objectives if len(objectives) == 1 or lens.get("ID") in used]
    rival = None
    with suppress(LookupError, ValueError):
        rival = nominal_mpp(float(lenses[0]["NominalMagnification"]), mpp, True)
    return Header(mpp, rival, tuple(map(_colour, _all("Channel", image))))


def _colour(channel: dict[str, str]) -> str:
    name = channel.get("Name", "").lower()
    if name not in ("red", "green", "blue", "r", "g", "b"):
        name = _OME_COLOURS.get(channel.get("Color", ""), "")
    return name[:1]


def _all(element: str, xml: str) -> list[dict[str, str]]:
    """The attributes of each."""
    return [
        {name: html.unescape(text) for name, _, text in re.findall(r"(\w+)=([\"'])(.*?)\2", inside)}
        for inside in re.findall(rf"<(?:\w+:)?{element}\b([^>]*)>", xml)
    ]


def _microns_per(unit: str) -> float:
    """0 for what is no length. The micro sign comes in several characters, and escaped."""
    spelt = re.sub(r"[^ -~]+|\\u00b5", "u", unit.strip().lower())
    return _MICRONS_PER.get(spelt.removesuffix("s"), 0)


def _number_after(key: str, text: str) -> float | None:
    found = re.search(rf'{key}"?\s*[=:]\s*"?{_NUMBER}', text, re.IGNORECASE)
    return float(found[1].replace(",", ".")) if found else None

"""Finds slides in folders, and chooses the reader for each."""

import hashlib
import logging
import os
from pathlib import Path

import openslide
import tifffile
from PIL import Image

from core.slides.picture import PicturePyramid
from core.slides.pyramid import Pyramid
from core.slides.scanner import ScannerPyramid
from core.slides.tiff import TiffPyramid, is_plain_rgb
from models.errors import UserError

TIFF_SUFFIXES = (".svs", ".tif", ".tiff", ".btf")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
SINGLE_FILE_SUFFIXES = (*TIFF_SUFFIXES, *PICTURE_SUFFIXES, ".ndpi", ".scn", ".bif", ".svslide")
# Listed although unreadable, so that the user is told how to convert them.
UNREAD_SUFFIXES = (".kfb", ".isyntax", ".czi", ".vsi", ".sdpc")
SLIDE_SUFFIXES = (*SINGLE_FILE_SUFFIXES, ".mrxs", ".vms", ".vmu", *UNREAD_SUFFIXES)

# A damaged file gets one message from here, not tifffile's commentary as well.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def find_slides(folder: Path) -> list[Path]:
    """The slides in a folder. A DICOM slide is a folder of its own."""
    if not folder.is_dir():
        raise UserError(f"There is no folder at {folder}. Check the path.")
    try:
        if _dicom_files(folder):
            return [folder]
        entries = [path for path in folder.iterdir() if not path.name.startswith(".")]
    except OSError as error:
        raise UserError(f"{folder} cannot be read: {error.strerror}. Check its access.") from error
    slides = [
        path
        for path in entries
        if (path.suffix.lower() in SLIDE_SUFFIXES if path.is_file() else _dicom_files(path))
    ]
    return sorted(slides, key=lambda path: path.name.casefold())


def subfolders(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*/"), key=lambda path: path.name.casefold())


def open_pyramid(path: Path) -> Pyramid:
    file = main_file(path)
    if file.suffix.lower() == ".mrxs" and not (file.with_suffix("") / "Slidedat.ini").exists():
        raise UserError(
            f"{file.name} is only an index: its data folder '{file.stem}' is missing. "
            "Copy the folder beside the file."
        )
    try:
        return _open(file)
    except Image.DecompressionBombError as error:
        raise UserError(
            f"{path.name} is too large for a plain picture. Save it as a tiled TIFF."
        ) from error
    except (OSError, ValueError, LookupError, RuntimeError, openslide.OpenSlideError) as error:
        remedy = (
            "Export it from the scanner's software as SVS or pyramidal TIFF."
            if file.suffix.lower() in UNREAD_SUFFIXES
            else "It may be damaged or only partly copied: copy or export it again."
        )
        raise UserError(f"{path.name} cannot be read as a slide. {remedy}") from error


def main_file(path: Path) -> Path:
    if not path.exists():
        raise UserError(f"There is no slide at {path}. Check the path.")
    return max(_dicom_files(path), key=os.path.getsize, default=path) if path.is_dir() else path


def fingerprint(path: Path) -> str:
    """Names a slide by its content. Large files are sampled, so that opening one stays quick."""
    file = main_file(path)
    block, blocks = 2**16, 128
    try:
        size = file.stat().st_size
        digest = hashlib.sha256(str(size).encode())
        with file.open("rb") as stream:
            for index in range(min(blocks, size // block + 1)):
                stream.seek(max(index * block, (size - block) * index // (blocks - 1)))
                digest.update(stream.read(block))
    except OSError as error:
        raise UserError(f"{path.name} cannot be read: {error.strerror}.") from error
    return digest.hexdigest()[:32]


def _open(file: Path) -> Pyramid:
    vendor = openslide.OpenSlide.detect_format(file)
    if vendor in (None, "aperio", "generic-tiff") and file.suffix.lower() in TIFF_SUFFIXES:
        # Several times faster than OpenSlide, and also reads OME and strip TIFFs.
        tiff = tifffile.TiffFile(file)
        if all(is_plain_rgb(level.keyframe) for level in tiff.series[0].levels):
            return TiffPyramid(tiff)
        tiff.close()
    return ScannerPyramid(file) if vendor else PicturePyramid(file)


def _dicom_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.[dD][cC][mM]"))

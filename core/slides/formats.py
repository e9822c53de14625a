"""Finds slides in folders, and chooses the reader for each."""

import errno
import hashlib
import logging
import os
import re
import stat
import warnings
import weakref
from contextlib import ExitStack, suppress
from pathlib import Path

import openslide
import tifffile

from erlens.core.access import may_read, readable, served_folders
from erlens.core.slides.dicom import dicom_files, dicom_series, dicom_slides
from erlens.core.slides.picture import PicturePyramid
from erlens.core.slides.pyramid import MAX_BLOCK_PIXELS, Pyramid, TooLargeError
from erlens.core.slides.scanner import ScannerPyramid
from erlens.core.slides.strict_file import buffered
from erlens.core.slides.tiff import tiff_pyramid
from erlens.core.slides.tiff_sections import find_sections
from erlens.models.errors import UserError

TIFF_SUFFIXES = (".svs", ".tif", ".tiff", ".btf", ".tf2", ".tf8", ".qptiff")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
SINGLE_FILE_SUFFIXES = (
    *TIFF_SUFFIXES,
    *PICTURE_SUFFIXES,
    ".ndpi",
    ".scn",
    ".bif",
    ".svslide",
    ".czi",
)
# Listed although unreadable, so that the user is told how to convert them.
UNREAD_SUFFIXES = (".kfb", ".isyntax", ".vsi", ".sdpc")
SLIDE_SUFFIXES = (*SINGLE_FILE_SUFFIXES, ".mrxs", ".vms", ".vmu", ".dcm", *UNREAD_SUFFIXES)
# Scanners export these beside a slide, and they show the patient's name.
_LABEL_PICTURE = re.compile(r"(?<![a-z])(label|macro|barcode)(?:[-_ ]?image)?\.(png|jpe?g|tiff?)$")
_LEAST_PREVIEW_BYTES = 8192

# A damaged file gets one message from here, not the readers' commentary as well.
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def find_slides(folder: Path) -> list[Path]:
    """The slides in a folder. A DICOM slide that has a folder to itself goes by that folder."""
    if not readable(folder).is_dir():
        raise UserError(f"There is no folder at {folder}. Check the path.")
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith(".")]
    except OSError as error:
        raise UserError(f"{folder} cannot be read: {error.strerror}. Check its access.") from error
    slides = [slide for entry in entries for slide in _slides_at(entry)]
    series = dicom_slides(folder)
    if len(series) == 1 and all(slide.suffix.lower() in PICTURE_SUFFIXES for slide in slides):
        series = [folder]
    return sorted([*slides, *series], key=lambda slide: slide.name.casefold())


def subfolders(folder: Path) -> list[Path]:
    try:
        with os.scandir(readable(folder)) as listing:
            inside = [Path(e) for e in listing if e.is_dir() and not e.name.startswith(".")]
    except OSError:
        return []
    return sorted(filter(may_read, inside), key=lambda path: path.name.casefold())


def _slides_at(entry: os.DirEntry[str]) -> list[Path]:
    name = entry.name.lower()
    if entry.is_symlink() and not may_read(Path(entry)):
        return []
    if entry.is_file():
        listed = name.endswith(SLIDE_SUFFIXES) and not name.endswith(".dcm")
        return [Path(entry)] if listed and not _LABEL_PICTURE.search(name) else []
    series = dicom_slides(Path(entry))
    return [Path(entry)] if len(series) == 1 else series


def open_pyramid(path: Path) -> Pyramid:
    """Raises OSError if the file cannot be read, and UserError if its content is at fault."""
    file = main_file(path)
    if file.suffix.lower() == ".mrxs" and not _slidedat(file).exists():
        raise UserError(
            f"{file.name} is only an index: its data folder '{file.stem}' is missing. "
            "Copy the folder beside the file."
        )
    try:
        return _open(file)
    except TooLargeError as error:
        raise UserError(
            f"{path.name} holds over {MAX_BLOCK_PIXELS // 10**6} million pixels in one piece. "
            "Save it as a tiled TIFF."
        ) from error
    except UserError:
        raise
    # A damaged header can make a parser fail in any way.
    except Exception as error:
        # Pillow's complaints about content have no number, and a wild offset gives EINVAL.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        remedy = (
            "Export it from the scanner's software as SVS or pyramidal TIFF."
            # OpenSlide refuses some whole files: BIF for its joints, and CZI for its compression.
            if file.suffix.lower() in (*UNREAD_SUFFIXES, ".bif", ".czi")
            else "It may be damaged or only partly copied: copy or export it again."
        )
        raise UserError(f"{path.name} cannot be read as a slide. {remedy}") from error


def main_file(path: Path) -> Path:
    if not readable(path).exists():
        raise UserError(f"There is no slide at {path}. Check the path.")
    return max(dicom_files(path), key=os.path.getsize, default=path) if path.is_dir() else path


def slide_files(path: Path) -> list[Path]:
    """Every file that the slide's pixels come from."""
    file = main_file(path)
    suffix = file.suffix.lower()
    others = []
    if suffix == ".mrxs":
        others = [_slidedat(file), *file.with_suffix("").glob("[!.]*.[dD][aA][tT]")]
    elif suffix in (".vms", ".vmu"):
        names = re.findall(r"=[ \t]*([^\r\n]*\S)", os.fsdecode(file.read_bytes()))
        others = [other for other in file.parent.iterdir() if other.name in names]
    elif suffix == ".dcm":
        others = dicom_series(file)
    return sorted({file, *(other for other in others if may_read(other) and other.is_file())})


def _telling_file(path: Path) -> Path:
    """An .mrxs file is only a preview, which may have been blanked to hide the label."""
    file = main_file(path)
    blank = file.suffix.lower() == ".mrxs" and file.stat().st_size < _LEAST_PREVIEW_BYTES
    return _slidedat(file) if blank and _slidedat(file).exists() else file


def _slidedat(mrxs: Path) -> Path:
    return mrxs.with_suffix("") / "Slidedat.ini"


def stamp(path: Path) -> tuple[int, int]:
    """Size and time of change: while these stand, the file need not be read to be recognised."""
    found = path.stat()
    if stat.S_ISDIR(found.st_mode) or path.suffix.lower() == ".mrxs":
        found = _telling_file(path).stat()
    return found.st_size, found.st_mtime_ns


def fingerprint(path: Path) -> str:
    """Names a slide by its content. Large files are sampled, so that opening one stays quick."""
    file = _telling_file(path)
    block, blocks = 2**16, 128
    try:
        size = file.stat().st_size
        digest = hashlib.sha256(str(size).encode())
        with buffered(file) as stream:
            for index in range(min(blocks, size // block + 1)):
                stream.seek(max(index * block, (size - block) * index // (blocks - 1)))
                digest.update(stream.read(block))
    except OSError as error:
        raise UserError(f"{path.name} cannot be read: {error.strerror}.") from error
    return digest.hexdigest()[:32]


def _open(file: Path) -> Pyramid:
    vendor = openslide.OpenSlide.detect_format(readable(file))
    if served_folders() is not None:
        _check_companions(file, vendor)
    mpp = None
    if vendor in (None, "aperio", "generic-tiff"):
        # Several times faster than OpenSlide, and also reads OME and strip TIFFs.
        own, mpp = _open_tiff(file)
        # OpenSlide also names no vendor for a file that it failed to read.
        if not vendor and openslide.OpenSlide.detect_format(file):
            raise OSError(errno.EIO, "It failed for a moment")
        if own:
            return own
    pyramid: Pyramid = ScannerPyramid(file) if vendor else PicturePyramid(file)
    pyramid.mpp = mpp or pyramid.mpp
    return pyramid


def _open_tiff(file: Path) -> tuple[Pyramid | None, float | None]:
    """Its pyramid, or only its scale if its colours need another reader. Neither if no TIFF."""
    with ExitStack() as opened, suppress(tifffile.TiffFileError):
        stream = opened.enter_context(buffered(file))
        try:
            tiff = tifffile.TiffFile(stream, _multifile=False)
            if own := tiff_pyramid(tiff):
                # tifffile's own cycles would keep the file open until the next full collection.
                weakref.finalize(own, opened.pop_all().close)
                return own, own.mpp
            return None, find_sections(tiff)[0].header.mpp
        finally:
            if stream.raw.failure:
                raise stream.raw.failure
    return None, None


def _check_companions(file: Path, vendor: str | None) -> None:
    """Some formats are several files, and OpenSlide would follow a link or a path in any."""
    if vendor == "mirax":
        companions = _named_by(readable(_slidedat(file)))
    elif vendor == "hamamatsu" and file.suffix.lower() in (".vms", ".vmu"):
        companions = _named_by(file)
    elif vendor == "dicom":
        companions = list(file.parent.iterdir())
    elif vendor == "hamamatsu":
        # Only NDPI is one file; an index under another name could point anywhere.
        tifffile.TiffFile(file).close()
        companions = []
    else:
        companions = []
    for companion in companions:
        readable(companion)


def _named_by(index: Path) -> list[Path]:
    """The files beside an INI index, and each of its values, as any may be taken for a path."""
    values = re.findall(r"=[ \t]*([^\r\n]*/[^\r\n]*)", os.fsdecode(index.read_bytes()))
    return [*index.parent.iterdir(), *(index.parent / value.lstrip("/") for value in values)]

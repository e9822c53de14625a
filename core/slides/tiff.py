"""TIFF pyramids (SVS, OME-TIFF, flat TIFF), read by decoding the file's own tiles or strips."""

import re
import threading
import weakref
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, RESUNIT

from erlens.core.slides.pyramid import (
    MAX_BLOCK_PIXELS,
    WHITE,
    DamagedRegionError,
    Level,
    TooLargeError,
)

_CACHE_BYTES = 48 * 2**20
_MICRONS_PER = {RESUNIT.INCH: 25400.0, RESUNIT.CENTIMETER: 1e4, RESUNIT.MILLIMETER: 1e3}
_OME_MICRONS_PER = {"nm": 1e-3, "µm": 1.0, "um": 1.0, "mm": 1e3}
# Coarser than this, a resolution tag is a printer's setting.
_COARSEST_TAGGED_MPP = 4.0
# In a JPEG 2000 stream, the byte with the second component's horizontal sampling step.
_CHROMA_STEP_AT = 46


def level_pages(tiff: tifffile.TiffFile) -> list[Any]:
    """Of the largest image. The others are the label and the glass, which name people."""
    pages = [level.keyframe for level in max(tiff.series, key=lambda series: series.size).levels]
    if tiff.is_svs and len(tiff.pages) > 1:
        # tifffile takes the second page for a thumbnail, even in a file that has none.
        second: Any = tiff.pages[1]
        shrunk = second.imagewidth / pages[0].imagewidth
        alike = abs(second.imagelength - shrunk * pages[0].imagelength) <= 2
        if second.is_tiled and alike and all(second.shape != page.shape for page in pages):
            pages.append(second)
    return sorted(pages, key=lambda page: -page.imagewidth)


def is_plain_rgb(page: Any) -> bool:
    """Whether its true colours are known to come out."""
    ycbcr_jpeg = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    return (
        page.dtype == np.uint8
        and (page.photometric == PHOTOMETRIC.RGB or ycbcr_jpeg)
        and page.samplesperpixel == 3
    )


class TiffPyramid:
    def __init__(
        self, tiff: tifffile.TiffFile, read_at: Callable[[int, int], bytes] | None = None
    ) -> None:
        """`read_at` gives the bytes at (offset, count), in place of the file."""
        # tifffile's own cycles would keep the file open until the next full collection.
        weakref.finalize(self, tiff.close)
        self._pages = level_pages(tiff)
        base = self._pages[0]
        self.levels = [
            Level(page.imagewidth, page.imagelength, _downsample(base.imagewidth, page.imagewidth))
            for page in self._pages
        ]
        self.description: str = base.description
        self.icc_profile: bytes | None = base.iccprofile
        self.mpp = _mpp(tiff, base)
        if any(np.prod(page.chunks) > 3 * MAX_BLOCK_PIXELS for page in self._pages):
            raise TooLargeError
        if max(map(_end, self._pages)) > tiff.filehandle.size:
            raise EOFError
        # Neighbouring reads share the stored tiles along their border.
        size = max(4, _CACHE_BYTES // int(np.prod(base.chunks)))
        self._segment = lru_cache(size)(_Segments(tiff.filehandle, self._pages, read_at).decode)

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        pixels = np.empty((height, width, 3), np.uint8)
        for index, place, inside in self._overlapping(level, x, y, width, height):
            target, segment = pixels[place], self._segment(level, index)
            if segment is None:
                target[:] = WHITE
            else:
                target[:] = segment[inside][: target.shape[0], : target.shape[1]]
        return pixels

    def spans(self, level: int, x: int, y: int, width: int, height: int) -> list[tuple[int, int]]:
        """The (offset, count) of the bytes that a read of this box needs."""
        offsets, counts = self._pages[level].dataoffsets, self._pages[level].databytecounts
        indices = (index for index, *_ in self._overlapping(level, x, y, width, height))
        return [(offsets[i], counts[i]) for i in indices if i < min(len(offsets), len(counts))]

    def _overlapping(
        self, level: int, x: int, y: int, width: int, height: int
    ) -> Iterator[tuple[int, tuple[slice, ...], tuple[slice, ...]]]:
        """Each stored tile or strip, with its place in the box and the box's start within it."""
        page = self._pages[level]
        step_x = page.tilewidth or page.imagewidth
        step_y = page.tilelength or page.rowsperstrip
        across, down = -(-page.imagewidth // step_x), -(-page.imagelength // step_y)
        separate = page.planarconfig == PLANARCONFIG.SEPARATE
        for plane in range(3 if separate else 1):
            channels = slice(plane, plane + 1) if separate else slice(None)
            for row in range(y // step_y, (y + height - 1) // step_y + 1):
                for column in range(x // step_x, (x + width - 1) // step_x + 1):
                    top, left = row * step_y - y, column * step_x - x
                    yield (
                        (plane * down + row) * across + column,
                        np.s_[max(top, 0) : top + step_y, max(left, 0) : left + step_x, channels],
                        np.s_[max(-top, 0) :, max(-left, 0) :],
                    )


class _Segments:
    """Apart from the pyramid, so that no cycle keeps a closed slide's cache of pixels alive."""

    def __init__(
        self,
        file: tifffile.FileHandle,
        pages: list[Any],
        read_at: Callable[[int, int], bytes] | None,
    ) -> None:
        self._file, self._pages, self._read_at = file, pages, read_at
        self._lock = threading.Lock()
        # Building a decoder touches the file, which threads must not do unguarded.
        self._decoders = [page.decode for page in pages]

    def _read_local(self, offset: int, count: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(count)

    def decode(self, level: int, index: int) -> np.ndarray | None:
        """None for a tile that was never scanned."""
        page = self._pages[level]
        if index >= min(len(page.databytecounts), len(page.dataoffsets)):
            raise DamagedRegionError
        count = page.databytecounts[index]
        if not count:
            return None
        packed = (self._read_at or self._read_local)(page.dataoffsets[index], count)
        if len(packed) < count:
            raise DamagedRegionError
        try:
            pixels = self._decoders[level](packed, index, jpegtables=page.jpegtables)[0][0]
        except (RuntimeError, ValueError) as error:
            raise DamagedRegionError from error
        # OpenJPEG knows a bare stream for YCbCr, and converts it, only by its subsampled chroma.
        if page.compression == COMPRESSION.APERIO_JP2000_YCBC and packed[_CHROMA_STEP_AT] == 1:
            return cv2.cvtColor(pixels[..., (0, 2, 1)], cv2.COLOR_YCrCb2RGB)
        return pixels


def _end(page: Any) -> int:
    last = page.dataoffsets.index(max(page.dataoffsets))
    return page.dataoffsets[last] + sum(page.databytecounts[last : last + 1])


def _downsample(full: int, reduced: int) -> float:
    """Level sizes are rounded, so their ratio is a little off the whole factor that was used."""
    factor = round(full / reduced)
    return factor if abs(full / factor - reduced) <= 1 else full / reduced


def _mpp(tiff: tifffile.TiffFile, page: Any) -> float | None:
    if stated := re.search(r"\bMPP\s*=\s*(\d+(?:[.,]\d+)?)", page.description):
        return float(stated[1].replace(",", "."))
    images = re.findall(r"<(?:\w+:)?Pixels\b[^>]*>", tiff.ome_metadata or "")
    own = next((image for image in images if f' SizeX="{page.imagewidth}"' in image), "")
    if stated := re.search(r'PhysicalSizeX="([\d.]+(?:[eE][-+]?\d+)?)"', own):
        unit = re.search(r'PhysicalSizeXUnit="([^"]+)"', own)
        return float(stated[1]) * _OME_MICRONS_PER.get(unit[1] if unit else "µm", 0)
    if page.resolutionunit in _MICRONS_PER and page.resolution[0] > 0:
        mpp = _MICRONS_PER[page.resolutionunit] / page.resolution[0]
        return mpp if mpp <= _COARSEST_TAGGED_MPP else None
    return None

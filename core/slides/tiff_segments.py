"""A TIFF's tiles and strips, decoded one at a time."""

import struct
import threading
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import tifffile
from tifffile import COMPRESSION

from erlens.core.slides.pyramid import DamagedRegionError

# The bytes at (offset, count).
ReadAt = Callable[[int, int], bytes]
_JPEG_2000 = (
    COMPRESSION.APERIO_JP2000_YCBC,
    COMPRESSION.APERIO_JP2000_RGB,
    COMPRESSION.JPEG_2000_LOSSY,
    COMPRESSION.JPEG2000,
)
# A JPEG 2000 stream starts with these two markers. Its sizes follow.
_SIZE_MARKERS = b"\xff\x4f\xff\x51"
# In such a stream, the byte with the second component's horizontal sampling step.
_CHROMA_STEP_AT = 46


class Segments:
    """Apart from the pyramid, so that no cycle keeps a closed slide's cache of pixels alive."""

    def __init__(self, tiff: tifffile.TiffFile, pages: list[Any], read_at: ReadAt | None) -> None:
        self._file, self._read_at = tiff.filehandle, read_at
        self._lock = threading.Lock()
        # Building a decoder touches the file, which threads must not do unguarded.
        self._decoders = {page.offset: page.keyframe.decode for page in pages}

    def _read_local(self, offset: int, count: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(count)

    def decode(self, page: Any, index: int) -> np.ndarray | None:
        """None for one that is not stored."""
        if index >= min(len(page.databytecounts), len(page.dataoffsets)):
            raise DamagedRegionError
        count, compression = page.databytecounts[index], page.keyframe.compression
        if not count:
            return None
        packed = (self._read_at or self._read_local)(page.dataoffsets[index], count)
        if len(packed) < count or compression in _JPEG_2000 and not _fits(packed, page.keyframe):
            raise DamagedRegionError
        try:
            pixels = self._decoders[page.offset](packed, index, jpegtables=page.jpegtables)[0][0]
        except (RuntimeError, ValueError) as error:
            raise DamagedRegionError from error
        # OpenJPEG knows a bare stream for YCbCr, and converts it, only by its subsampled chroma.
        if compression == COMPRESSION.APERIO_JP2000_YCBC and packed[_CHROMA_STEP_AT] == 1:
            return cv2.cvtColor(pixels[..., (0, 2, 1)], cv2.COLOR_YCrCb2RGB)
        return pixels


def segment_size(page: Any) -> tuple[int, int]:
    """Width and height."""
    return page.tilewidth or page.imagewidth, page.tilelength or page.rowsperstrip


def _fits(stream: bytes, page: Any) -> bool:
    """OpenJPEG takes the memory for whatever size a stream states, before it reads any pixel."""
    start = stream.find(_SIZE_MARKERS)
    if start < 0 or len(stream) < start + 42:
        return False
    sizes = struct.unpack_from(">8IH", stream, start + 8)
    right, bottom, left, top, part_x, part_y, _, _, samples = sizes
    width, height = right - left, bottom - top
    most_x, most_y = segment_size(page)
    # Each of the stream's own tiles costs memory too, however small it is.
    whole_parts = part_x >= min(width, 32) and part_y >= min(height, 32)
    return width <= most_x and height <= most_y and samples <= page.samplesperpixel and whole_parts

"""A slide on a server: only the tiles that are asked for cross the network."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tifffile

from erlens.core.cohorts.cohort import RemoteFile
from erlens.core.slides.pyramid import RangedPyramid
from erlens.core.slides.slide import Box, Slide
from erlens.core.slides.tiff import tiff_pyramid
from erlens.core.sources.download import download
from erlens.core.sources.range_file import RangeFile, RangesIgnoredError
from erlens.models.errors import UserError

_BUDGET = 5 * 10**9
# For a sample: several times what a sound slide needs.
_SAMPLE_BUDGET, _FIELD_BUDGET = 10**8, 2 * 10**6
# Fine enough to tell a tile's tissue and darkness, at a quarter of the usual overview's pixels.
_SAMPLE_OVERVIEW_MPP = 16.0
_TIFF_STARTS = (b"II", b"MM")


class RemoteSlide(Slide):
    def __init__(self, tiff: RangedPyramid, stream: RangeFile, name: str) -> None:
        self._tiff, self._stream = tiff, stream
        super().__init__(self._tiff, name)

    def prefetch(self, boxes: Iterable[Box]) -> None:
        spans = []
        for box in boxes:
            level = self._level_for(box[2])
            spans += self._tiff.spans(level, *self._level_box(level, *box)[0])
        self._stream.fetch(spans)

    def read(self, x: float, y: float, downsample: float, width: int, height: int) -> np.ndarray:
        self.prefetch([(x, y, downsample, width, height)])
        return super().read(x, y, downsample, width, height)


@contextmanager
def remote_slide(file: RemoteFile, scratch: Path, sample: int = 0) -> Iterator[Slide]:
    """`sample` is the number of fields, where only some are wanted.

    Where ranges will not do, the file is downloaded to `scratch`, used and deleted.
    """
    budget = _SAMPLE_BUDGET + sample * _FIELD_BUDGET if sample else _BUDGET
    with RangeFile(file, budget) as stream:
        if slide := _by_range(file, stream):
            if sample:
                slide.overview_mpp = _SAMPLE_OVERVIEW_MPP
            yield slide
            return
    if file.size > budget:
        raise UserError(
            f"{file.name} cannot be read in parts, and at {file.size / 1e6:,.0f} MB it is over the "
            f"budget of {budget / 1e6:,.0f} MB. Download it to a folder instead."
        )
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        yield Slide.open(download(file, Path(folder)))


def _by_range(file: RemoteFile, stream: RangeFile) -> Slide | None:
    try:
        if stream.read(2) not in _TIFF_STARTS:
            return None
        stream.seek(0)
        tiff = tifffile.TiffFile(stream, name=file.name, size=file.size)  # type: ignore[arg-type]
        pyramid = tiff_pyramid(tiff, stream.read_at)
        slide = RemoteSlide(pyramid, stream, file.name) if pyramid else None
    except RangesIgnoredError:
        return None
    except UserError:
        raise
    # A damaged header can make a parser fail in any way.
    except Exception as error:
        damaged = UserError(f"{file.name} is damaged or cut short on the server.")
        raise stream.failure or damaged from error
    if stream.failure:
        raise stream.failure
    return slide

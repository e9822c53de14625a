"""A failure to read is never taken for damage, and leaves nothing behind."""

import errno
import io
import os
import shutil
import sys

import numpy as np
import openslide
import psutil
import pytest
import tifffile
from PIL import Image

from erlens.core.slides import checked, strict_file
from erlens.core.slides.deepzoom import tile_jpeg
from erlens.core.slides.formats import stamp
from erlens.core.slides.open_slides import close_slides, shared_slide
from erlens.core.slides.slide import Slide
from erlens.core.store import thumbnails
from erlens.models.errors import UserError
from tests.slides import scanners
from tests.slides.faults import away, blanked, cut_short, kill_handles, rewritten
from tests.slides.test_reading import damage_tile

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The faults are made as on Linux")


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(checked, "PAUSES", (0,))


@pytest.fixture
def pixels(drawing):
    return drawing.pixels[1024:1792, 1024:2048]


@pytest.fixture
def tiff(tmp_path, pixels):
    (tmp_path / "drive").mkdir()
    tifffile.imwrite(tmp_path / "drive" / "a.tif", pixels, tile=(256, 256), compression="zlib")
    return tmp_path / "drive" / "a.tif"


@pytest.fixture
def bad_sectors(monkeypatch):
    """Reads that start at an offset in this list fail, beneath our own file class."""
    offsets = []

    class Disk(io.FileIO):
        def readinto(self, buffer):
            if any(self.tell() <= offset < self.tell() + len(buffer) for offset in offsets):
                raise OSError(errno.EIO, os.strerror(errno.EIO))
            return super().readinto(buffer)

    monkeypatch.setattr(strict_file, "StrictFile", type("File", (strict_file.StrictFile, Disk), {}))
    return offsets


def failing_openslide(patch):
    def fail(*_):
        raise openslide.OpenSlideError("Cannot read raw tile")

    patch.setattr(openslide.OpenSlide, "read_region", fail)


@pytest.mark.parametrize("substitute", [os.devnull, "/"])
def test_a_dead_handle_is_replaced(tiff, pixels, substitute):
    slide = shared_slide(tiff, None, stamp(tiff))
    kill_handles(tiff, substitute)
    assert np.array_equal(slide.overview, pixels)


def test_tiles_return_with_their_drive(tiff):
    version, right = stamp(tiff), tile_jpeg(Slide.open(tiff), 10, 0, 0)
    slide = shared_slide(tiff, None, version)
    kill_handles(tiff)
    with away(tiff.parent), pytest.raises(UserError, match="a.tif could not be read"):
        tile_jpeg(slide, 10, 0, 0)
    assert tile_jpeg(shared_slide(tiff, None, version), 10, 0, 0) == right


@pytest.mark.parametrize("change", [cut_short, blanked])
@pytest.mark.parametrize("kind", ["tiff", "uncompressed", "leica", "mirax", "dicom"])
def test_a_file_that_changes_is_refused_and_then_opened_again(
    tmp_path, tiff, pixels, kind, change, request
):
    path = file = tiff
    if kind == "uncompressed":
        tifffile.imwrite(path, pixels, tile=(256, 256))
    elif kind == "leica":
        path = file = scanners.leica(tmp_path / "a.scn", pixels)
    elif kind == "mirax":
        path, file = scanners.mirax(tmp_path / "a.mrxs", pixels), tmp_path / "a" / "Data0000.dat"
    elif kind == "dicom":
        series = request.getfixturevalue("data") / "slides" / "dicom_camelyon_jpeg"
        path = shutil.copytree(series, tmp_path / "series", copy_function=shutil.copyfile)
        (file,) = path.iterdir()
    version, right = stamp(path), Slide.open(path).overview
    slide = shared_slide(path, None, version)
    with rewritten(file, change), pytest.raises(UserError, match="changed while it was being read"):
        tile_jpeg(slide, 0, 0, 0)
    assert np.array_equal(shared_slide(path, None, version).overview, right)


def test_a_data_file_that_is_away_is_no_damage(tmp_path, pixels):
    slide = Slide.open(scanners.mirax(tmp_path / "a.mrxs", pixels))
    with away(tmp_path / "a"), pytest.raises(UserError, match="a.mrxs could not be read"):
        tile_jpeg(slide, 0, 0, 0)
    assert np.array_equal(slide.overview, pixels)


def test_what_openslide_fails_on_for_a_moment_is_found_out(tmp_path, pixels):
    path = scanners.leica(tmp_path / "a.scn", pixels)
    slide = shared_slide(path, None, stamp(path))
    with pytest.MonkeyPatch.context() as patch:
        failing_openslide(patch)
        assert (slide.overview == 255).all()
    with pytest.raises(UserError, match="failed for a moment"):
        slide.verify()
    assert np.array_equal(shared_slide(path, None, stamp(path)).overview, pixels)


def test_a_bad_sector_under_openslide_is_no_damage(tmp_path, pixels, monkeypatch, bad_sectors):
    slide = Slide.open(scanners.leica(tmp_path / "a.scn", pixels))
    bad_sectors.append(2**20)
    failing_openslide(monkeypatch)
    slide.render(0, 0, 1, 64, 64)
    with pytest.raises(UserError, match="Input/output error"):
        slide.verify()


def test_lasting_damage_passes_the_check(tiff, tmp_path):
    damage_tile(tiff, tmp_path / "broken.tif", 5)
    slide = Slide.open(tmp_path / "broken.tif")
    assert (slide.overview[256:512, 256:512] == 255).mean() > 0.9
    slide.verify()
    assert slide.is_current() and slide.overview_gaps


def test_a_section_whose_header_cannot_be_read_is_not_dropped(tmp_path, pixels, bad_sectors):
    path = tmp_path / "a.tif"
    for section in (pixels, pixels[:700, :900]):
        tifffile.imwrite(path, section, tile=(256, 256), metadata=None, append=True)
    assert len(Slide.open(path).sections) == 2
    with tifffile.TiffFile(path) as file:
        bad_sectors.append(file.pages[1].offset)
    with pytest.raises(UserError, match="a.tif could not be read. Input/output error"):
        Slide.open(path)


def test_a_picture_that_cannot_be_read_is_not_called_damaged(tmp_path, pixels, bad_sectors):
    Image.fromarray(pixels).save(tmp_path / "a.bmp")
    bad_sectors.append(2**20)
    with pytest.raises(UserError, match="a.bmp could not be read. Input/output error"):
        Slide.open(tmp_path / "a.bmp")


def test_a_scanners_file_is_not_taken_for_a_plain_tiff(tmp_path, pixels, monkeypatch):
    path, vendors = scanners.leica(tmp_path / "a.scn", pixels), iter([None, "leica"])
    monkeypatch.setattr(openslide.OpenSlide, "detect_format", lambda _: next(vendors))
    with pytest.raises(UserError, match="failed for a moment"):
        Slide.open(path)


def test_another_version_is_not_opened_under_this_ones_name(workspace, tiff, pixels):
    version = stamp(tiff)
    tifffile.imwrite(tiff, pixels[:500])
    with pytest.raises(UserError, match="changed"):
        shared_slide(tiff, None, version)
    with pytest.raises(UserError, match="changed"):
        thumbnails.thumbnail(workspace, tiff, version)


def test_no_thumbnail_is_kept_from_a_failed_read(workspace, tmp_path, pixels):
    path, draw = scanners.leica(tmp_path / "a.scn", pixels), thumbnails.thumbnail_jpeg

    def draw_in_a_fault(slide):
        with pytest.MonkeyPatch.context() as patch:
            failing_openslide(patch)
            return draw(slide)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(UserError, match="not be read"):
        patch.setattr(thumbnails, "thumbnail_jpeg", draw_in_a_fault)
        thumbnails.thumbnail(workspace, path, stamp(path))
    assert thumbnails.thumbnail(workspace, path, stamp(path)) == draw(Slide.open(path))


def test_closing_the_slides_frees_their_files(tiff, pixels):
    def held():
        return str(tiff) in [file.path for file in psutil.Process().open_files()]

    slide = shared_slide(tiff, None, stamp(tiff))
    assert held()
    close_slides()
    assert not held()
    assert shared_slide(tiff, None, stamp(tiff)) is not slide
    assert np.array_equal(slide.overview, pixels)

"""Slides that are read in other processes, as the server's are."""

import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from PIL import Image

from erlens.core import access
from erlens.core.slides import decoder, isolated
from erlens.core.slides.deepzoom import thumbnail_jpeg, tile_jpeg
from erlens.core.slides.formats import open_pyramid, stamp
from erlens.core.slides.open_slides import close_slides, shared_slide
from erlens.core.slides.slide import Slide
from erlens.models.errors import UserError
from tests.slides import bad_readers, scanners
from tests.slides.bad_readers import decoders
from tests.slides.test_reading import damage_tile


@pytest.fixture(autouse=True)
def isolation(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(bad_readers.install(tmp_path / "readers"))
    monkeypatch.setattr(isolated, "_decoders", isolated._Decoders())
    isolated.isolate_readers()
    yield
    isolated._decoders.stop()


@pytest.fixture
def pixels(drawing):
    return drawing.pixels[1024:1792, 1024:2048]


@pytest.fixture
def sound(tmp_path, pixels):
    return bad_readers.write(tmp_path / "sound.tif", pixels)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def holders(path):
    processes = [psutil.Process(), *decoders()]
    return [p for p in processes if str(path) in [file.path for file in p.open_files()]]


def test_every_reader_gives_the_same_there(tmp_path, pixels, practice):
    Image.fromarray(pixels).save(tmp_path / "a.png")
    damage_tile(practice, tmp_path / "damaged.tiff", 0)
    scan = scanners.mirax(tmp_path / "a.mrxs", pixels)
    for path in (practice, scan, tmp_path / "a.png", tmp_path / "damaged.tiff"):
        there, here = Slide.open(path), Slide(open_pyramid(path), path.name)
        assert there._pyramid.header() == here._pyramid.header()
        assert tile_jpeg(there, 10, 1, 1) == tile_jpeg(here, 10, 1, 1)
        assert thumbnail_jpeg(there) == thumbnail_jpeg(here)
        assert np.array_equal(there.render(-9, -9, 1, 99, 99), here.render(-9, -9, 1, 99, 99))


def test_a_killed_decoder_is_replaced_unnoticed(sound, pixels):
    slide = Slide.open(sound)
    (process,) = holders(sound)
    assert [process] == decoders()
    process.kill()
    assert np.array_equal(slide.overview, pixels)


def test_a_dead_handle_is_replaced_there_too(tmp_path, pixels):
    path = bad_readers.write(tmp_path / "a.tif", pixels, "stale handle")
    assert np.array_equal(Slide.open(path).overview, pixels)


def test_a_crash_costs_one_tile_and_the_other_slides_nothing(tmp_path, pixels, sound):
    path = bad_readers.write(tmp_path / "bad.tif", pixels, "segfault on the first tile")
    bad, good = Slide.open(path), Slide.open(sound)
    with pytest.raises(UserError, match="bad.tif cannot be read: its reader crashed"):
        bad.read(0, 0, 1, 9, 9)
    assert np.array_equal(bad.read(300, 300, 1, 9, 9), pixels[300:309, 300:309])
    assert np.array_equal(good.overview, pixels)
    (shared,) = holders(sound)
    with pytest.raises(UserError, match="crashed"):
        Slide.open(path).read(0, 0, 1, 9, 9)
    assert holders(sound) == [shared]


def test_a_hang_holds_up_no_other_slide_and_is_ended(tmp_path, pixels, sound, monkeypatch):
    path = bad_readers.write(tmp_path / "bad.tif", pixels, "hang on the first tile")
    bad, good = Slide.open(path), Slide.open(sound)
    (hung,) = holders(path)
    with ThreadPoolExecutor(1) as pool:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(decoder, "TIMEOUT_SECONDS", 4)
            hanging = pool.submit(lambda: bad.overview)
            until((tmp_path / "readers" / "hanging").exists)
        monkeypatch.setattr(decoder, "TIMEOUT_SECONDS", 60)
        assert np.array_equal(good.overview, pixels)
        assert not hanging.done()
        monkeypatch.setattr(decoder, "TIMEOUT_SECONDS", 0.1)
        with pytest.raises(UserError, match="crashed or hung"):
            hanging.result()
    until(lambda: not hung.is_running())


def test_a_header_that_hangs_keeps_no_other_slide_from_opening(tmp_path, pixels, sound):
    path = bad_readers.write(tmp_path / "bad.tif", pixels, "hang on opening")
    marker = tmp_path / "readers" / "hanging"
    with ThreadPoolExecutor(1) as pool:
        hanging = pool.submit(shared_slide, path, None, stamp(path))
        until(marker.exists)
        assert shared_slide(sound, None, stamp(sound)).width == 1024
        assert not hanging.done()
        bad_readers.write(path, pixels)
        decoders()[0].kill()
        with pytest.raises(UserError, match="changed"):
            hanging.result()


@pytest.mark.skipif(sys.platform == "win32", reason="Links need a privilege")
def test_a_decoder_reads_only_the_served_folders(tmp_path, pixels, monkeypatch):
    path = scanners.mirax(tmp_path / "served" / "a.mrxs", pixels)
    inside = tmp_path / "served" / "a" / "Data0000.dat"
    inside.symlink_to(shutil.move(inside, tmp_path / "outside.dat"))
    assert Slide.open(path).width == 1024
    monkeypatch.setenv(access.FOLDERS, str(tmp_path / "served"))
    close_slides()
    with pytest.raises(UserError, match="Data0000.dat is outside the folders"):
        Slide.open(path)


def test_a_slide_that_is_dropped_is_closed_there(sound):
    slide = Slide.open(sound)
    assert holders(sound) == decoders()
    del slide
    until(lambda: not holders(sound))


def test_closing_the_slides_ends_their_decoders(sound, pixels):
    slide = shared_slide(sound, None, stamp(sound))
    (process,) = holders(sound)
    close_slides()
    assert (process.is_running(), holders(sound)) == (False, [])
    assert np.array_equal(slide.overview, pixels)

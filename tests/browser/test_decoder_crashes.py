"""A reader that crashes, under a real server."""

import os
from contextlib import suppress

import imagecodecs
import psutil
import pytest
import requests
from playwright.sync_api import expect

from erlens.core.store.slides import add_slide, choose_folder
from tests.browser.harness import ROOT, serving
from tests.slides import bad_readers
from tests.slides.bad_readers import decoders
from tests.slides.test_decoders import until


@pytest.fixture
def url(workspace, tmp_path):
    path = os.pathsep.join(map(str, (bad_readers.install(tmp_path / "readers"), ROOT)))
    with serving(workspace.root, PYTHONPATH=path) as address:
        yield address


@pytest.fixture
def slides(workspace, tmp_path, drawing):
    """By what each does to its reader. They state no scale, so no analysis starts."""
    (folder := tmp_path / "slides").mkdir()
    choose_folder(workspace, str(folder))
    pixels = drawing.pixels[1024:2048, 1024:3072]
    return lambda *kinds: [
        add_slide(workspace, bad_readers.write(folder / f"{kind}.tif", pixels, kind)).id
        for kind in kinds
    ]


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_the_viewer_outlives_its_readers(page, url, slides, workspace):
    sound, bad_tile, bad_header = slides(
        "sound", "segfault on the first tile", "segfault on opening"
    )
    thumbnails = {}

    def is_last_thumbnail(response):
        if "/thumbnails/" in response.url:
            thumbnails[response.url] = response.status
        return len(thumbnails) == 3

    with page.expect_response(is_last_thumbnail):
        page.goto(url)
    assert sorted(thumbnails.values()) == [200, 404, 404]
    page.goto(f"{url}/slide?slide={bad_header}")
    expect(page.get_by_text("its reader crashed or hung")).to_be_visible()
    page.goto(f"{url}/slide?slide={bad_tile}")
    expect(page.get_by_text("Part of the slide could not be loaded")).to_be_visible()
    page.goto(f"{url}/slide?slide={sound}")
    page.locator(".erl-viewer[data-drawn]").wait_for()
    for process in decoders():
        with suppress(psutil.NoSuchProcess):
            process.kill()
    tile = requests.get(f"{url}/slides/{sound}/tiles/11/1_1.jpg")
    assert imagecodecs.jpeg8_decode(tile.content).shape == (512, 512, 3)
    assert "Traceback" not in (workspace.root / "server.log").read_text()


@pytest.mark.parametrize("fault", ["hang", pytest.param("freeze", marks=pytest.mark.slow)])
def test_a_killed_server_leaves_no_decoder_even_one_that_hangs(url, slides, tmp_path, fault):
    """A frozen one holds the interpreter's lock, and takes a minute to end."""
    (hanging,) = slides(f"{fault} on the first tile")
    with pytest.raises(requests.Timeout):
        requests.get(f"{url}/slides/{hanging}/tiles/11/0_0.jpg", timeout=(60, 0.1))
    until((tmp_path / "readers" / "hanging").exists)
    (process,) = decoders()
    process.parent().kill()
    until(lambda: has_ended(process))

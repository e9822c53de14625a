"""Slides that are read from a server, a range at a time."""

import threading
import uuid

import numpy as np
import openslide
import pytest
import tifffile

import erlens as api
from erlens.core.progress import silent
from erlens.core.slides.slide import Slide
from erlens.core.sources import web
from erlens.core.sources.range_file import RangeFile
from erlens.core.sources.remote_slide import remote_slide
from erlens.core.training.bags import collect_bags
from erlens.core.training.dataset import Input
from erlens.core.training.extraction import Extraction
from erlens.models.card import Pooling
from erlens.models.errors import UserError
from erlens.models.registry import starter_encoder
from tests.sources.virtual_slides import JPEG_2000, compressed


def test_the_biopsy_gives_its_quota_from_a_quarter_of_its_bytes(services, hub, biopsy):
    hub.add_kaiko()
    choice = {"encoder": "kaiko-vits16", "settings": {"field_microns": 112}}
    file = services.add_slide(biopsy.name, biopsy.read_bytes())
    sample = api.embed(file.url, tumour_tiles=32, **choice)
    assert (len(sample.coords), services.bytes_sent < 12e6) == (32, True)
    whole = api.embed(biopsy, tumour_tiles=1000, **choice).table
    assert np.array_equal(whole.loc[sample.table.index], sample.table)


def test_neighbours_share_a_request_and_connections_are_capped(services):
    content = np.random.default_rng(0).bytes(10**7)
    services.latency = 0.1
    stream = RangeFile(services.add_slide("a.svs", content), 10**6)
    spans = [(row + at, 900) for row in range(0, 10**7, 10**5) for at in (0, 1000, 2000)]
    assert stream.fetch(spans) == {(at, count): content[at : at + count] for at, count in spans}
    stream.fetch(spans)
    assert (len(services.requests), services.bytes_sent) == (100, 100 * 2900)
    assert 1 < services.most_open <= web.CONNECTIONS
    with pytest.raises(UserError, match="over 1 MB"):
        stream.fetch([(0, 10**6)])


@pytest.mark.parametrize("subsampled", [True, False])
def test_jpeg_2000_has_openslides_colours(services, data, biopsy, tmp_path, subsampled):
    path = data / "slides" / "luna-1065626.svs"
    if not subsampled:
        tile = compressed(Slide.open(biopsy).read(20000, 7000, 1, 240, 240), JPEG_2000)
        layout = {"shape": (240, 240, 3), "dtype": "u1", "tile": (240, 240), "photometric": "rgb"}
        about = {"description": "Aperio Image Library", "metadata": None}
        path = tmp_path / "a.svs"
        tifffile.imwrite(path, iter([tile]), compression=JPEG_2000, **layout, **about)
    reference = openslide.OpenSlide(path)
    level = reference.level_count - 1
    size = reference.level_dimensions[level]
    expected = np.asarray(reference.read_region((0, 0), level, size))[..., :3].astype(int)
    with remote_slide(services.add_slide("a.svs", path.read_bytes()), tmp_path / "none") as slide:
        assert np.abs(slide.read(0, 0, 4**level, *size) - expected).mean() < 1
    assert not (tmp_path / "none").exists()


@pytest.mark.parametrize("listed_whole", [True, False])
def test_a_slide_that_is_cut_short_is_not_downloaded(services, biopsy, tmp_path, listed_whole):
    file = services.add_slide("a.svs", biopsy.read_bytes()[:30_000_000])
    file = file.model_copy(update={"size": biopsy.stat().st_size} if listed_whole else {})
    with pytest.raises(UserError, match="cut short"), remote_slide(file, tmp_path):
        pass
    assert services.bytes_sent < 10**6


@pytest.mark.parametrize("answered", [1, 2, 3])
def test_an_outage_while_the_header_is_read_is_no_damage(services, biopsy, tmp_path, answered):
    file = services.add_slide("a.svs", biopsy.read_bytes())
    services.faults["/data/00000000"] = [None] * answered + [503] * web.ATTEMPTS
    with pytest.raises(web.OfflineError), remote_slide(file, tmp_path):
        pass


@pytest.fixture
def read(services, workspace, practice):
    """Four slides, of which the first has the address /data/00000000."""
    # Each ends in its own bytes, or another test's cached features would be found.
    contents = (practice.read_bytes() + uuid.uuid4().bytes for _ in range(4))
    files = [services.add_slide(f"{n}.tiff", content) for n, content in enumerate(contents)]
    wanted = Extraction(Pooling(), starter_encoder(), 0, 0, quota=2)
    return lambda progress: collect_bags(
        workspace, [Input(f, "p") for f in files], wanted, progress
    )


@pytest.mark.parametrize("outage", ["hang up", 503, "sign-in"])
def test_reading_waits_out_a_lost_network(services, read, outage):
    services.outage = outage

    def progress(fraction, message):
        if web.WAITING in message:
            services.outage = None

    bags, skipped = read(progress)
    assert ([bag.size for bag in bags], skipped, services.outage) == ([2] * 4, {}, None)


def test_one_slide_that_keeps_failing_is_skipped(services, read):
    services.faults["/data/00000000"] = [500] * 10_000
    bags, skipped = read(silent)
    assert (len(bags), skipped) == (3, {"0.tiff": "The server keeps failing on this slide."})


def test_a_cancel_ends_the_wait(services, read):
    services.outage = 503

    def cancel(fraction, message):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        read(cancel)
    readers = [thread for thread in threading.enumerate() if thread.name.startswith("slides")]
    for thread in readers:
        thread.join(20)
    assert not any(thread.is_alive() for thread in readers)

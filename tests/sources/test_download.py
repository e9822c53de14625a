import numpy as np
import pytest

from erlens.core.slides.slide import Slide
from erlens.core.slides.squares import square_corners, whole_slide_squares
from erlens.core.sources.download import download
from erlens.core.sources.remote_slide import remote_slide
from erlens.models.errors import UserError

CONTENT = np.random.default_rng(0).bytes(2**20)
PATH = "/data/00000000"


@pytest.fixture
def file(services):
    return services.add_slide("../a.svs", CONTENT)


def visible(folder):
    return list(folder.glob("[!.]*.svs")) + list(folder.glob("..a.svs"))


def test_a_download_resumes_through_drops_and_refusals(services, file, tmp_path):
    services.faults[PATH] = [429, "drop", 503, "drop"]
    path = download(file, tmp_path / "in")
    assert (path.parent, path.read_bytes()) == (tmp_path / "in", CONTENT)
    assert services.bytes_sent == len(CONTENT)
    download(file, tmp_path / "in")
    assert len(services.requests) == 5


def test_a_server_that_ignores_ranges_starts_again(services, file, tmp_path):
    services.honours_ranges, services.faults[PATH] = False, ["drop"]
    assert download(file, tmp_path).read_bytes() == CONTENT


def test_a_partial_file_never_looks_whole(services, file, tmp_path):
    services.faults[PATH] = ["drop", *[503] * 5]
    with pytest.raises(UserError, match="keeps failing"):
        download(file, tmp_path)
    assert visible(tmp_path) == []
    assert download(file, tmp_path).read_bytes() == CONTENT
    assert services.requests[-1][1] == f"bytes={2**19}-{2**20 - 1}"


def test_a_bad_checksum_is_fetched_again_and_then_refused(services, file, tmp_path):
    services.faults[PATH] = ["corrupt"] * 3
    with pytest.raises(UserError, match="wrong checksum"):
        download(file, tmp_path)
    assert visible(tmp_path) == []
    assert download(file, tmp_path).read_bytes() == CONTENT


def test_a_stale_id_is_not_retried(services, file, tmp_path):
    services.files.clear()
    with pytest.raises(UserError, match="404"):
        download(file, tmp_path)
    assert len(services.requests) == 1


def test_the_biopsy_by_range(services, biopsy, tmp_path):
    file, local = services.add_slide(biopsy.name, biopsy.read_bytes()), Slide.open(biopsy)
    with remote_slide(file, tmp_path) as remote:
        squares = whole_slide_squares(remote)
        assert services.bytes_sent < 0.03 * file.size
        assert (squares.shape, remote.mpp) == ((3, 1024, 1024, 3), 0.2528)
        assert np.array_equal(squares, whole_slide_squares(local))
        before = len(services.requests)
        services.faults[PATH] = ["drop", 429]
        for corner in ((20240, 7084), (43516, 16192)):
            assert np.array_equal(
                remote.read(*corner, 1012 / 512, 512, 512),
                local.read(*corner, 1012 / 512, 512, 512),
            )
        assert len(services.requests) - before <= 2 + 2 * 6, (
            "more than one request for a row of tiles"
        )


def test_without_ranges_a_slide_is_downloaded_used_and_deleted(services, practice, tmp_path):
    file = services.add_slide("a.tiff", practice.read_bytes())
    services.honours_ranges = False
    with remote_slide(file, tmp_path / "scratch") as remote:
        assert np.array_equal(remote.overview, Slide.open(practice).overview)
    assert list((tmp_path / "scratch").iterdir()) == []
    large = file.model_copy(update={"size": 10**9})
    with pytest.raises(UserError, match="over the budget"), remote_slide(large, tmp_path, 32):
        pass


@pytest.mark.parametrize(
    ("size", "corners"),
    [
        ((150, 100), [(0, 0), (50, 0)]),
        ((100, 200), [(0, 0), (0, 100)]),
        ((250, 100), [(0, 0), (75, 0), (150, 0)]),
    ],
)
def test_squares_cover_the_slide(size, corners):
    assert square_corners(*size) == corners

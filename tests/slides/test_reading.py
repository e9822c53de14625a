import shutil
import tracemalloc

import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

from erlens.core.slides.deepzoom import TILE_SIZE, tile_jpeg
from erlens.core.slides.formats import find_slides, fingerprint
from erlens.core.slides.pyramid import DamagedRegionError
from erlens.core.slides.scanner import ScannerPyramid, flatten
from erlens.core.slides.slide import Slide
from erlens.models.errors import UserError


def damage_tile(source, target, index, page=0):
    shutil.copyfile(source, target)
    with tifffile.TiffFile(source) as tiff, target.open("r+b") as file:
        for at in np.atleast_1d(index):
            file.seek(tiff.pages[page].dataoffsets[at])
            file.write(bytes(tiff.pages[page].databytecounts[at]))


@pytest.mark.parametrize(
    ("name", "mpp"),
    [
        ("lobular_biopsy_40x.svs", 0.2528),
        ("CMU-1-Small-Region.svs", 0.499),
        ("OS-1-detail.ome.tif", 0.2271),
        ("dicom_camelyon_jpeg", 28.969),
        ("TCGA-CR-7395-01A-01-TS1.svs", None),
        ("CMU-1-Small-Region.jpeg.tiff", None),
        ("CropBreastSlide_flat.tif", None),
    ],
)
def test_scale_is_read_and_never_guessed(data, name, mpp):
    assert Slide.open(data / "slides" / name).mpp == (mpp and pytest.approx(mpp, abs=1e-4))


@pytest.mark.parametrize(
    "name",
    [
        "lobular_biopsy_40x.svs",
        "CMU-1-Small-Region.svs",
        "CMU-1-Small-Region.jpeg.tiff",
        "TCGA-CR-7395-01A-01-TS1.svs",
        "luna-1065626.svs",
    ],
)
def test_pixels_match_openslide(data, name):
    slide = Slide.open(data / "slides" / name)
    x, y = slide.width * 47 // 100, slide.height * 2 // 5
    theirs = openslide.OpenSlide(data / "slides" / name).read_region((x, y), 0, (700, 500))
    assert np.abs(slide.read(x, y, 1, 700, 500) - flatten(theirs).astype(int)).mean() < 0.5


@pytest.mark.parametrize(
    "layout",
    [{"tile": (64, 48)}, {"rowsperstrip": 7}, {"planarconfig": "separate", "tile": (32, 32)}],
)
def test_tiff_layouts(tmp_path, layout):
    pixels = np.random.default_rng(0).integers(256, size=(150, 210, 3), dtype=np.uint8)
    stored = np.moveaxis(pixels, 2, 0) if "planarconfig" in layout else pixels
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", compression="zlib", **layout)
    assert np.array_equal(
        Slide.open(tmp_path / "a.tif").read(31, 17, 1, 179, 133), pixels[17:, 31:]
    )


def test_a_level_of_4_0002_serves_a_request_for_4(data, monkeypatch):
    slide = Slide(ScannerPyramid(data / "slides" / "luna-1065626.svs"), "luna")
    levels, read = [], ScannerPyramid.read
    monkeypatch.setattr(
        ScannerPyramid, "read", lambda s, level, *box: levels.append(level) or read(s, level, *box)
    )
    assert slide.read(0, 0, 4, 64, 64).min() > 200
    assert levels == [1]


def test_transparency_is_glass(tmp_path):
    Image.new("RGBA", (40, 30), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    assert (Slide.open(tmp_path / "clear.png").overview == 255).all()


def test_a_large_single_level_is_shrunk_in_bounded_memory(tmp_path):
    side, tile = 16384, imagecodecs.jpeg8_encode(np.full((512, 512, 3), 200, np.uint8))
    tifffile.imwrite(
        tmp_path / "flat.tif",
        iter([tile] * (side // 512) ** 2),
        shape=(side, side, 3),
        dtype="u1",
        tile=(512, 512),
        compression="jpeg",
    )
    tracemalloc.start()
    overview = Slide.open(tmp_path / "flat.tif").overview
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.abs(overview.astype(int) - 200).max() <= 2
    assert peak < side * side * 3 / 6


@pytest.mark.parametrize("through_openslide", [False, True])
def test_a_damaged_tile_spoils_only_itself(data, tmp_path, through_openslide):
    whole, broken = data / "slides" / "CMU-1-Small-Region.svs", tmp_path / "broken.svs"
    damage_tile(whole, broken, 44)
    slide = Slide(ScannerPyramid(broken), "") if through_openslide else Slide.open(broken)
    with pytest.raises(DamagedRegionError):
        slide.read(960, 960, 1, 100, 100)
    assert np.array_equal(
        slide.read(1200, 1800, 1, 99, 99), Slide.open(whole).read(1200, 1800, 1, 99, 99)
    )
    assert (slide.overview != Slide.open(whole).overview).any(axis=2).mean() < 0.05


@pytest.mark.parametrize("name", ["a.svs", "a.png", "a.ndpi", "a.tif"])
@pytest.mark.parametrize("content", [b"", b"not a slide", b"II*\0\x08\0\0\0\xff"])
def test_files_that_are_no_slides_are_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=f"{name} cannot be read as a slide"):
        Slide.open(tmp_path / name)


def test_an_index_without_its_folder_says_so(data):
    with pytest.raises(UserError, match="data folder .* is missing"):
        Slide.open(next((data / "slides" / "mrxs_without_folder").iterdir()))


def test_folders_list_slides_only(tmp_path):
    for name in ("b.SVS", "a.png", "._a.png", "notes.txt", "series/1.dcm", "other/c.svs"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [path.name for path in find_slides(tmp_path)] == ["a.png", "b.SVS", "series"]


def test_loose_dicom_files_hide_no_slide(data, tmp_path):
    first, second = sorted((data / "slides").glob("*/*.dcm"))
    shutil.copyfile(first, tmp_path / "1.dcm")
    (tmp_path / "1 level.dcm").write_bytes(first.read_bytes()[:5000])
    (tmp_path / "cut.dcm").write_bytes(first.read_bytes()[:50])
    assert find_slides(tmp_path) == [tmp_path]
    (tmp_path / "a.svs").touch()
    assert [path.name for path in find_slides(tmp_path)] == ["1.dcm", "a.svs"]
    shutil.copyfile(second, tmp_path / "2.DCM")
    assert [path.name for path in find_slides(tmp_path)] == ["1.dcm", "2.DCM", "a.svs"]
    assert Slide.open(tmp_path / "2.DCM").mpp == 0.499
    assert fingerprint(tmp_path / "1.dcm") == fingerprint(first.parent)


@pytest.mark.parametrize("size", [10, 70_000, 2**23])
def test_the_fingerprint_sees_the_last_byte(tmp_path, size):
    (tmp_path / "a").write_bytes(bytes(size) + b"a")
    (tmp_path / "b").write_bytes(bytes(size) + b"b")
    assert fingerprint(tmp_path / "a") != fingerprint(tmp_path / "b")


def test_deep_zoom_tiles_end_where_the_slide_ends(practice, drawing):
    slide = Slide.open(practice)
    corner = imagecodecs.jpeg8_decode(tile_jpeg(slide, 12, 8, 6))
    assert corner.shape[:2] == (3072 - 6 * TILE_SIZE + 1, 4096 - 8 * TILE_SIZE + 1)
    middle = imagecodecs.jpeg8_decode(tile_jpeg(slide, 12, 3, 3)).astype(int)
    start = 3 * TILE_SIZE - 1
    assert (
        np.abs(middle - drawing.pixels[start : start + 512, start : start + 512])[..., 1].mean() < 4
    )
    assert imagecodecs.jpeg8_decode(tile_jpeg(slide, 0, 0, 0)).shape == (1, 1, 3)
    assert tile_jpeg(slide, 12, 9, 0) is None
    assert tile_jpeg(slide, 13, 0, 0) is None

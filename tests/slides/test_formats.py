"""What scanners write besides the tissue: bounds, labels, profiles and odd pyramids."""

import io
import json
import re
import shutil
import subprocess
import sys

import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image, ImageCms

from erlens import cli
from erlens.commands.root import run
from erlens.core import doctor
from erlens.core.analysis.pipeline import analyse_slide
from erlens.core.analysis.regions import UNCORRECTED
from erlens.core.reports.map_pictures import overview_png, panels
from erlens.core.reports.viewer_layers import tissue_png
from erlens.core.slides.deepzoom import region_jpeg, thumbnail_jpeg, tile_jpeg
from erlens.core.slides.formats import find_slides, open_pyramid
from erlens.core.slides.slide import Slide
from erlens.core.store.models import active_models
from erlens.core.store.slides import add_slide, is_replaced
from erlens.models.errors import UserError
from tests.slides import scanners


@pytest.mark.parametrize(
    ("vendor", "name", "canvas"),
    [
        ("leica", "a.scn", (18_000, 14_000)),
        ("mirax", "a.mrxs", (10_240, 7680)),
        ("philips", "a.tiff", (1024, 768)),
        ("ventana", "a.bif", (1024, 768)),
        ("zeiss", "a.czi", (1024, 768)),
    ],
)
def test_positions_count_from_the_scanned_area(drawing, tmp_path, vendor, name, canvas):
    pixels = drawing.pixels[1024:1792, 1024:2048]
    path = getattr(scanners, vendor)(tmp_path / name, pixels)
    assert openslide.OpenSlide.detect_format(path) == vendor
    assert openslide.OpenSlide(path).dimensions == canvas
    assert find_slides(tmp_path) == [path]
    slide = Slide.open(path)
    assert (slide.width, slide.height, slide.mpp) == (1024, 768, 0.5)
    assert np.array_equal(slide.read(0, 0, 1, 1024, 768), pixels)


def test_mirax_slides_with_no_preview_are_told_apart(drawing, tmp_path, workspace):
    paths = [
        scanners.mirax(tmp_path / f"{at}.mrxs", drawing.pixels[:256, at : at + 256])
        for at in (0, 256)
    ]
    first, second = (add_slide(workspace, path) for path in paths)
    assert first.id != second.id
    shutil.copytree(tmp_path / "256", tmp_path / "0", dirs_exist_ok=True)
    assert is_replaced(first)


def test_a_header_that_crashes_openslide_stops_no_other_slide(drawing, tmp_path):
    pixels, folder = drawing.pixels[1024:1792, 1024:2048], tmp_path / "in"
    folder.mkdir()
    incomplete = re.sub("<objectiveSettings>.*</objectiveSettings>", "", scanners.LEICA)
    scanners.leica(folder / "a.scn", pixels, incomplete)
    scanners.leica(folder / "b.scn", pixels)
    command = [sys.executable, cli.__file__, "analyse", folder, "--out", tmp_path / "out", "--json"]
    printed = json.loads(subprocess.run(command, capture_output=True).stdout)
    assert len(printed["slides"]) == len(printed["errors"]) == 1
    assert "a.scn cannot be read" in str(printed["errors"])


@pytest.mark.parametrize("name", ["lobular_biopsy_40x.svs", "CMU-1-Small-Region.svs"])
def test_the_levels_are_openslides_and_so_hold_no_label(data, name):
    levels = [level[:2] for level in open_pyramid(data / "slides" / name).levels]
    assert levels == list(openslide.OpenSlide(data / "slides" / name).level_dimensions)


def test_a_label_that_comes_first_or_as_a_file_is_never_shown(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(np.zeros((90, 200, 3), np.uint8), metadata={"Name": "label"})
        tiff.write(np.full((300, 300, 3), 200, np.uint8))
    for name in ("a_label.jpg", "a-Macro.png", "relabelled.png"):
        (tmp_path / name).touch()
    assert [path.name for path in find_slides(tmp_path)] == ["a.ome.tif", "relabelled.png"]
    assert (Slide.open(tmp_path / "a.ome.tif").overview == 200).all()


def test_a_profile_changes_what_is_shown_and_not_what_is_analysed(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    stored = np.full((64, 64, 3), (200, 100, 50), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", stored, iccprofile=swapped)
    slide = Slide.open(tmp_path / "a.tif")
    assert np.array_equal(slide.tile(0, 0, 64, 64), stored)
    for jpeg in (
        tile_jpeg(slide, 6, 0, 0),
        thumbnail_jpeg(slide),
        region_jpeg(slide, (0, 0, 64, 64), 256, 256),
    ):
        assert imagecodecs.jpeg8_decode(jpeg)[9, 9].tolist() == pytest.approx((50, 100, 200), abs=4)


def test_saved_pictures_carry_no_profile_and_reopen(data, workspace):
    slide = Slide.open(data / "slides" / "luna-1065626.svs")
    analysis = analyse_slide(slide, active_models(workspace, False))
    for saved in (
        overview_png(panels(slide, analysis, UNCORRECTED)),
        tissue_png(analysis),
        thumbnail_jpeg(slide),
    ):
        assert "icc_profile" not in Image.open(io.BytesIO(saved)).info


@pytest.mark.parametrize("name", ["a.kfb", "a.isyntax"])
def test_an_unread_format_says_how_to_convert_it(tmp_path, name):
    (tmp_path / name).write_bytes(bytes(999))
    with pytest.raises(UserError, match="Export it .* as SVS or pyramidal TIFF"):
        Slide.open(*find_slides(tmp_path))


def test_a_czi_that_openslide_cannot_decode_says_how_to_convert_it(tmp_path):
    path = scanners.zeiss(tmp_path / "a.czi", np.zeros((8, 8, 3), np.uint8), compression=2)
    with pytest.raises(UserError, match="Export it .* as SVS or pyramidal TIFF"):
        Slide.open(path)


def test_the_doctor_asks_for_the_openslide_that_reads_czi(monkeypatch):
    monkeypatch.setattr(openslide, "__library_version__", "4.0.0")
    with pytest.raises(UserError, match="older than 4.0.1"):
        doctor._openslide()


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("CMU-1-Small-Region.svs", "a.png"),
        ("OS-1-detail.ome.tif", "a.svs"),
        ("../bcss/TCGA-A2-A0D2.jpg", "a.tif"),
    ],
)
def test_a_file_with_the_wrong_ending_is_read_by_its_content(data, tmp_path, source, name):
    (tmp_path / name).write_bytes((data / "slides" / source).read_bytes())
    assert Slide.open(tmp_path / name).width == Slide.open(data / "slides" / source).width


@pytest.mark.parametrize("share", [0.001, 0.3, 0.9, 0.999])
def test_truncated_slides_give_a_result_or_one_line(data, tmp_path, share, capsys):
    files = [path for path in (data / "slides").rglob("*") if path.is_file()]
    for at, path in enumerate([data / "bcss" / "TCGA-A2-A0D2.jpg", *files]):
        if path.stat().st_size < 8e6:
            cut = tmp_path / "in" / (f"{at}/{path.name}" if path.suffix == ".dcm" else path.name)
            cut.parent.mkdir(parents=True, exist_ok=True)
            cut.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    run(["analyse", str(tmp_path / "in"), "--out", str(tmp_path / "out"), "--json"])
    printed = json.loads(capsys.readouterr().out)
    assert len(printed["slides"]) + len(printed["errors"]) == len(find_slides(tmp_path / "in")) > 8

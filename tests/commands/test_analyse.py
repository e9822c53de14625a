import json
import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

from erlens.core.reports.geojson import write_regions
from tests.analysis.test_scoring import box
from tests.slides.test_reading import damage_tile


@pytest.fixture
def analyse(erlens, tmp_path):
    def call(*arguments, fails=False):
        result = erlens("analyse", *arguments, "--out", tmp_path / "out", fails=fails)
        return result if fails else result["slides"][0]

    return call


def test_the_bcss_region_is_scored(analyse, data, tmp_path):
    printed = analyse(data / "bcss" / "TCGA-A2-A0D2.jpg", "--mpp", 0.5)
    folder = tmp_path / "out" / "TCGA-A2-A0D2"
    result = json.loads((folder / "result.json").read_text("utf-8"))
    assert result.items() <= printed.items()
    assert (result["status"], result["mpp"], result["mpp_supplied"], result["tiles"]) == (
        "scored",
        0.5,
        True,
        12,
    )
    assert result["tissue_mm2"] == pytest.approx(1792 * 1280 / 4e6, abs=0.002)
    assert 0 < result["scores"]["mes_epi"] < 1
    assert result["scores"]["er_activity"] is None
    assert result["models"]["mes_epi"]["evidence"] == "map-only"
    cells = pd.read_csv(folder / "heatmap.csv")
    assert list(cells) == ["x", "y", "size", "tumour", "mes_epi", "er_activity", "counted"]
    assert (len(cells), cells["x"].max(), cells["y"].max(), cells["size"].max()) == (
        140,
        1664,
        1152,
        128,
    )
    assert cells["er_activity"].isna().all()
    assert cells["counted"].sum() * 0.064**2 == pytest.approx(result["tumour_mm2"], rel=0.1)
    nuclei = pd.read_csv(folder / "nuclei.csv")
    assert list(nuclei) == ["x", "y", "kind"]
    assert set(nuclei["kind"]) == {"tumour", "lymphocyte", "stromal"}
    assert 1700 < nuclei["x"].max() < 1792 and 1200 < nuclei["y"].max() < 1280
    assert result["measurements"].keys() == result["agreement"].keys() != set()
    assert Image.open(folder / "overview.png").width > 1000


def test_the_practice_slide_shows_its_planted_truth(analyse, practice, drawing, tmp_path):
    result = analyse(practice)
    assert (result["status"], result["synthetic"]) == ("scored", True)
    assert result["models"]["er_activity"]["synthetic"]
    cells = pd.read_csv(tmp_path / "out" / "practice" / "heatmap.csv")
    at = (cells["y"] // 8 + 8, cells["x"] // 8 + 8)
    tumour = drawing.tumour[at]
    assert ((cells["tumour"] > 0.5) == tumour).mean() > 0.85
    assert np.corrcoef(cells["er_activity"][tumour], drawing.activity[at][tumour])[0, 1] > 0.6


@pytest.mark.parametrize(
    ("name", "options", "status", "words"),
    [
        ("luna-1065626.svs", [], "not_he", "immunohistochemistry"),
        ("test3-DAPI-2-(387).ndpi", [], "not_he", "fluorescence"),
        ("dicom_camelyon_jpeg", [], "too_coarse", "too coarse"),
        ("dicom_highdicom", [], "no_tissue", "no stained tissue"),
        ("CropBreastSlide_flat.tif", ["--mpp", 0.35], "too_little_tumour", "draw the tumour"),
    ],
)
def test_what_cannot_be_judged_gets_a_reason(analyse, data, name, options, status, words):
    result = analyse(data / "slides" / name, *options)
    assert (result["status"], result["scores"]) == (status, {"mes_epi": None, "er_activity": None})
    assert words in result["reason"]


def test_a_drawn_region_overrides_the_filter(analyse, data, tmp_path):
    (tmp_path / "drawn.geojson").write_text(write_regions([box("tumour", 0, 0, 2033, 1525)]))
    lobules = data / "slides" / "CropBreastSlide_flat.tif"
    result = analyse(lobules, "--mpp", 0.35, "--regions", tmp_path / "drawn.geojson")
    assert (result["status"], result["edited"]) == ("scored", True)
    assert "--mpp" in analyse(lobules, fails=True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "does not state a believable scale"),
        (["--mpp", 264], "not a scan's scale"),
        (["--mpp", 0], "not a scan's scale"),
        (["--mpp", "nan"], "not a scan's scale"),
        (["--mpp", "fine"], "--mpp"),
        (["--mpp", 0.5, "--model", "practice-er-activity"], "cannot judge a real one"),
        (["--mpp", 0.5, "--model", "nothing"], "starter-tumour"),
    ],
)
def test_mistakes_are_one_line(analyse, data, options, words):
    assert words in analyse(data / "bcss" / "TCGA-A2-A0D2.jpg", *options, fails=True)


def test_a_folder_goes_on_past_a_bad_slide(analyse, practice, tmp_path):
    slides = tmp_path / "slides"
    slides.mkdir()
    (slides / "a.svs").write_bytes(b"junk")
    shutil.copyfile(practice, slides / "b.tiff")
    Image.new("RGB", (900, 700), "white").save(slides / "b.png")
    assert "a.svs" in analyse(slides, "--mpp", 0.25, fails=True)
    results = {
        p.parent.name: json.loads(p.read_bytes()) for p in tmp_path.glob("out/*/result.json")
    }
    assert {name: (r["status"], r["mpp"]) for name, r in results.items()} == {
        "b.png": ("no_tissue", 0.25),
        "b.tiff": ("scored", 0.5),
    }


def test_a_damaged_tile_is_counted_and_skipped(analyse, practice, tmp_path):
    damage_tile(practice, tmp_path / "broken.tiff", 6 * 16 + 6)
    whole, broken = analyse(practice), analyse(tmp_path / "broken.tiff")
    assert (broken["damaged_tiles"], broken["tumour_tiles"]) == (1, whole["tumour_tiles"] - 1)


def test_damage_never_passes_for_glass(analyse, practice, drawing, tmp_path):
    damage_tile(practice, tmp_path / "coarse.tiff", 5, page=1)
    whole, coarse = analyse(practice), analyse(tmp_path / "coarse.tiff")
    assert coarse["tissue_mm2"] == pytest.approx(whole["tissue_mm2"], rel=0.01)

    flat = tmp_path / "flat.tiff"
    tifffile.imwrite(flat, drawing.pixels, tile=(1024, 1024), compression="jpeg")
    damage_tile(flat, tmp_path / "hole.tiff", 5)
    assert analyse(tmp_path / "hole.tiff", "--mpp", 0.5)["damaged_tiles"] == 4
    flat.write_bytes(flat.read_bytes()[:-200_000])
    assert "partly copied" in analyse(flat, "--mpp", 0.5, fails=True)

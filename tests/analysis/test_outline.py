"""The outline, the nuclei and their measurements, on made-up maps whose answers are known."""

import gzip
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely

from erlens.core.analysis.heterogeneity import heterogeneity
from erlens.core.analysis.maps import Maps
from erlens.core.analysis.measurements import QUANTITIES, agreement_title, measure_tumour
from erlens.core.analysis.nuclei import Nuclei, find_nuclei, on_slide
from erlens.core.analysis.outline import inside, tumour_outline
from erlens.core.analysis.regions import UNCORRECTED, Corrections, Region
from erlens.core.analysis.result import Analysis, Provenance, read_analysis, save_analysis
from erlens.core.analysis.scores import score
from erlens.core.cohorts.cohort import About, Cohort
from erlens.core.cohorts.measurement_columns import with_measurements
from erlens.core.reports.findings import doubt_text
from erlens.core.reports.geojson import qupath_detections
from erlens.core.reports.map_pictures import panels
from erlens.core.reports.slide_files import heatmap_table
from erlens.core.reports.viewer_layers import nucleus_bytes
from erlens.core.slides.grid import Grid
from erlens.core.slides.slide import Slide
from erlens.core.slides.tissue import Tissue
from erlens.models.evidence import Measurement
from tests.analysis.test_scoring import box
from tests.reports.qupath import parsed

# Eight tiles square, and 64 steps of 32 microns.
GRID = Grid(4096, 4096, 0.5)
STEP_MM2 = 0.032**2


@pytest.fixture
def made_up(real_models):
    def build(cells, tissue=None, nuclei=()):
        mask = np.ones((256, 256), bool) if tissue is None else tissue
        found = Tissue(mask, 16, np.zeros_like(mask))
        logits = {"tumour": np.where(cells, 3.0, -3.0), "mes_epi": np.where(cells, -1.0, 4.0)}
        cards = {task: model.card for task, model in real_models.items()}
        about = Provenance(grid=GRID, mask_downsample=16, models=cards, digests={}, seconds=0)
        points = [Nuclei(*np.transpose(nuclei)).points()] if len(nuclei) else []
        return Analysis(
            about, found, replace(Maps.unread(GRID, found), logits=logits, points=points)
        )

    return build


def square(start=8, end=56):
    cells = np.zeros((64, 64), bool)
    cells[start:end, start:end] = True
    return cells


def test_nests_in_twice_as_much_stroma_are_one_tumour(made_up):
    rows, columns = np.indices((64, 64))
    cells = square() & (rows % 7 < 4) & (columns % 7 < 4)
    assert cells.sum() / square().sum() == pytest.approx(1 / 3, abs=0.03)
    result = score(analysis := made_up(cells))
    assert len(tumour_outline(analysis).geoms) == 1
    assert result.tumour_mm2 == pytest.approx(46**2 * STEP_MM2, rel=0.08)
    assert (result.status, result.tumour_tiles >= 25) == ("scored", True)


def test_a_speck_is_no_tumour_and_distant_foci_stay_apart(made_up):
    cells = square(2, 12) | square(30, 50)
    cells[60:62, 4:7] = True
    areas = sorted(focus.area / 64**2 for focus in tumour_outline(made_up(cells)).geoms)
    # The line runs half a step outside the cells.
    assert areas == pytest.approx([11**2, 21**2], rel=0.02)


def test_enclosed_stroma_is_outlined_and_is_never_the_most_mesenchymal_field(made_up):
    cells = square() & ~square(23, 33)
    analysis = made_up(cells)
    assert score(analysis).tumour_mm2 == pytest.approx(49**2 * STEP_MM2, rel=0.01)
    assert score(analysis).tumour_tiles == 35
    most = heterogeneity(analysis, UNCORRECTED)["mes_epi"].galleries["Most mesenchymal"]
    assert (1536, 1536) not in [field[:2] for field in most]
    scar = score(made_up(square() & ~square(20, 44))).tumour_mm2
    assert scar == pytest.approx((49**2 - 23**2) * STEP_MM2, rel=0.03)


def test_a_patchy_map_over_epithelium_is_taken_for_lobules(made_up):
    rows, columns = np.indices((64, 64))
    cells = square() & ((rows + columns) % 3 > 0)
    glands, nests = (
        [(64 * x + 9, 64 * y + 9, 0) for y, x in np.argwhere(where)] for where in (square(), cells)
    )
    assert tumour_outline(made_up(cells, nuclei=glands)).is_empty
    assert "unsure of 2.3 mm²" in doubt_text(score(made_up(cells, nuclei=glands)))
    sure = score(made_up(cells, nuclei=nests))
    assert (sure.tumour_mm2 > 2, doubt_text(sure)) == (True, None)


def test_the_outline_stops_at_the_tissues_edge(made_up):
    tissue = np.ones((256, 256), bool)
    tissue[:, 101:] = False
    for cells, regions in ((square(), []), (square(0, 0), [box("tumour", 512, 512, 3584, 3584)])):
        outline = tumour_outline(made_up(cells, tissue), Corrections(regions=regions))
        assert outline.bounds == pytest.approx((512, 512, 101 * 16, 3584), abs=33)
        assert outline.bounds[2] == pytest.approx(101 * 16, abs=8)


def test_draw_and_exclude_change_the_area_by_just_their_own(made_up):
    analysis = made_up(square())
    before = score(analysis)
    speck = score(analysis, Corrections(regions=[box("exclude", 1003, 1003, 1063, 1063)]))
    assert before.tumour_mm2 - speck.tumour_mm2 == pytest.approx(0.03**2, abs=1e-4)
    assert speck.tumour_tiles == before.tumour_tiles
    triangle = Region(kind="tumour", points=[(50, 50), (450, 50), (50, 350)])
    added = score(analysis, Corrections(regions=[triangle])).tumour_mm2 - before.tumour_mm2
    assert added == pytest.approx(0.2 * 0.15 / 2, abs=1e-4)


def test_tumour_that_fills_no_tile_says_so(made_up):
    cells = np.zeros((64, 64), bool)
    cells[30:34] = True
    result = score(made_up(cells))
    assert (result.tumour_mm2 > 0.2, result.status) == (True, "too_little_tumour")
    assert "fills half of no tile" in result.reason


def test_points_are_inside_exactly_where_shapely_says(made_up):
    rng = np.random.default_rng(0)
    slivers = [box("exclude", 300, 1000, 3900, 1010), box("tumour", 20, 20, 30, 4000)]
    analysis = made_up(rng.random((64, 64)) < 0.06)
    outline = tumour_outline(analysis, Corrections(regions=slivers))
    x, y = rng.integers(4096, size=(2, 100_000))
    expected = shapely.contains_xy(outline, x, y)
    assert 0.05 < expected.mean() < 0.95
    assert np.array_equal(inside(outline, GRID, x, y), expected)


def test_the_heatmap_marks_what_the_outline_holds(made_up):
    table = heatmap_table(
        made_up(square()), Corrections(regions=[box("exclude", 0, 0, 4096, 2048)])
    )
    counted = table[table["counted"] == 1]
    assert (len(counted), counted["y"].min(), counted["x"].min()) == (24 * 12, 2048, 512)


NUCLEI = [(1000 + 10 * at, 900, kind) for at, kind in enumerate([0] * 60 + [1] * 10 + [2] * 30)]


def test_measurements_count_only_inside_the_outline(made_up):
    analysis = made_up(square(), nuclei=[*NUCLEI, *[(100, 100 + at, 1) for at in range(50)]])
    found = measure_tumour(tumour_outline(analysis), analysis.maps.nuclei, GRID, 2.048**2)
    area = 1.568**2
    expected = (area, 1.568 * 2**0.5, area / 2.048**2, 0.6, 0.3, 10 / area)
    assert found == pytest.approx(dict(zip(QUANTITIES, expected, strict=True)), rel=0.02)


def earning(analysis, **agreement):
    listed = [
        Measurement(what=agreement_title(name), metric="r", value=r, n=30, unit="fields")
        for name, r in agreement.items()
    ]
    cards = analysis.about.models
    cards["tumour"] = cards["tumour"].model_copy(update={"performance": listed})
    return analysis


def test_a_measurement_is_given_only_if_it_agrees_with_annotators(made_up):
    result = score(earning(made_up(square(), nuclei=NUCLEI), cellularity=0.8, stromal_share=0.79))
    assert (result.measurements, result.agreement) == ({"cellularity": 0.6}, {"cellularity": 0.8})


def test_a_patients_slides_are_pooled_into_columns(made_up):
    every = dict.fromkeys(QUANTITIES, 0.9)
    large, small = (
        score(earning(made_up(cells, nuclei=nuclei), **every))
        for cells, nuclei in ((square(), NUCLEI), (square(8, 32), NUCLEI[:60]))
    )
    patients = pd.DataFrame({"patient": ["a", "b"], "slide_length_mm": ["theirs", "too"]})
    cohort = with_measurements(
        Cohort(About(name="", source=""), patients), [("a", large), ("a", small)]
    )
    a, b = (row for _, row in cohort.patients.iterrows())
    assert a["slide_tumour_mm2"] == pytest.approx(large.tumour_mm2 + small.tumour_mm2)
    assert a["slide_cellularity"] == pytest.approx(0.8 * 0.6 + 0.2 * 1, abs=0.005)
    assert (a["slide_length_mm"], np.isnan(b["slide_cellularity"])) == ("theirs", True)
    assert "r 0.90" in cohort.title("slide_cellularity")


def test_a_flat_peak_is_one_nucleus_at_its_place_on_the_slide():
    logits = np.full((7, 128, 128), -5, np.float32)
    logits[:4, 10, 20], logits[5, 10, 20] = 20, 3
    logits[1, 100, 100] = logits[6, 100, 100] = 60
    found = on_slide(
        Grid(1700, 2000, 0.25), np.array([[1, 0], [0, 1]]), np.stack([find_nuclei(logits)] * 2)
    )
    # The last would lie in the second tile's mirrored overhang.
    assert found.tolist() == [(166, 1024 + 86, 1), (806, 1024 + 802, 2), (1024 + 166, 86, 1)]


def test_nuclei_are_stored_served_and_exported_alike(made_up, tmp_path):
    rng = np.random.default_rng(0)
    points = np.c_[rng.integers(4096, size=(500, 2)), rng.integers(3, size=500)]
    save_analysis(made_up(square(), nuclei=points), tmp_path / "a.npz")
    maps = read_analysis(tmp_path / "a.npz").maps
    blocks = b"".join(nucleus_bytes(maps, *at) for at in np.ndindex(3, 3))
    assert sorted(np.frombuffer(blocks, "<i4").reshape(-1, 3).tolist()) == sorted(points.tolist())
    kinds = {"Tumor": 0, "Immune cells": 1, "Stroma": 2}
    exported = parsed(gzip.decompress(qupath_detections(maps.nuclei)))
    assert sorted([f.outline.x, f.outline.y, kinds[f.name]] for f in exported) == sorted(
        points.tolist()
    )


def test_pictures_paint_nothing_outside_the_tumour(biopsy, biopsy_analysis):
    he, _, *maps = panels(Slide.open(biopsy), biopsy_analysis, UNCORRECTED)
    tumour, stroma = ((round(x * 760 / 44032), round(7000 * 760 / 44032)) for x in (20400, 31500))
    for panel in maps:
        assert panel.picture.getpixel(stroma) == he.picture.getpixel(stroma)
        assert panel.picture.getpixel(tumour) != he.picture.getpixel(tumour)

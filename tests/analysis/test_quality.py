"""What is left out of a score, and what a pathologist can change."""

import cv2
import numpy as np
import pytest
from PIL import Image

from erlens.core.analysis import embeddings
from erlens.core.analysis.heterogeneity import heterogeneity
from erlens.core.analysis.pipeline import analyse_slide
from erlens.core.analysis.regions import UNCORRECTED, Corrections
from erlens.core.analysis.scores import score
from erlens.core.analysis.tumour import tumour_tiles
from erlens.core.reports.viewer_layers import quality_picture
from erlens.core.slides.slide import Slide
from erlens.core.store import checkpoint
from erlens.core.store.analyses import analysis_so_far, result_key, stored_or_analysed
from erlens.core.store.corrections import set_thresholds
from erlens.core.store.models import active_models
from erlens.core.store.slides import add_slide, load_record
from tests.analysis.test_scoring import box
from tests.cases.support import analysed


@pytest.fixture
def spoilt(data, tmp_path, real_models, compiled_models):
    """The analysis of a real tumour, after `change` to its pixels."""

    def analyse(change):
        pixels = np.array(Image.open(data / "bcss" / "TCGA-A2-A0D2.jpg"))
        change(pixels)
        Image.fromarray(pixels).save(tmp_path / "a.bmp")
        return analyse_slide(
            Slide.open(tmp_path / "a.bmp", 0.5), real_models, cache=compiled_models
        )

    return analyse


def counted(analysis):
    return tumour_tiles(analysis.maps, analysis.about.models["tumour"])


def test_blur_is_marked_and_left_out(spoilt):
    def blur(pixels):
        pixels[:, :1024] = cv2.GaussianBlur(pixels, (0, 0), 4)[:, :1024]

    sharp, soft = spoilt(lambda pixels: None), spoilt(blur)
    assert not sharp.maps.blurred.any()
    assert soft.maps.blurred[:10, :7].all()
    assert not soft.maps.blurred[:, 9:].any()
    assert counted(sharp)[:, :2].any()
    assert not counted(soft)[:, :2].any()
    assert np.isnan(soft.maps.cell_values("mes_epi")[:10, :7]).all()
    assert np.asarray(quality_picture(soft))[40, [30, 90]].tolist() == [2, 1]
    drawn = score(soft, Corrections(regions=[box("tumour", 0, 0, 1000, 1280)]))
    assert drawn.tumour_mm2 == pytest.approx(score(soft).tumour_mm2, abs=0.001)


def test_a_scan_that_is_all_out_of_focus_says_so(spoilt):
    result = score(spoilt(lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 4, pixels)))
    assert (result.scores["mes_epi"], "out of focus" in result.reason) == (None, True)


def test_tiles_that_ink_reaches_are_left_out(spoilt):
    before = counted(spoilt(lambda pixels: None))
    row, column = np.argwhere(before[:2, :3])[0]
    at = (512 * int(column) + 256, 512 * int(row) + 256)
    inked = spoilt(lambda pixels: cv2.circle(pixels, at, 90, (30, 130, 100), -1))
    assert score(inked).ink_mm2 > 0.006
    assert np.argwhere(before != counted(inked)).tolist() == [[row, column]]


def test_real_he_is_not_taken_for_blur_or_another_stain(
    data, biopsy_analysis, real_models, workspace
):
    frozen = Slide.open(data / "slides" / "TCGA-CR-7395-01A-01-TS1.svs", 0.5)
    for analysis in (biopsy_analysis, analyse_slide(frozen, real_models, cache=workspace.cache)):
        assert analysis.about.refusal is None
        assert score(analysis).blurred_mm2 < 0.02 * score(analysis).tissue_mm2


def test_the_tumour_threshold_moves_the_area(biopsy_analysis):
    low, usual, high = (
        score(biopsy_analysis, Corrections(tumour_threshold=t)) for t in (0.2, None, 0.9)
    )
    assert low.tumour_mm2 > usual.tumour_mm2 > high.tumour_mm2
    assert (low.edited, usual.edited) == (True, False)


def test_a_new_tissue_threshold_computes_only_new_tiles(workspace, practice, monkeypatch):
    first = analysed(workspace, practice)
    read, tile = [], Slide.tile
    monkeypatch.setattr(Slide, "tile", lambda *box: read.append(box) or tile(*box))
    set_thresholds(workspace, first.id, tissue_threshold=4.0)
    assert load_record(workspace, first.id).scores == []
    (usual,), (strict,) = first.results.values(), analysed(workspace, practice).results.values()
    assert (strict.tissue_mm2 < usual.tissue_mm2, strict.edited, read) == (True, True, [])


def test_maps_fill_in_and_an_interrupted_analysis_resumes(workspace, practice, monkeypatch):
    record, models = add_slide(workspace, practice), active_models(workspace, True)
    monkeypatch.setattr(checkpoint, "_LEAST_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "_MOST_SHARE_OF_TIME", 1e9)

    def stop_halfway(fraction, message):
        if fraction > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        stored_or_analysed(workspace, record, models, stop_halfway)
    half = analysis_so_far(workspace, record, result_key(record, models)).maps
    assert np.isnan(half.cell_values("tumour")[half.pending.repeat(4, 0).repeat(4, 1)]).all()
    asked, stream = [], embeddings.stream_features
    monkeypatch.setattr(
        embeddings, "stream_features", lambda *a: asked.append(len(a[1])) or stream(*a)
    )
    resumed = stored_or_analysed(workspace, record, models)
    assert 0 < sum(asked) == half.pending.sum() < resumed.maps.tiles.sum() / 2 + 1
    assert score(resumed) == score(analyse_slide(Slide.open(practice), models))


def test_galleries_and_shares_come_from_the_scored_tumour(workspace, practice, drawing):
    models = active_models(workspace, True)
    analysis = analyse_slide(Slide.open(practice), models, cache=workspace.cache)
    spread = heterogeneity(analysis, UNCORRECTED)["er_activity"]
    most, least = (
        np.mean([drawing.activity[f.y // 8 + 32, f.x // 8 + 32] for f in spread.galleries[end]])
        for end in ("Most active", "Least active")
    )
    assert most > least + 0.1
    assert spread.histogram.sum() == pytest.approx(sum(spread.shares.values())) == pytest.approx(1)
    assert max(spread.shares, key=spread.shares.get) == "High"
    top = spread.galleries["Most active"][0]
    without = Corrections(regions=[box("exclude", top.x, top.y, top.x + 200, top.y + 200)])
    assert top not in heterogeneity(analysis, without)["er_activity"].galleries["Most active"]


def test_a_map_only_model_has_no_shares(biopsy_analysis):
    assert heterogeneity(biopsy_analysis, UNCORRECTED)["mes_epi"].shares == {}

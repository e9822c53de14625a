from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from erlens.core.analysis.engine import stream_features
from erlens.core.analysis.maps import Maps, sigmoid
from erlens.core.analysis.pooling import patient_score
from erlens.core.analysis.regions import Corrections, Region
from erlens.core.analysis.result import Analysis, Provenance, read_analysis, save_analysis
from erlens.core.analysis.scores import score
from erlens.core.reports.viewer_layers import cell_bytes
from erlens.core.slides.grid import Grid, block_repeat
from erlens.core.slides.slide import Slide
from erlens.core.slides.tissue import Tissue
from erlens.models.card import Pooling
from erlens.models.errors import UserError


def box(kind, x0, y0, x1, y1):
    return Region(kind=kind, points=[(x0, y0), (x1, y0), (x1, y1), (x0, y1)])


BIOPSY_TUMOUR = box("tumour", 19200, 6000, 22400, 8200)
MES_LOGITS = np.array([[-2.0, -1, 0, 1, 2, 3]])


@pytest.fixture
def strip(real_models):
    """Six tiles in a row, of which the first `tumour` are tumour."""

    def build(tumour):
        grid = Grid(6 * 512, 512, 0.5)
        tumour_logits = np.where(np.arange(48) < 8 * tumour, 3.0, -3.0) * np.ones((8, 1))
        logits = {"tumour": tumour_logits, "mes_epi": block_repeat(MES_LOGITS, 8)}
        cards = {task: model.card for task, model in real_models.items()}
        about = Provenance(grid=grid, mask_downsample=16, models=cards, digests={}, seconds=0)
        tissue = Tissue(np.ones((32, 192), bool), 16, np.zeros((32, 192), bool))
        return Analysis(about, tissue, replace(Maps.unread(grid, tissue), logits=logits))

    return build


@pytest.mark.parametrize(("tumour", "counted"), [(4, 4), (4.5, 4), (4.75, 5)])
def test_the_score_is_the_mean_over_tiles_over_half_in_the_outline(strip, tumour, counted):
    result = score(strip(tumour))
    assert result.tumour_mm2 == pytest.approx((tumour * 0.256 + 0.016) * 0.256, abs=1e-4)
    assert result.scores == {
        "mes_epi": pytest.approx(sigmoid(MES_LOGITS[0, :counted]).mean()),
        "er_activity": None,
    }


def test_too_little_tumour_gives_a_reason_and_no_score(strip):
    result = score(strip(2.875))
    assert (result.status, result.scores["mes_epi"]) == ("too_little_tumour", None)
    assert "0.19 mm²" in result.reason


def test_drawn_regions_add_and_remove_tiles(strip):
    regions = [box("tumour", 0, 0, 2900, 512), box("exclude", 600, 100, 900, 400)]
    result = score(strip(0), Corrections(regions=regions))
    assert result.edited
    assert result.scores["mes_epi"] == pytest.approx(sigmoid(np.delete(MES_LOGITS, 1)).mean())


@pytest.mark.parametrize("fault", ["excluded", "damaged", "ink", "blur"])
def test_what_is_left_out_does_not_reach_the_score(strip, fault):
    analysis = strip(6)
    analysis.maps.logits["mes_epi"] = block_repeat(np.array([[0, 0, 99.0, 0, 0, 0]]), 8)
    analysis.maps.damaged[0, 2] = fault == "damaged"
    analysis.maps.ink_share[:, 8:12] = fault == "ink"
    analysis.maps.detail[:] = 9
    analysis.maps.detail[:, 8:12, 0] = 9 * (fault != "blur")
    regions = [box("exclude", 1024, 0, 1536, 512)] * (fault == "excluded")
    assert score(analysis, Corrections(regions=regions)).scores["mes_epi"] == pytest.approx(0.5)


def test_a_stored_analysis_scores_alike(biopsy_analysis, tmp_path):
    save_analysis(biopsy_analysis, tmp_path / "a.npz")
    assert score(read_analysis(tmp_path / "a.npz")) == score(biopsy_analysis)


def test_a_window_is_centred_on_its_cell(strip):
    values = strip(0).maps.cell_values("mes_epi")
    # Cell 4 spans pixels 512-640, so its window is 320-832: 3/8 in tile 0 and 5/8 in tile 1.
    assert values[1, 4] == pytest.approx(sigmoid(np.array(-2 * 3 / 8 - 5 / 8)))


def test_drawing_on_glass_makes_no_tumour(biopsy_analysis):
    assert (
        score(
            biopsy_analysis, Corrections(regions=[box("tumour", 8000, 11000, 24000, 16000)])
        ).tumour_mm2
        == score(biopsy_analysis).tumour_mm2
    )


def test_attention_weighs_the_score_and_never_shows_on_the_map(strip):
    plain = strip(6)
    attention = {"mes_epi": np.array([[0, 0, 0, 0, 0, 9.0]])}
    attending = replace(strip(6), maps=replace(plain.maps, attention=attention))
    cards = attending.about.models
    cards["mes_epi"] = cards["mes_epi"].model_copy(update={"pooling": Pooling(weights="attention")})
    assert score(attending).scores["mes_epi"] == pytest.approx(sigmoid(np.array(3.0)), abs=0.001)
    assert cell_bytes(attending, Corrections()) == cell_bytes(plain, Corrections())


def test_a_network_that_overflows_gives_no_score(practice):
    overflowing = SimpleNamespace(
        batch_size=1, device="a GPU", outputs=lambda tiles: [np.full((len(tiles), 8, 8, 4), np.nan)]
    )
    with pytest.raises(UserError, match="overflowed on a GPU"):
        next(stream_features(Slide.open(practice), [(0, 0)], 512, 512, overflowing))


def test_a_patient_with_one_slide_has_exactly_its_score():
    slides = np.random.default_rng(0).random((200, 2)).tolist()
    assert [patient_score([slide]) for slide in slides] == [value for value, _ in slides]
    assert patient_score([(0.2, 3), (0.6, 1)]) == pytest.approx(0.3)

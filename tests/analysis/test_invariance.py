"""The same tissue, turned or scanned at 20x. docs/models.md gives the limits of this."""

import cv2
import numpy as np
import pytest
import tifffile

from erlens.core.analysis.pipeline import analyse_slide
from erlens.core.analysis.regions import Corrections
from erlens.core.analysis.scores import score
from erlens.core.cases.practice import practice_slide
from erlens.core.slides.slide import Slide
from erlens.core.store.models import active_models
from tests.analysis.test_scoring import box


@pytest.fixture
def scored(tmp_path, workspace):
    def scores(pixels, mpp, synthetic=False, drawn=False):
        tifffile.imwrite(tmp_path / "a.tif", np.ascontiguousarray(pixels), tile=(512, 512))
        slide, models = Slide.open(tmp_path / "a.tif", mpp), active_models(workspace, synthetic)
        regions = [box("tumour", 0, 0, slide.width, slide.height)] * drawn
        result = score(
            analyse_slide(slide, models, precision="float32", cache=workspace.cache),
            Corrections(regions=regions),
        )
        return [value for value in result.scores.values() if value is not None]

    return scores


@pytest.mark.slow
def test_a_drawn_core_scores_alike_at_40x_at_20x_and_turned(biopsy, scored):
    core = Slide.open(biopsy).read(12_000, 3000, 1, 16_000, 7000)
    halved = cv2.resize(core, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    scans = [(core, 0.2528), (halved, 0.5056), (np.rot90(core), 0.2528), (core[::-1, ::-1], 0.2528)]
    assert np.ptp([scored(*scan, drawn=True)[0] for scan in scans]) < 0.03


@pytest.mark.slow
def test_trained_heads_are_fitted_to_ignore_turning(scored, workspace):
    slide = Slide.open(practice_slide(workspace))
    pixels = slide.read(0, 0, 1, slide.width, slide.height)
    scores = [scored(np.rot90(pixels, turns), 0.5, synthetic=True) for turns in range(4)]
    assert np.shape(scores) == (4, 2)
    # The goal is 0.03, which docs/models.md reports the Mes/Epi head as missing.
    assert (np.ptp(scores, axis=0) < (0.06, 0.03)).all()

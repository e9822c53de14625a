"""The starter's outline and Mes/Epi mean on real tumour, stained or scanned otherwise."""

import numpy as np
import pytest
import tifffile

from erlens.core.analysis.pipeline import analyse_slide
from erlens.core.analysis.scores import score
from erlens.core.slides.slide import Slide
from erlens.core.training.starter.steadiness import CHANGES


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tissue", "missed"),
    [("biopsy", {"JPEG quality 40", "10% smaller"}), ("region", {"10% smaller", "Mes/Epi"})],
)
def test_area_and_mean_hold(tissue, missed, data, biopsy, real_models, workspace, tmp_path):
    """`missed` are the goals that docs/models.md reports as missed."""
    if tissue == "biopsy":
        pixels, mpp = Slide.open(biopsy).read(12_000, 3000, 2, 8000, 3500), 0.5056
    else:
        pixels, mpp = Slide.open(data / "bcss" / "TCGA-A2-A0D2.jpg").read(0, 0, 1, 1792, 1280), 0.5
    found = {}
    for name, change in ({"as it is": np.asarray} | CHANGES).items():
        tifffile.imwrite(path := tmp_path / f"{name}.tif", seen := change(pixels), tile=(512, 512))
        slide = Slide.open(path, mpp)
        result = score(
            analyse_slide(slide, real_models, precision="float32", cache=workspace.cache)
        )
        # A resized picture keeps its scale, which is then wrong. The area is of the same tissue.
        found[name] = (result.tumour_mm2 * pixels.size / seen.size, result.scores["mes_epi"])
    areas, means = np.transpose(list(found.values()))
    moved = dict(zip(found, np.abs(areas / areas[0] - 1), strict=True))
    failed = {name for name, share in moved.items() if share >= 0.1}
    assert failed | ({"Mes/Epi"} if np.ptp(means) >= 0.05 else set()) == missed
    assert (max(moved.values()) < 0.25, np.ptp(means) < 0.07) == (True, True)

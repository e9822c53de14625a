import re
from pathlib import Path

import numpy as np
import pandas as pd

from erlens.core.training.bags import Bag
from erlens.core.training.explained import explained_by_measurements


def figures(score, value, cellularity, share):
    bags = [
        Bag("", str(at), Path(), 1, share[at], 1, False, {"cellularity": cellularity[at]})
        for at in range(len(score))
    ]
    patients = pd.DataFrame({"score": score, "value": value}, [bag.patient for bag in bags])
    sentences = " ".join(explained_by_measurements(bags, patients))
    return [float(number) for number in re.findall(r"-?[\d.]*\d", sentences)]


def test_a_score_that_is_mostly_cellularity_is_shown_up():
    cellularity, share, own, noise = np.random.default_rng(0).normal(size=(4, 400))
    percent, count, r, left = figures(
        3 * cellularity + own, cellularity + noise, cellularity, share
    )
    assert (86 < percent < 94, count, r > 0.55, abs(left) < 0.12) == (True, 400, True, True)
    percent, _, r, left = figures(own, own + noise, cellularity, share)
    assert (percent < 3, abs(r - left) < 0.02) == (True, True)


def test_nothing_is_said_of_feature_files_or_a_handful_of_patients():
    score, value, cellularity = np.random.default_rng(0).normal(size=(3, 40))
    assert figures(score, value, *np.full((2, 40), np.nan)) == []
    assert figures(score[:8], value[:8], cellularity, cellularity) == []

import tracemalloc

import h5py
import numpy as np
import pandas as pd
import pytest

from erlens.core.analysis.pooling import features_score
from erlens.core.cohorts.library import open_cohort
from erlens.core.store.models import activate
from erlens.core.training import heads
from erlens.core.training.heads import Learners, fit_patient_heads, pooling_of
from erlens.core.training.metrics import correlation
from erlens.models.errors import UserError


@pytest.fixture
def cohort(tmp_path):
    """Feature 0 carries `signal`; feature 1 marks the site, on which `by_site` depends."""

    def write(name, first=0):
        rng, folder = np.random.default_rng(first), tmp_path / name
        folder.mkdir()
        table = pd.DataFrame(
            {
                "patient": [f"p{i}" for i in range(first, first + 120)],
                "site": np.arange(120) % 8,
                "signal": rng.normal(size=120),
            }
        )
        table = table.assign(
            shuffled=rng.permutation(table["signal"]),
            by_site=table["site"] + rng.normal(0, 0.3, 120),
        )
        for row in table.itertuples():
            with h5py.File(folder / f"{row.patient}_1.h5", "w") as file:
                file["feats" if row.site else "features"] = rng.normal(size=(12, 6)) + [
                    row.signal,
                    row.site,
                    0,
                    0,
                    0,
                    0,
                ]
        table.to_csv(tmp_path / f"{name}.csv", index=False)
        return "--inputs", folder, "--labels", tmp_path / f"{name}.csv"

    return write


def test_only_a_real_signal_passes(erlens, cohort, workspace, tmp_path):
    files = cohort("a")
    (tmp_path / "a" / "p0_2.h5").write_text("junk")
    targets = ("--target", "signal", "--target", "shuffled", "--target", "by_site")
    result = erlens("train", "--name", "m", *files, *targets, "--set", "head=linear")
    signal, shuffled, by_site = result["outcomes"]
    assert [o["evidence"] for o in result["outcomes"]] == ["patient", "failed", "failed"]
    assert (signal["auc"] > 0.9, shuffled["auc"] < 0.65, by_site["auc"] > 0.9) == (True, True, True)
    assert list(result["skipped"]) == ["p0_2.h5"]
    assert "trained on 120" in erlens(
        "validate", "m-signal", *files, "--target", "signal", fails=True
    )
    fresh = erlens("validate", "m-signal", *cohort("b", 500), "--target", "signal")
    assert (fresh["n_patients"], fresh["pearson_r"] > 0.85) == (120, True)
    assert "already" in erlens("train", "--name", "m", *files, "--target", "signal", fails=True)
    with pytest.raises(UserError, match="cannot read a slide"):
        activate(workspace, "m-signal")


def test_attention_is_chosen_where_few_tiles_matter():
    rng = np.random.default_rng(0)
    value, bags = rng.normal(size=300), rng.normal(size=(300, 30, 4)).astype(np.float32)
    bags[:, :2, 0], bags[:, :2, 1] = value[:, None], 5
    learners = Learners(bags.__getitem__, value, 1.0 * (value > 0), np.arange(300))
    ((head, _, kind),) = fit_patient_heads(learners, [np.arange(200)], "auto", 0)
    assert kind == "attention"
    scores = [features_score(pooling_of(head), head, bag) for bag in bags[200:]]
    assert correlation(np.array(scores), value[200:]) > 0.7


def test_a_head_knows_nothing_of_patients_outside_its_subset():
    rng = np.random.default_rng(0)
    value, bags = rng.normal(size=60), rng.normal(size=(60, 9, 4)).astype(np.float32)
    bags[..., 0] += value[:, None]

    def first_fit():
        learners = Learners(bags.__getitem__, value, 1.0 * (value > 0), np.arange(60))
        subsets = [np.arange(20, 60), np.arange(60)]
        head, calibration, kind = fit_patient_heads(learners, subsets, "auto", 0)[0]
        return head.weight.tolist(), calibration, kind

    before = first_fit()
    value[:20], bags[:20] = 9, 9
    assert first_fit() == before


def test_training_holds_a_few_files_and_not_the_cohort(erlens, tmp_path, monkeypatch):
    monkeypatch.setattr(heads, "_SAMPLE_BYTES", 2**18)
    rng, folder = np.random.default_rng(0), tmp_path / "files"
    folder.mkdir()
    value = rng.normal(size=60)
    for number, level in enumerate(value):
        with h5py.File(folder / f"P{number}.h5", "w") as file:
            file["features"] = rng.normal(level, 1, (1000, 256)).astype(np.float32)
    rows = "".join(f"P{number},{level}\n" for number, level in enumerate(value))
    (tmp_path / "labels.csv").write_text(f"patient,signal\n{rows}")
    given = ("--inputs", folder, "--labels", tmp_path / "labels.csv", "--target", "signal")
    given += ("--set", "head=linear", "--set", "folds=2")
    # The first run also loads the libraries.
    erlens("train", "--name", "first", *given)
    tracemalloc.start()
    erlens("train", "--name", "second", *given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(path.stat().st_size for path in folder.iterdir()) / 4


def test_held_out_scores_never_overwrite_a_cohorts_column(erlens, cohort, workspace):
    _, folder, _, labels = cohort("a")
    erlens("cohort", "import", "c", labels)
    before = open_cohort(workspace, "c").patients
    erlens(
        "train",
        "--name",
        "shuffled",
        "--inputs",
        folder,
        "--cohort",
        "c",
        "--target",
        "signal",
        "--set",
        "head=linear",
    )
    after = open_cohort(workspace, "c").patients
    pd.testing.assert_frame_equal(after[before.columns], before)
    assert after["shuffled (held out)"].corr(after["signal"]) > 0.85

"""The Mes/Epi call against endocrine response, and the other figures of a held-out test."""

import base64
import io

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix, roc_auc_score

import erlens as api
from erlens.core.cohorts.response import resistance
from erlens.core.reports.confusion import confusion_of
from erlens.core.reports.training_figures import KINDS
from tests.training.support import feature_files


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("Response", ["Resistant", "sensitive"]),
        ("Response", ["non-responder", "Responder"]),
        ("Endocrine response", ["no", "yes"]),
        ("Responder", [0, 1]),
        ("Non-responder", ["Y", "N"]),
        ("Resistance", [1.0, 0.0]),
        ("Resistance", ["endocrine resistant", "not resistant"]),
        ("Response", ["insensitive", "good response"]),
    ],
)
def test_resistance_is_read_the_right_way_round(heading, values):
    read = resistance(pd.Series([*values, None], name=heading))
    assert read.fillna(-1).tolist() == [1, 0, -1]


@pytest.mark.parametrize(
    ("heading", "values"), [("Response", [1, 2]), ("Response or resistance", ["yes", "no"])]
)
def test_codes_that_could_mean_either_are_not_read(heading, values):
    assert resistance(pd.Series(values, name=heading)) is None


def test_shares_have_wilsons_interval_which_more_slides_of_a_patient_do_not_narrow():
    truth, called = np.repeat([[1, 1, 0, 0], [0.9, 0.1, 0.6, 0.2]], [22, 3, 6, 13], axis=1)
    rows = pd.DataFrame({"patient": range(44), "label": truth, "probability": called})
    counted = confusion_of(rows)
    for name, counts in {
        "accuracy": (35, 44),
        "sensitivity": (22, 25),
        "specificity": (13, 19),
    }.items():
        test = binomtest(*counts)
        assert counted.shares[name] == pytest.approx(
            [test.statistic, *test.proportion_ci(method="wilson")]
        )
    assert counted.indeterminate == 6
    assert confusion_of(pd.concat([rows] * 3)).shares == counted.shares


def with_response(folder, first):
    """Synthetic patients, mostly resistant where the EMT score is high. One has two slides."""
    path = feature_files(folder, first=first)
    labels = pd.read_csv(path)
    noisy = labels["emt"] + np.random.default_rng(first).normal(0, 0.5, len(labels))
    labels.assign(response=np.where(noisy > 0, "resistant", "sensitive")).to_csv(path, index=False)
    with h5py.File(folder / f"synthetic{first}_2.h5", "w") as file:
        file["features"] = np.full((6, 8), labels["emt"][0])
    for name in folder.iterdir():
        with h5py.File(name, "a") as file:
            file["coords"] = 512 * np.argwhere(np.ones((3, 2)))
    return {"inputs": folder, "labels": path}


def test_a_run_and_a_validation_set_the_call_against_response(tmp_path, erlens):
    settings = {"head": "linear", "folds": 2}
    run = api.train("m", target="emt", settings=settings, **with_response(tmp_path / "a", 0))
    rows = run.table
    by_patient, by_slide = run.response["patient"], run.response["slide"]
    counts = confusion_matrix(rows["resistant"], rows["probability"] > 0.5).ravel().tolist()
    names = ("true_negative", "false_positive", "false_negative", "true_positive")
    assert [getattr(by_patient, name) for name in names] == counts
    assert sum(getattr(by_slide, name) for name in names) == 41
    assert by_patient.accuracy > 0.7
    assert "by slide: Accuracy" in repr(run)
    assert run.figure("response").layout.annotations[0].text.startswith(f"{counts[3]} (")
    tiles = run._tested.rows("tile").dropna(subset="label")
    area = roc_auc_score(tiles["label"], tiles["score"])
    assert f"By tile</span>: AUC {area:.2f}" in run.figure().layout.annotations[0].text
    assert list(run.figure("scatter").data[0].y) == rows["score"].tolist()
    written = erlens("run", "figures", "m", "--out", tmp_path / "out", "--format", "svg")["files"]
    assert len(written) == len(KINDS) - 1, "there is no follow-up"
    api.save_figure(run.figure("tile-confusion"), tmp_path / "a.svg", width="single")
    assert (tmp_path / "a.svg").read_bytes() == (tmp_path / "out/m-tile-confusion.svg").read_bytes()

    examples = run._tested.slides.query("map != ''").set_index("example")
    assert len(examples) == 4
    assert examples["score"]["Typical Mes"] > examples["score"]["Worst-scored Mes"]
    blues = [
        np.mean(Image.open(io.BytesIO(base64.b64decode(examples["map"][name]))), axis=(0, 1))[2]
        for name in ("Typical Epi", "Typical Mes")
    ]
    assert blues[0] > blues[1]

    test = api.validate("m", target="response", **with_response(tmp_path / "b", 100))
    assert test.auc > 0.75
    assert test.response["patient"] == test.confusion
    api_rows = test._tested.rows("slide")
    assert (len(api_rows), api_rows["resistant"].equals(api_rows["label"])) == (41, True)

"""A patient's slides never stand on both sides of a split."""

import shutil

import h5py
import numpy as np
import pandas as pd
import pytest

import erlens as api
from erlens.core.training import metrics
from tests.training.support import feature_files
from tests.training.test_validation import LINEAR


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(metrics, "RESAMPLES", 50)


@pytest.fixture
def train(erlens, tmp_path):
    def call(table, *options, fails=False):
        table.to_csv(tmp_path / "labels.csv", index=False)
        files = ("--inputs", tmp_path / "in", "--labels", tmp_path / "labels.csv")
        chosen = ("--target", "label", "--set", "head=linear")
        return erlens("train", "--name", "m", *files, *chosen, *options, fails=fails)

    return call


def alike_slides(folder, name="S{patient:02}-{slide}"):
    """Three alike slides for each of 24 patients, whose label is noise."""
    rng, rows = np.random.default_rng(1), []
    folder.mkdir()
    for patient, label in enumerate(rng.permutation(["IDC", "ILC"] * 12)):
        look = rng.normal(size=32)
        for slide in range(3):
            file = name.format(patient=patient, slide=slide, running=1000 + len(rows))
            with h5py.File(folder / f"{file}.h5", "w") as out:
                out["features"] = rng.normal(look, 0.1, (4, 32))
            rows.append((f"C{patient}", file, label))
    return pd.DataFrame(rows, columns=["patient", "slide", "label"])


def test_an_unknown_heading_for_the_patient_is_asked_about(train, tmp_path):
    table = alike_slides(tmp_path / "in").rename(columns={"patient": "Donor ref"})
    assert "--answer 'patient=" in train(table, fails=True)
    (outcome,) = train(table, "--answer", "patient=Donor ref")["outcomes"]
    assert (outcome["n_patients"], outcome["evidence"]) == (24, "failed")


@pytest.mark.parametrize(
    ("name", "headings", "words"),
    [
        ("S{patient:02}-{slide}", {"slide": "patient"}, "start to their names"),
        ("{patient}x{slide}", {"slide": "id"}, "start to their names"),
        ("{running}", {"slide": "patient", "patient": "Donor ref"}, "'Donor ref'"),
    ],
)
def test_slides_under_a_patients_heading_are_noticed(train, tmp_path, name, headings, words):
    table = alike_slides(tmp_path / "in", name)[[*headings, "label"]].rename(columns=headings)
    error = train(table, fails=True)
    assert words in error
    assert "--answer 'rows=" in error
    assert "must stay together" in train(table, "--answer", "rows=one patient", fails=True)
    plan = train(table, "--answer", "rows=different patients", "--check")["check"]
    assert plan[0] == "72 files of 72 patients."


def test_a_cohort_of_slides_is_noticed_in_training_and_validation(tmp_path):
    table = alike_slides(tmp_path / "in")
    table.assign(patient=table["slide"]).to_csv(tmp_path / "t.csv", index=False)
    api.import_cohort("c", tmp_path / "t.csv")
    options = {"inputs": tmp_path / "in", "cohort": "c", "target": "label"}
    with pytest.raises(api.UserError, match="Whose slides are they"):
        api.train("m", **options)
    with pytest.raises(api.UserError, match="Whose slides are they"):
        api.validate("practice-er-activity", **options)


def test_numbered_patients_and_their_measurements_raise_no_question(train, tmp_path):
    table = pd.read_csv(feature_files(tmp_path / "in", 90))
    rng = np.random.default_rng(0)
    table = table.assign(ki67=rng.integers(0, 30, 90), ward=[f"W{n // 3}" for n in range(90)])
    plan = train(table.assign(label=1 * (table["ki67"] > 14)), "--check")["check"]
    assert plan[0] == "90 files of 90 patients."


@pytest.mark.parametrize("as_cohort", [False, True])
def test_a_slide_under_two_patients_is_refused_by_name(tmp_path, as_cohort):
    table = alike_slides(tmp_path / "in")
    table.loc[72] = ["C5", "S00-1", table["label"][15]]
    table.to_csv(path := tmp_path / "t.csv", index=False)
    labels = {"cohort": api.import_cohort("c", path).name} if as_cohort else {"labels": path}
    with pytest.raises(api.UserError, match="lists S00-1.h5 for C0 and C5"):
        api.train("m", inputs=tmp_path / "in", target="label", **labels)


def test_a_workbook_may_list_its_slides_on_another_sheet(tmp_path):
    table = alike_slides(tmp_path / "in")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        labels = table[["patient", "label"]].drop_duplicates().assign(age=60)
        labels.to_excel(book, sheet_name="Patients", index=False)
        table[["patient", "slide"]].to_excel(book, sheet_name="Slides", index=False)
    options = {"inputs": tmp_path / "in", "labels": tmp_path / "t.xlsx", "target": "label"}
    assert api.train("m", check=True, **options)[0] == "72 files of 24 patients."


def test_a_table_of_slides_alone_is_asked_about(train, tmp_path):
    table = pd.read_csv(feature_files(tmp_path / "in")).set_axis(["slide", "label"], axis=1)
    table["slide"] += ".svs"
    assert "--answer 'patient=" in train(table, fails=True)
    plan = train(table, "--answer", "patient=slide", "--check")["check"]
    assert plan[0] == "40 files of 40 patients."


def test_a_patient_whose_rows_differ_in_the_label_is_named(train, tmp_path):
    table = alike_slides(tmp_path / "in")
    table.loc[[3, 4], "label"] = ["IDC", "ILC"]
    plan = train(table, "--check")["check"]
    assert plan[0] == "69 files of 23 patients."
    assert "Patients left out because their rows differ in 'label': 1, such as C1." in plan


def test_a_copy_under_another_patient_is_refused(train, tmp_path):
    table = alike_slides(tmp_path / "in")
    shutil.copy(tmp_path / "in" / "S00-0.h5", tmp_path / "in" / "S01-0.h5")
    assert "S00-0.h5 of C0 and S01-0.h5 of C1 are copies" in train(table, fails=True)


def test_patients_55_and_055_are_trained_on_and_scored_apart(tmp_path):
    table = pd.read_csv(path := feature_files(tmp_path / "in"))
    for at, name in enumerate(["55", "055"]):
        (tmp_path / "in" / f"synthetic{at}.h5").rename(tmp_path / "in" / f"{name}.h5")
        table.loc[at, "patient"] = name
    table.to_csv(path, index=False)
    api.import_cohort("c", path, answers={"identifiers": "different"})
    run = api.train("m", inputs=tmp_path / "in", cohort="c", **LINEAR)
    held_out = api.cohort("c").table.set_index("patient")["m (held out)"]
    assert run.n_patients == 40
    assert held_out[["55", "055"]].tolist() == pytest.approx(
        run.table["score"][["55", "055"]].tolist(), abs=1e-4
    )


def test_a_training_patient_cannot_test_under_another_name(tmp_path):
    table = pd.read_csv(path := feature_files(tmp_path / "in"))
    api.train("m", inputs=tmp_path / "in", labels=path, **LINEAR)
    table.assign(slide=table["patient"], patient=range(40)).to_csv(path, index=False)
    with pytest.raises(api.UserError, match="trained on 40 of these patients"):
        api.validate("m", inputs=tmp_path / "in", labels=path, target="emt")


def test_the_matches_are_shown_before_anything_is_trained(train, erlens, tmp_path):
    table = alike_slides(tmp_path / "in")[1:]
    checked = train(table, "--check")
    assert [row["patient"] for row in checked["matches"][:4]] == ["", "C0", "C0", "C1"]
    assert "Matched: 71, such as S00-1.h5 to C0. Listed in the table." in checked["check"]
    found = api.match_slides(tmp_path / "in", labels=tmp_path / "labels.csv")
    assert found.to_dict("records") == checked["matches"]
    files = ("--inputs", tmp_path / "in", "--labels", tmp_path / "labels.csv", "--target", "label")
    assert erlens("validate", "m", *files, "--check")["matches"] == checked["matches"]


def test_the_shared_examples(erlens, data):
    folder = data.parent / "inputs" / "training"

    def train(kind, table, target, fails=False):
        files = ("--inputs", folder / kind / "features", "--labels", folder / kind / table)
        return erlens("train", "--name", table[:4], *files, "--target", target, fails=fails)

    for table in ("record_id.csv", "case_id.csv"):
        (outcome,) = train("patient_column", table, "label")["outcomes"]
        assert (outcome["n_patients"], outcome["evidence"]) == (24, "failed")
        assert outcome["auc"] == pytest.approx(0.55, abs=0.01)
    assert "W0.h5 for pt0 and pt1" in train("slide_twice", "labels.csv", "group", fails=True)

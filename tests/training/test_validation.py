import shutil

import pandas as pd
import pytest

import erlens as api
from erlens.commands.root import run
from erlens.core.cohorts.library import open_cohort
from erlens.core.cohorts.score_levels import with_current_levels
from erlens.core.store.models import find_model
from erlens.core.training import metrics, runs
from erlens.core.training.dataset import load_dataset
from erlens.models.errors import UserError
from tests.training.support import feature_files

LINEAR = {"target": "emt", "settings": {"head": "linear"}}


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(metrics, "RESAMPLES", 50)


@pytest.fixture
def patients(tmp_path):
    def write(name, count, first, signal=1.0):
        labels = feature_files(tmp_path / name, count, first, signal=signal)
        return {"inputs": tmp_path / name, "labels": labels}

    return write


@pytest.fixture
def trained(patients):
    files = patients("own", 60, 0)
    api.import_cohort("own", files["labels"])
    assert api.train("m", inputs=files["inputs"], cohort="own", **LINEAR).evidence == "patient"


def validate(files, **options):
    return api.validate("m", target="emt", **files | options)


def test_a_small_test_has_its_own_verdict_and_leaves_the_level(trained, patients, capsys):
    files = patients("small", 35, 100, signal=0)
    test = validate(files)
    assert (test.verdict, test.evidence) == ("inconclusive", "patient")
    assert (test.counted, test.pooled_patients) == (35, 95)
    run(["validate", "m", "--target", "emt", *(f"--{k}={v}" for k, v in files.items())])
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "This test of m: inconclusive, tested on 35 patients"
    assert lines[-1].endswith("from all of its tests: patient")


def test_a_large_negative_test_shows_everywhere_and_cannot_be_retried(
    trained, patients, erlens, workspace
):
    test = validate(patients("large", 110, 100, signal=0))
    assert (test.verdict, test.evidence) == ("negative", "failed")
    retry = validate(patients("retry", 110, 100))
    assert (retry.verdict, retry.counted, retry.evidence) == ("beat chance", 0, "failed")
    assert erlens("run", "list")["runs"] == [{"name": "m", "models": {"m": "failed"}}]
    cohort = with_current_levels(workspace, open_cohort(workspace, "own"))
    assert cohort.title("m (held out)") == "Mes/Epi score (m, failed)"


def test_a_patient_counts_once_under_any_name(trained, patients, tmp_path, workspace):
    first = patients("first", 35, 100)
    validate(first)
    (tmp_path / "renamed").mkdir()
    for file in first["inputs"].iterdir():
        shutil.copy(file, tmp_path / "renamed" / f"x{file.name}")
    table = pd.read_csv(first["labels"])
    table.assign(patient="x" + table["patient"]).to_csv(tmp_path / "x.csv", index=False)
    assert validate({"inputs": tmp_path / "renamed", "labels": tmp_path / "x.csv"}).counted == 0
    more = validate(patients("more", 66, 100))
    assert (more.n_patients, more.counted, more.pooled_patients) == (66, 31, 126)
    assert [test.size for test in find_model(workspace, "m").card.tests] == [60, 35, 31]


def test_patients_held_out_in_training_do_not_count_again(patients):
    files = patients("own", 70, 0)
    table = pd.read_csv(files["labels"])
    table.assign(part=["train", "test"] * 35).to_csv(files["labels"], index=False)
    api.train("m", split_by="part", **files, **LINEAR)
    again = validate(files, skip_trained=True)
    assert (again.n_patients, again.counted) == (35, 0)
    assert again.pooling.startswith("35 of these patients have tested it before")


def test_a_run_is_deleted_without_its_model_and_not_while_it_trains(trained, erlens, workspace):
    with runs.training_lock(workspace, "m"):
        assert "being trained" in erlens("run", "delete", "m", fails=True)
    assert "Choose from: m." in erlens("run", "delete", "..", fails=True)
    erlens("run", "delete", "m")
    assert (erlens("run", "list")["runs"], (workspace.runs / "m").exists()) == ([], False)
    assert find_model(workspace, "m").card.evidence == "patient"


def test_a_run_outlives_its_model_and_does_not_adopt_a_namesake(trained, erlens, workspace):
    card = workspace.models / "m.json"
    namesake = find_model(workspace, "m").card.model_copy(update={"performance": ()})
    card.unlink()
    assert erlens("run", "list")["runs"][0]["models"] == {"m": "model deleted"}
    card.write_text(namesake.model_dump_json())
    assert erlens("run", "list")["runs"][0]["models"] == {"m": "model deleted"}


@pytest.mark.parametrize("as_cohort", [False, True])
@pytest.mark.parametrize(
    ("table", "owners"),
    [
        ("patient,slide,score\nA,7.svs,1\nA,8.svs,1\nB,9.svs,2", {"7": "a", "8": "a", "9": "b"}),
        ("patient,Slide ID,score\nA,007,1\nB,8,2\nB,9,2\nC,,3", {"7": "a", "8": "b", "9": "b"}),
        ("patient,slide,file,score\nA,1,7.h5,1\nB,1,8.h5,2", {"7": "a", "8": "b"}),
        ("patient,slide,score\n7,8.svs,1\n8,7.svs,2", {"7": "8", "8": "7"}),
    ],
)
def test_a_slide_column_gives_each_file_its_patient(workspace, tmp_path, table, owners, as_cohort):
    for name in "789":
        (tmp_path / f"{name}.h5").touch()
    (path := tmp_path / "labels.csv").write_text(table)
    labels = (None, api.import_cohort("c", path).name) if as_cohort else (str(path), None)
    data = load_dataset(workspace, str(tmp_path), *labels)
    assert {item.source.stem: item.patient for item in data.inputs} == owners


def test_a_slide_column_that_matches_nothing_is_not_asked_for(workspace, tmp_path):
    (tmp_path / "7.h5").touch()
    (tmp_path / "labels.csv").write_text("patient,slide,score\nA,1,1\nB,2,2")
    with pytest.raises(UserError, match="correct the labels' 'slide' column"):
        load_dataset(workspace, str(tmp_path), str(tmp_path / "labels.csv"), None)

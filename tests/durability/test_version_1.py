"""workspace-v1.zip was stored by release 0.1.0, from synthetic data. It is never made again."""

import json
import shutil
from pathlib import Path

import pytest

from erlens.core.analysis.result import read_analysis
from erlens.core.analysis.scores import score
from erlens.core.cases.case import case_of
from erlens.core.cases.grouping import assign
from erlens.core.cases.removal import remove_slide
from erlens.core.cases.worklist import worklist
from erlens.core.cohorts.cohort import stored_expression
from erlens.core.cohorts.library import open_cohort
from erlens.core.store.models import library
from erlens.core.store.slides import all_records, result_files
from erlens.core.survival.risk_library import risk_models
from erlens.core.training.runs import all_runs, predictions
from erlens.core.undo import undo
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from tests.cases.support import analysed


@pytest.fixture
def stored(tmp_path, monkeypatch, compiled_models):
    shutil.unpack_archive(Path(__file__).with_name("workspace-v1.zip"), tmp_path)
    monkeypatch.setenv("ERLENS_HOME", str(tmp_path / "workspace"))
    (tmp_path / "workspace" / "cache").symlink_to(compiled_models)
    return Workspace()


def test_its_slide_keeps_its_maps_regions_and_details(stored, tmp_path):
    (record,) = all_records(stored)
    result = score(read_analysis(*result_files(stored, record.id)), record)
    assert (result.tumour_tiles, result.edited) == (5, True)
    assert result.scores == pytest.approx({"mes_epi": 0.39659, "er_activity": 0.86900}, abs=1e-5)

    path = tmp_path / "slides" / record.name
    entry = worklist(stored, [path])[0]
    assert (entry.state, entry.record.id) == ("outdated", record.id)
    again = analysed(stored, path)
    details = case_of(stored, again).details
    assert (again.regions, details.age, details.stage) == (record.regions, 58, 2)
    assert len(result_files(stored, record.id)) == 2


def test_its_work_can_be_regrouped_removed_and_restored(stored, tmp_path):
    (record,) = all_records(stored)
    assign(stored, {record.id: "Ann"})
    remove_slide(stored, record.id)
    for change in stored.history.changes():
        undo(stored, change.number)
    (again,) = all_records(stored)
    details = case_of(stored, again).details
    assert (again.regions, again.patient, details.age, details.stage) == (record.regions, "", 58, 2)
    assert len(result_files(stored, record.id)) == 1


def test_its_cohort_model_run_and_risk_model_give_what_they_gave(stored, erlens):
    survival = erlens("cohort", "km", "Practice cohort", "--endpoint", "pfs", "--by", "stage")
    assert [(g["n"], g["events"]) for g in survival["groups"]] == [(26, 7), (24, 10), (22, 17)]
    cohort = open_cohort(stored, "Practice cohort")
    assert cohort.patients["synthetic (held out)"].count() == 72
    assert stored_expression(stored, cohort.about.expression).shape == (20, 72)
    assert erlens("model", "list")["models"][-1]["evidence"] == "patient"
    assert all_runs(stored)[0].outcomes[0].n_patients == 72
    assert len(predictions(stored, "synthetic", "synthetic")) == 72
    patient = ("--age", 58, "--stage", "II", "--activity", 0.6)
    assert erlens("risk", *patient, "--model", "synthetic-risk")["risk"]["60"] == pytest.approx(
        0.271511
    )


@pytest.mark.parametrize(
    ("pattern", "read"),
    [
        ("slides/*/slide.json", all_records),
        ("runs/*/run.json", all_runs),
        ("models/*.json", library),
        ("risk_models/*.json", risk_models),
    ],
)
def test_a_newer_version_of_any_part_is_refused(stored, pattern, read):
    (path,) = stored.root.glob(pattern)
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format_version": 99}))
    with pytest.raises(UserError, match="newer ERLens"):
        read(stored)

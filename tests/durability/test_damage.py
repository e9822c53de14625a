"""One damaged file stops nothing else."""

import shutil
from pathlib import Path

import pytest

from erlens.commands.root import run
from erlens.core import jobs
from erlens.core.analysis.regions import Region
from erlens.core.cases.case import change_details
from erlens.core.cases.worklist import entries_of
from erlens.core.cohorts.cohort import save_cohort, stored_cohort
from erlens.core.damage import damaged_folder, files_set_aside
from erlens.core.store.analyses import stored_analysis
from erlens.core.store.corrections import edit_regions
from erlens.core.store.models import active_models
from erlens.core.store.slides import add_slide, load_record, record_path, result_files
from tests.cases.support import analysed, case, pictures
from tests.cohorts.support import imported

BOX = Region(kind="tumour", points=((0, 0), (1500, 0), (1500, 1500), (0, 1500)))
DAMAGE = {
    "cut short": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "another file": lambda content: b'["something", "else"]' * 300,
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    "pattern",
    [
        "workspace.json",
        "jobs/queue.sqlite",
        "slides/*/slide.json",
        "cases/*.json",
        "cohorts/*.parquet",
        "models/run-emt.json",
        "models/run-emt.safetensors",
        "risk_models/*.json",
        "runs/*/run.json",
    ],
)
def test_it_is_set_aside_once_and_the_rest_goes_on(trained, tmp_path, pattern, damage, caplog):
    (slide,) = pictures(tmp_path / "slides", "a.png")
    change_details(trained, add_slide(trained, slide).id, age=61)
    jobs.check(trained)
    (path,) = trained.root.glob(pattern)
    path.write_bytes(spoilt := DAMAGE[damage](path.read_bytes()))
    commands = [
        ["case", "scores", str(slide.parent), "--out", str(tmp_path / "scores.csv")],
        ["risk", "--age", "60", "--stage", "II"],
        *([kind, "list"] for kind in ("cohort", "model", "run")),
        ["bin"],
    ]
    assert [run(command) for command in commands * 2] == [0] * 12
    (file,) = files_set_aside(trained.root)
    assert [record.name for record in caplog.records] == ["erlens"]
    kept = file.folder / path.name
    assert (kept if kept.exists() else path).read_bytes() == spoilt


def test_the_doctor_finds_it_until_it_is_dealt_with(trained, capsys):
    (path,) = trained.cohorts.glob("*.parquet")
    # The description at its end is whole, so a list of cohorts notices nothing.
    path.write_bytes(bytes(2000) + path.read_bytes()[2000:])
    assert [run(["doctor"]), run(["doctor"])] == [1, 1]
    assert "PROBLEM workspace: A cohort could not be read" in capsys.readouterr().out
    shutil.rmtree(damaged_folder(trained.root))
    assert run(["doctor"]) == 0


def test_what_was_entered_is_rebuilt_from_the_history(workspace, practice):
    record = analysed(workspace, practice)
    edit_regions(workspace, record.id, [BOX])
    change_details(workspace, record.id, age=61, notes="Mine")
    save_cohort(workspace, imported("patient,age,os_months,os_status\nP1,50,3,1\nP2,60,4,0\n"))
    before = case(workspace, record)
    for path in (record_path(workspace, record.id), *workspace.root.glob("c[ao]*/*.[jp]*")):
        path.write_bytes(b"")
    assert load_record(workspace, record.id).regions == [BOX]
    assert case(workspace, analysed(workspace, practice)) == before
    assert list(stored_cohort(workspace, "test").patients["age"]) == [50, 60]
    assert ["rebuilt" in file.note for file in files_set_aside(workspace.root)] == [True] * 3


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(b"PK")])
def test_damaged_or_lost_maps_are_made_again(workspace, practice, spoil):
    record = analysed(workspace, practice)
    spoil(*result_files(workspace, record.id))
    assert stored_analysis(workspace, record, active_models(workspace, True)) is None
    assert entries_of(workspace, [load_record(workspace, record.id)])[0].state == "new"
    assert analysed(workspace, practice).scores == record.scores

"""Work that is killed, or finds the disk full, must leave what a later run can finish."""

import hashlib
import random
import shutil
import signal
import subprocess
import sys
import time
from itertools import count

import numpy as np
import psutil
import pytest

from erlens.commands.root import run
from erlens.core import jobs
from erlens.core.cases.case import case_of
from erlens.core.cases.worklist import worklist
from erlens.core.cohorts.cohort import stored_cohort, stored_names
from erlens.core.slides.formats import find_slides
from erlens.core.store.background import analyse_in_background, job_key
from erlens.core.store.models import library
from erlens.core.store.slides import all_records
from erlens.core.survival.risk_library import risk_models
from erlens.core.training.runs import all_runs
from erlens.core.workspace import Workspace
from tests.browser.harness import ROOT, serving
from tests.cases.support import analysed, pictures
from tests.test_jobs import finished
from tests.training.support import feature_files

pytestmark = pytest.mark.slow


def contents(workspace):
    """Everything that a user would see, read the way the pages read it."""
    return {
        "slides": {
            r.name: (r.scores, r.results, r.patient, case_of(workspace, r).details)
            for r in all_records(workspace)
        },
        "cohorts": {
            n: stored_cohort(workspace, n).patients.to_csv() for n in stored_names(workspace)
        },
        "models": {name: model.digest for name, model in library(workspace).items()},
        "risk models": list(risk_models(workspace)),
        "runs": [run.outcomes for run in all_runs(workspace)],
        "files": {
            path.name: hashlib.md5(path.read_bytes()).hexdigest()
            for folder in (workspace.root / "out", workspace.downloads)
            for path in folder.rglob("[!.]*.*")
        },
    }


@pytest.fixture(params=["analysis", "import", "grouping", "training", "download"])
def command(request, tmp_path, data):
    """As arguments, with OUT for a folder in the workspace."""
    if request.param == "analysis":
        return ["analyse", data / "bcss" / "TCGA-A2-A0D2.jpg", "--mpp", "0.5", "--out", "OUT"]
    if request.param == "import":
        return ["cohort", "import", "c", data / "tcga" / "data_clinical_patient.txt", "--replace"]
    if request.param == "grouping":
        pictures(tmp_path / "in", "a.png", "b.png")
        (tmp_path / "t.csv").write_text("slide,patient,age\na,P1,61\nb,P1,61\n")
        return ["case", "group", tmp_path / "in", tmp_path / "t.csv"]
    if request.param == "training":
        files = ("--inputs", tmp_path / "in", "--labels", feature_files(tmp_path / "in"))
        return ["train", "--name", "m", *files, "--target", "emt", "--set", "head=linear"]
    services = request.getfixturevalue("services")
    services.add_real_tables(data)
    services.add_slide("TCGA-A2-A0CQ-01Z-00-DX1.x.svs", np.random.default_rng(0).bytes(2**20))
    return ["tcga", "--no-expression", "--slides", "1", "--yes"]


@pytest.fixture
def attempt(command, tmp_path, monkeypatch, compiled_models):
    """Runs the command into a fault and then to its end. Returns the faulty run."""
    homes = (tmp_path / f"home{number}" for number in count())

    def fresh():
        monkeypatch.setenv("ERLENS_HOME", str(next(homes)))
        workspace = Workspace()
        workspace.cache.symlink_to(compiled_models)
        return workspace, [str(workspace.root / "out" if w == "OUT" else w) for w in command]

    reference, arguments = fresh()
    assert run(arguments) == 0
    expected = contents(reference)

    def faulty(fault, amount):
        workspace, arguments = fresh()
        script = [sys.executable, "-B", "-m", "tests.durability.faulty", fault, str(amount)]
        ended = subprocess.run([*script, *arguments], cwd=ROOT, capture_output=True, text=True)
        assert contents(workspace)["files"].items() <= expected["files"].items()
        if ended.returncode:
            assert run(arguments) == 0
        assert contents(workspace) == expected
        return ended

    return faulty


def test_a_kill_at_any_write(attempt):
    rng, step, kills = random.Random(0), 1, 0
    while attempt("kill", step).returncode == -signal.SIGKILL:
        step, kills = step + (1 if step < 2 else rng.randint(1, 3)), kills + 1
    assert kills


def test_a_full_disk(attempt):
    failures = [ended for size in (0, 600, 30_000) if (ended := attempt("full", size)).returncode]
    assert failures
    for ended in failures:
        assert (ended.returncode, "Traceback" in ended.stderr) == (2, False), ended.stderr
        assert ended.stderr.splitlines()[-1].startswith("erlens: ")


def test_a_full_disk_leaves_no_half_compiled_network(workspace, practice, tmp_path, erlens):
    workspace.cache.unlink()
    arguments = ["analyse", str(practice), "--out", str(tmp_path / "out")]
    script = [sys.executable, "-B", "-m", "tests.durability.faulty", "full", "1000000"]
    ended = subprocess.run([*script, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert "Traceback" not in ended.stderr
    shutil.rmtree(workspace.slides)
    subprocess.run([sys.executable, "cli.py", *arguments], cwd=ROOT, check=True)


def test_killing_the_server_and_the_worker_at_random(workspace, folder, tmp_path, workers):
    paths = find_slides(folder)
    untouched = [(path.read_bytes(), path.stat().st_mtime_ns) for path in paths]
    rng, kills = random.Random(0), 0
    analyse_in_background(workspace, map(str, paths), "batch")
    for path in paths:
        with serving(workspace.root):
            stop_at = rng.uniform(0.1, 0.6)
            while (job := jobs.find(workspace, job_key(path))).active and job.fraction < stop_at:
                time.sleep(0.01)
            for child in psutil.Process().children():
                if child.status() != "zombie" and "worker" in child.cmdline():
                    child.kill()
                    kills += 1
        assert finished(workspace, job_key(path)).state == "done"
    assert kills == 2
    other = Workspace(tmp_path / "other")
    other.cache.symlink_to(workspace.cache)
    expected = [analysed(other, path).scores for path in paths]
    assert [entry.record.scores for entry in worklist(workspace, paths)] == expected
    assert [(path.read_bytes(), path.stat().st_mtime_ns) for path in paths] == untouched
    assert len(list(folder.iterdir())) == 2


def test_the_app_and_the_command_line_work_at_once(workspace, folder, tmp_path, workers):
    analyse_in_background(workspace, map(str, find_slides(folder)), "slides")
    commands = [
        subprocess.Popen(
            [sys.executable, "cli.py", "analyse", folder, "--out", tmp_path / out], cwd=ROOT
        )
        for out in "xy"
    ]
    assert [command.wait() for command in commands] == [0, 0]
    assert [finished(workspace, job_key(p)).state for p in find_slides(folder)] == ["done"] * 2
    assert len(list(workspace.slides.glob("*/*.npz"))) == 2
    x, y = ((tmp_path / out / "a" / "result.json").read_text() for out in "xy")
    assert x == y

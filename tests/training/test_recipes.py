import shutil
import subprocess
import sys
import time

import pandas as pd
import pytest

from core.analysis.active_models import find_model
from core.training.runs import losses, predictions, run_folder
from tests.browser.harness import ROOT

SMALL = (
    "encoder=resnet18.a1_in1k",
    "input_px=128",
    "optimiser=adamw",
    "rate=0.001",
    "batch=8",
    "test_share=0.34",
)


def sets(*changes):
    return [word for change in changes for word in ("--set", change)]


def test_features_learn_the_planted_signal(erlens, practice_slides, labels, workspace, tmp_path):
    folder = shutil.copytree(practice_slides, tmp_path / "slides")
    (folder / "Practice-01_C.svs").write_text("junk")
    result = erlens(
        "train", "--name", "m", "--inputs", folder, "--labels", labels, "--target", "activity"
    )
    assert (result["evidence"], list(result["skipped"])) == ("patient", ["Practice-01_C.svs"])
    assert result["auc"] >= 0.9
    assert "age and stage alone" in result["notes"][-1]
    assert find_model(workspace, "m").card.synthetic


def test_a_killed_fine_tuning_resumes_to_the_same_result(
    erlens, practice_slides, labels, workspace
):
    command = [
        "train",
        "--recipe",
        "emt-paper",
        "--inputs",
        practice_slides,
        "--labels",
        labels,
        "--target",
        "activity",
        *sets(*SMALL, "epochs=4", "period=4", "tiles=12"),
    ]
    whole = erlens(*command, "--name", "whole")
    assert whole["auc"] >= 0.9
    script = (
        "import sys, core.training.loop as loop, cli; loop.CHECKPOINT_SECONDS = 0.3; cli.main()"
    )
    killed = subprocess.Popen(
        [sys.executable, "-c", script, *map(str, command), "--name", "killed"], cwd=ROOT
    )
    while (
        killed.poll() is None and not (run_folder(workspace, "killed") / "checkpoint.pt").exists()
    ):
        time.sleep(0.01)
    killed.kill()
    assert killed.wait() != 0
    assert erlens(*command, "--name", "killed")["measurements"] == whole["measurements"]
    assert losses(workspace, "killed") == losses(workspace, "whole")
    pd.testing.assert_frame_equal(
        *(predictions(workspace, name, name) for name in ("whole", "killed"))
    )


def test_a_whole_slide_model_scores_and_attributes(
    erlens, practice_slides, labels, practice, tmp_path
):
    options = sets(*SMALL, "input_px=384", "epochs=8", "period=6")
    result = erlens(
        "train",
        "--name",
        "w",
        "--recipe",
        "er-paper",
        "--inputs",
        practice_slides,
        "--labels",
        labels,
        "--target",
        "activity",
        *options,
    )
    assert result["auc"] >= 0.9
    assert result["evidence"] == "failed", "14 patients are too few, and it has no regions to test"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("epochs=0", "not valid"),
        ("colour=1", "no setting"),
        ("weights=missing.safetensors", "No pretrained weights"),
    ],
)
def test_mistakes_stop_the_run(erlens, practice_slides, labels, change, words):
    files = ("--inputs", practice_slides, "--labels", labels, "--target", "activity")
    assert words in erlens(
        "train", "--name", "m", "--recipe", "emt-paper", *files, *sets(change), fails=True
    )

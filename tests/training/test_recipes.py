import io
import shutil
import subprocess
import sys
import time

import cv2
import pandas as pd
import pytest
import timm
from safetensors.torch import save_file

from erlens.core.analysis.pipeline import analyse_slide
from erlens.core.analysis.regions import UNCORRECTED, Region
from erlens.core.progress import silent
from erlens.core.reports.geojson import write_regions
from erlens.core.reports.slide_files import heatmap_csv
from erlens.core.slides.slide import Slide
from erlens.core.sources.practice_cohort import draw_slides, planted, planted_expression
from erlens.core.sources.practice_slide import Design, draw, write_slide
from erlens.core.store.models import active_models, find_model
from erlens.core.training.recipes import settings_for
from erlens.core.training.runs import losses, predictions, run_folder
from erlens.models.networks import load_network
from tests.browser.harness import ROOT
from tests.sources.services import STUDY

pytestmark = pytest.mark.slow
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
    assert result["evidence"] == "patient"
    assert "cannot be read" in result["skipped"].pop("Practice-01_C.svs")
    assert all("No tumour was found" in reason for reason in result["skipped"].values())
    assert result["n_slides"] + len(result["skipped"]) == 50
    assert result["auc"] >= 0.9
    assert any("for age and stage alone" in note for note in result["notes"])
    assert (result["risk_model"], result["synthetic"]) == ("m-risk", True)
    assert result["n_slides"] >= 49
    assert any("of the score's variance" in note for note in result["notes"])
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
        "import erlens.core.training.loop as loop, erlens.cli as cli; "
        "loop.CHECKPOINT_SECONDS = 0.3; cli.main()"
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
    erlens, practice_slides, labels, workspace, real_models
):
    options = sets(*SMALL, "input_px=384", "epochs=8", "period=6")
    files = ("--inputs", practice_slides, "--labels", labels, "--target", "activity")
    result = erlens("train", "--name", "w", "--recipe", "er-paper", *files, *options)
    assert result["auc"] >= 0.9
    assert result["evidence"] == "failed", "14 patients are too few, and it has no regions to test"
    held_out = predictions(workspace, "w", "w").iloc[-1]
    slide = Slide.open(practice_slides / f"{held_out['patient']}_A.tiff")
    analysis = analyse_slide(
        slide, real_models | {"er_activity": find_model(workspace, "w")}, cache=workspace.cache
    )
    assert analysis.about.whole_slide_scores["er_activity"] == pytest.approx(
        held_out["score"], abs=0.05
    )
    cells = pd.read_csv(io.StringIO(heatmap_csv(analysis, UNCORRECTED)))
    assert cells["er_activity"].isna().all()
    assert cells["er_activity_attribution"].std() > 0.05


def test_a_tumour_filter_learns_from_qupath_regions(erlens, tmp_path):
    for seed in range(6):
        drawing = draw(Design(seed, 4096, 3072, pen=False))
        write_slide(drawing.pixels, tmp_path / f"case{seed}.tiff")
        contours = cv2.findContours(
            drawing.tumour.view("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )[0]
        outline = Region(kind="tumour", points=(8 * max(contours, key=len)[:, 0]).tolist())
        (tmp_path / f"case{seed}.geojson").write_text(write_regions([outline]))
    result = erlens(
        "train",
        "--name",
        "t",
        "--recipe",
        "tumour-filter",
        "--inputs",
        tmp_path,
        *sets(*SMALL, "epochs=5"),
    )
    assert (result["evidence"], result["auc"] >= 0.9) == ("map-only", True)
    (analysed,) = erlens(
        "analyse", tmp_path / "case0.tiff", "--model", "t", "--out", tmp_path / "out"
    )["slides"]
    assert (analysed["models"]["tumour"]["name"], analysed["status"]) == ("t", "scored")


@pytest.mark.parametrize(
    ("recipe", "changes"),
    [
        ("er-paper", ["input_px=64", "epochs=1"]),
        ("emt-paper", ["input_px=64", "epochs=1", "tiles=6"]),
        ("features", ["encoder=test_vit", "head=linear", "tiles=6"]),
    ],
)
def test_architectures_run_from_local_weights(
    erlens, practice_slides, labels, workspace, tmp_path, recipe, changes
):
    """The weights are random, so this shows that the networks train and reload, and no more."""
    encoder = settings_for(recipe, dict(change.split("=") for change in changes)).encoder
    save_file(timm.create_model(encoder).state_dict(), tmp_path / "own.safetensors")
    labels.write_text("".join(labels.read_text().splitlines(keepends=True)[:19]))
    files = ("--inputs", practice_slides, "--labels", labels, "--target", "activity")
    erlens(
        "train",
        "--name",
        "m",
        "--recipe",
        recipe,
        *files,
        *sets(*changes, f"weights={tmp_path / 'own.safetensors'}"),
    )
    model = find_model(workspace, "m")
    assert model.card.encoder.architecture == encoder.partition(".")[0]
    assert load_network(model.encoder).channels == len(model.head.weight)


def test_the_tcga_preset_reads_slides_from_the_server(erlens, services, practice_slides, workspace):
    # More patients, as a risk model needs 30 who are still followed.
    truth = planted()[:60]
    practice_slides = shutil.copytree(practice_slides, workspace.root / "served")
    draw_slides(truth, practice_slides, silent)
    barcodes = [f"TCGA-Z{site[-1]}-{index:04}" for index, site in enumerate(truth["site"])]
    for barcode, patient in zip(barcodes, truth["patient"], strict=True):
        services.add_slide(
            f"{barcode}-01Z-00-DX1.x.svs", (practice_slides / f"{patient}_A.tiff").read_bytes()
        )
    truth = truth.assign(patient=barcodes)
    patients = truth.set_index("patient").rename(columns=str.upper)
    services.add_study(STUDY, patients[["AGE", "STAGE", "PFS_MONTHS", "PFS_EVENT"]])
    services.add_study("brca_tcga", patients[["ER", "PR", "HER2"]].add_suffix("_STATUS_BY_IHC"))
    services.add_archive(2 ** planted_expression(truth))
    activity, phenotype = erlens("train", "--preset", "tcga-quick", "--name", "t")["outcomes"]
    assert (activity["evidence"], phenotype["evidence"], activity["risk_model"]) == (
        "patient",
        "patient",
        "t-eeres-risk",
    )
    assert all(asked for path, asked in services.requests if path.startswith("/data/"))
    assert active_models(workspace, synthetic=True)["er_activity"].card.name == "t-eeres"
    assert "er_activity" not in active_models(workspace, synthetic=False)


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

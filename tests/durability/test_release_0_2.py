"""workspace-0.2.tar.xz was stored by commit 0e1a2d4, from synthetic data. It is never made again.

answers.json holds what that commit answered. The model `vit` is a head on a tiny transformer
with random weights, there to keep the format of such models under test. The expression matrix
was cut to 20 genes.
"""

import json
import pkgutil
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from erlens.core import jobs
from erlens.core.analysis import pooling
from erlens.core.analysis.pipeline import analyse_slide
from erlens.core.analysis.regions import covered
from erlens.core.analysis.result import read_analysis
from erlens.core.analysis.scores import score
from erlens.core.cases.case import case_of, change_details
from erlens.core.cases.pooling import case_risk, pooled_scores
from erlens.core.cases.worklist import entries_of
from erlens.core.model_library.deletion import plan_deletion
from erlens.core.model_library.importing import import_models
from erlens.core.progress import silent
from erlens.core.reports.case_report import case_report
from erlens.core.slides.grid import block_mean, block_repeat
from erlens.core.store.feature_files import Origin
from erlens.core.store.models import find_model, library, own_models
from erlens.core.store.slides import add_slide, all_records, open_slide, result_files
from erlens.core.training.runs import all_runs
from erlens.core.training.train import _frozen_encoder
from erlens.core.workspace import Workspace
from erlens.models.encoder import EncoderChoice
from erlens.models.exchange import pack
from erlens.models.registry import starter_encoder
from tests.cases.support import analysed
from tests.test_jobs import finished


@pytest.fixture
def stored(tmp_path, monkeypatch, compiled_models):
    shutil.unpack_archive(Path(__file__).with_name("workspace-0.2.tar.xz"), tmp_path)
    monkeypatch.setenv("ERLENS_HOME", str(tmp_path / "workspace"))
    # The queued job names its slide from here.
    monkeypatch.chdir(tmp_path)
    (tmp_path / "workspace" / "cache").symlink_to(compiled_models)
    return Workspace()


@pytest.fixture
def answers(stored, tmp_path):
    return json.loads((tmp_path / "answers.json").read_bytes())


def test_digests_are_pinned(stored, answers):
    """Stored results and risk models name an image model by these."""
    found = {name: [model.digest, model.version] for name, model in own_models(stored).items()}
    assert found.items() <= answers["digests"].items()
    assert len(found) == 5


@pytest.fixture
def record(stored, tmp_path):
    return add_slide(stored, tmp_path / "slides" / "New-01_A.tiff")


def test_its_case_keeps_its_work_and_is_analysed_with_the_new_starter(stored, answers, record):
    case = case_of(stored, record)
    assert (entries_of(stored, case.slides)[0].state, len(record.regions)) == ("outdated", 2)
    assert (case.patient, case.details.age, case.details.notes) == (
        "New-01",
        61,
        "A made-up patient.",
    )
    ((key, earlier),) = record.results.items()
    assert earlier.model_dump(mode="json").items() >= answers["result"].items()
    again = analysed(stored, Path(record.path))
    assert (again.regions, again.results[key]) == (record.regions, earlier)
    change_details(stored, again.id, er="positive", her2="negative")
    case = case_of(stored, again)
    (entry,) = entries_of(stored, case.slides)
    assert entry.result.scores == pytest.approx(earlier.scores, abs=0.06)
    risk = case_risk(stored, case, pooled_scores([entry])).model_dump(mode="json")
    assert risk["model"] == answers["case_risk"]["model"] == "ours-eeres-risk"
    assert risk["risk"] == pytest.approx(answers["case_risk"]["risk"], abs=0.02)
    assert case_report(stored, case).startswith(b"%PDF")


def test_its_model_is_deleted_and_the_other_scores_stay(stored, record):
    others = {s.source.model: s.value for s in record.scores if s.source.model != "ours-eeres"}
    assert len(record.scores) > len(others) > 0
    plan_deletion(stored, "ours-eeres").carry_out(stored)
    after = add_slide(stored, Path(record.path))
    assert {s.source.model: s.value for s in after.scores} == pytest.approx(others)
    assert after.regions == record.regions


def test_its_cohort_runs_and_risk_model_give_the_same(stored, answers, erlens):
    patient = ("--age", 58, "--stage", "II", "--activity", 0.6)
    risk = erlens("risk", *patient, "--model", "ours-eeres-risk")
    assert risk["risk"] == pytest.approx(answers["risk"]["risk"])
    terms = ("--covariates", "age,stage,ours-eeres (held out)")
    cox = erlens("cohort", "cox", "Practice cohort", "--endpoint", "pfs", *terms)
    for name, term in answers["cox"]["terms"].items():
        assert cox["terms"][name]["coef"] == pytest.approx(term["coef"])
    assert sorted(run.request.name for run in all_runs(stored)) == ["files", "ours", "vit", "whole"]


@pytest.mark.parametrize("name", ["ours-eeres", "ours-emt", "vit", "whole"])
def test_its_models_compute_the_same_mean_over_tiles(stored, answers, record, name):
    """That commit's own mean, over the tiles that it chose from its own tumour map."""
    model = find_model(stored, name)
    earlier = read_analysis(*result_files(stored, record.id)).maps
    called = block_repeat(earlier.cell_values("tumour") > 0.5, 2)
    drawn, excluded = (
        covered(record.regions, kind, earlier.grid) for kind in ("tumour", "exclude")
    )
    tiles = block_mean(called | drawn & block_repeat(earlier.judged, 2), 8) > 0.5
    tiles &= (block_mean(excluded, 8) == 0) & (block_mean(earlier.ink_share, 4) <= 0.02)
    assert tiles.sum() == answers["result"]["tumour_tiles"]
    models = {"tumour": find_model(stored, "starter-tumour"), model.card.task: model}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pooling, "tumour_fields", lambda *_: tiles)
        analysis = analyse_slide(
            open_slide(record), models, precision="float32", cache=stored.cache
        )
        value = score(analysis, record).scores[model.card.task]
    assert value == pytest.approx(answers["tile_means"][name], abs=1e-4)


def test_feature_files_of_its_starter_encoder_still_train(stored):
    earlier = find_model(stored, "ours-eeres").encoder
    origin = Origin(112, "starter", 256, "tumour", earlier.digest, "")
    found = _frozen_encoder(stored, SimpleNamespace(choice=EncoderChoice(), origin=origin), silent)
    assert found.digest == earlier.digest != starter_encoder().digest


def test_its_queued_job_runs(stored, workers):
    assert finished(stored, "slide/slides/Practice-02_A.tiff").state == "done"
    (slide,) = [record for record in all_records(stored) if record.name == "Practice-02_A.tiff"]
    (result,) = slide.results.values()
    assert [m.name for m in result.models.values()][1:] == ["ours-emt", "ours-eeres", "vit"]


def test_every_task_that_it_could_queue_is_still_there(stored):
    tasks = {
        "analysis.background": ("analysis_job", "load_models_job"),
        "cases.grouping": ("group_job",),
        "molecular.enrichment": ("gsea_job",),
        "molecular.labelling": ("signatures_job",),
        "sources.tcga": ("fetch_job",),
        "training.presets": ("preset_job",),
        "training.train": ("train_job",),
        "training.validation": ("validate_job",),
    }
    for module, name in ((m, name) for m, names in tasks.items() for name in names):
        jobs._sql(stored, "UPDATE jobs SET task=?", f"core.{module}:{name}")
        ((task,),) = jobs._sql(stored, f"{jobs._MIGRATION} RETURNING task")
        assert pkgutil.resolve_name(task).__name__ == name


def test_its_exports_import_and_export_again(answers, tmp_path):
    first, second = Workspace(tmp_path / "first"), Workspace(tmp_path / "second")
    for file in (tmp_path / "exports").iterdir():
        import_models(first, file.name, file.read_bytes())
        import_models(second, file.name, pack(find_model(first, file.stem)))
        model = find_model(second, file.stem)
        assert [model.digest, model.version] == answers["digests"][file.stem]
        assert (model.card.pooling.weights == "attention") == bool(model.head.attention)
    assert len(library(second)) == 8

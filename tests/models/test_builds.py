"""A run's models in one file: exported, imported and shipped."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from huggingface_hub import constants
from streamlit.testing.v1 import AppTest

from erlens.commands.root import run
from erlens.core.cases.case import change_details
from erlens.core.cases.pooling import case_risk, pooled_scores
from erlens.core.cases.worklist import entries_of
from erlens.core.model_library import importing, shipped
from erlens.core.model_library.deletion import plan_deletion
from erlens.core.model_library.exporting import export_named
from erlens.core.model_library.importing import import_models
from erlens.core.progress import silent
from erlens.core.store.corrections import set_mpp
from erlens.core.store.models import activate, active_models, find_model, own_models
from erlens.core.store.slides import add_slide
from erlens.core.survival.risk_library import own_risk_models
from erlens.core.training.exporting import export_run, ship_run
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.models.exchange import pack, unpack
from erlens.models.registry import Encoder, save_model
from tests.cases.support import analysed, case
from tests.models.support import add_head, train_run


@pytest.fixture
def colleague(tmp_path, compiled_models):
    other = Workspace(tmp_path / "colleague")
    other.cache.symlink_to(compiled_models)
    return other


@pytest.fixture
def starter_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(shipped, "STARTER_FOLDER", tmp_path / "starter")
    return tmp_path / "starter"


def change_card(workspace, name, **fields):
    model = find_model(workspace, name)
    save_model(replace(model, card=model.card.model_copy(update=fields)), workspace.models)


def contents(file):
    bundle = unpack("a", file)
    return [model.card.name for model in bundle.models], len(bundle.risk_models)


def test_a_colleague_gets_a_risk_from_the_imported_scores(
    trained, colleague, data, tmp_path, monkeypatch
):
    assert run(["model", "export", "run", "--out", str(file := tmp_path / "run.erlens")]) == 0
    assert file.stat().st_size < 100_000
    assert b"Practice-01".lower() not in file.read_bytes().lower()
    monkeypatch.setenv("ERLENS_HOME", str(colleague.root))
    assert run(["model", "import", str(file), "--name", "Theirs"]) == 0
    assert list(own_models(colleague)) == ["theirs-eeres", "theirs-emt"]
    activate(colleague, "theirs-eeres")
    record = add_slide(colleague, data / "bcss" / "TCGA-A2-A0D2.jpg")
    set_mpp(colleague, record.id, 0.5)
    analysed(colleague, Path(record.path))
    change_details(colleague, record.id, age=60, stage=2, er="positive", her2="negative")
    own = case(colleague, record)
    risk = case_risk(colleague, own, pooled_scores(entries_of(colleague, own.slides)))
    assert (risk.model, risk.risk != risk.age_and_stage_risk) == ("theirs-eeres-risk", True)
    assert own_risk_models(colleague)[risk.model].activity.source.model == "theirs-eeres"


def test_failed_and_deleted_models_are_left_out(trained):
    assert contents(export_named(trained, "run-eeres")) == (["run-eeres"], 1)
    change_card(trained, "run-eeres", performance=())
    assert contents(export_run(trained, "run")) == (["run-emt"], 0)
    plan_deletion(trained, "run-emt").carry_out(trained)
    add_head(trained, "run-emt", "starter")
    with pytest.raises(UserError, match="nothing to export"):
        export_run(trained, "run")


def test_an_import_adds_all_or_nothing(trained, colleague, monkeypatch):
    file = export_run(trained, "run")
    add_head(colleague, "run-emt", "starter")
    with pytest.raises(UserError, match="already a model 'run-emt', not the same"):
        import_models(colleague, "a", file)

    def full_disk(*_):
        raise OSError

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(importing, "add_risk_model", full_disk)
        import_models(colleague, "a", file, "b")
    assert (list(own_models(colleague)), own_risk_models(colleague)) == (["run-emt"], {})
    plan_deletion(colleague, "run-emt").carry_out(colleague)
    import_models(colleague, "a", pack(find_model(trained, "run-eeres")))
    added = import_models(colleague, "a", file)
    assert added.description == "run-emt and the risk model run-eeres-risk"
    with pytest.raises(UserError, match="nothing new"):
        import_models(colleague, "a", file)


def test_an_own_encoder_travels_once_and_is_never_shipped(trained, colleague, starter_folder):
    for model in own_models(trained).values():
        tensors = {k: v * 2 if v.ndim else v for k, v in model.encoder.tensors.items()}
        save_model(replace(model, encoder=Encoder(model.encoder.spec, tensors)), trained.models)
    file, models = export_run(trained, "run"), own_models(trained)
    assert len(file) < 1.1 * len(pack(models["run-emt"]))
    import_models(colleague, "a", file)
    assert [m.digest for m in own_models(colleague).values()] == [m.digest for m in models.values()]
    with pytest.raises(UserError, match="weights are not shipped"):
        ship_run(trained, "run", starter_folder)


@pytest.mark.parametrize("words", ["synthetic", "no patient-level"])
def test_an_unfit_run_is_not_shipped(trained, starter_folder, words):
    map_only = find_model(trained, "starter-mes-epi").card.performance
    fields = {"synthetic": True} if words == "synthetic" else {"performance": map_only}
    for name in own_models(trained):
        change_card(trained, name, **fields)
    with pytest.raises(UserError, match=words):
        ship_run(trained, "run", starter_folder)
    assert shipped.shipped_build() is None


def test_a_shipped_build_installs_with_one_download(hub, colleague, starter_folder, tmp_path):
    hub.add_kaiko()
    train_run(tmp_path, encoder="kaiko-vits16")
    assert run(["starters", "ship", "run", "--out", str(starter_folder)]) == 0
    assert shipped.shipped_build().stat().st_size < 100_000
    shutil.rmtree(constants.HF_HUB_CACHE)
    hub.downloads.clear()
    # The user's own choice, under a name that the build has too.
    add_head(colleague, "run-emt", "starter", task="mes_epi", synthetic=False)
    activate(colleague, "run-emt")
    assert shipped.shipped_notice(colleague).count("Kaiko non-commercial") == 1
    assert (len(shipped.shipped_to_install(colleague)), hub.downloads) == (2, [])

    assert shipped.install_shipped_job(colleague, silent) == ["run-2-eeres"]
    assert shipped.install_shipped_job(colleague, silent) == []
    in_use = [model.card.name for model in active_models(colleague, False).values()]
    assert in_use == ["starter-tumour", "run-emt", "run-2-eeres"]
    assert (list(own_risk_models(colleague)), len(hub.downloads)) == (["run-2-eeres-risk"], 1)
    assert (shipped.shipped_to_install(colleague), shipped.shipped_notice(colleague)) == ([], None)


def test_the_offer_is_shown_only_while_there_is_something_to_install(trained, starter_folder):
    def script():
        import streamlit as st

        from erlens.core.workspace import Workspace
        from erlens.pages.widgets.shipped import show_shipped_offer

        st.session_state["offered"] = show_shipped_offer(Workspace())

    def offer():
        page = AppTest.from_function(script, default_timeout=30).run()
        return page.session_state["offered"], [button.label for button in page.button]

    assert offer() == (False, [])
    ship_run(trained, "run", starter_folder)
    plan_deletion(trained, "run-emt").carry_out(trained)
    assert offer() == (True, ["Install"])
    shipped.install_shipped_job(trained, silent)
    assert offer() == (False, [])

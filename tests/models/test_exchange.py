import shutil

import pytest
from huggingface_hub import constants

from erlens.commands.root import run
from erlens.core.model_library.importing import download_notice, import_models, opened_export
from erlens.core.store.models import (
    activate,
    active_models,
    deactivate,
    find_model,
)
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.models.exchange import pack
from erlens.models.registry import STARTER_FOLDER, encoder_path
from tests.models.hub import SMALL
from tests.models.support import add_head


@pytest.fixture
def colleague(tmp_path, monkeypatch, workspace):
    monkeypatch.setenv("ERLENS_HOME", str(tmp_path / "colleague"))
    return Workspace()


def test_a_head_travels_as_kilobytes_and_its_encoder_is_fetched(
    hub, workspace, colleague, tmp_path, capsys
):
    hub.add_kaiko()
    model = add_head(workspace, "mine")
    (tmp_path / "mine.erlens").write_bytes(content := pack(model))
    assert len(content) < 10_000
    shutil.rmtree(constants.HF_HUB_CACHE)
    hub.downloads.clear()
    assert "Kaiko non-commercial" in download_notice(opened_export(colleague, "a", content).models)
    assert hub.downloads == []
    assert run(["model", "import", str(tmp_path / "mine.erlens")]) == 0
    assert "MB from huggingface.co/1aurent" in capsys.readouterr().err
    copy = find_model(colleague, "mine")
    assert (copy.digest, copy.encoder.serialised()) == (model.digest, model.encoder.serialised())
    assert download_notice(opened_export(colleague, "a", content, "again").models) is None


def test_weights_given_as_a_file_are_not_passed_on_and_others_are_refused(
    hub, workspace, colleague, tmp_path
):
    files = hub.repositories[hub.add_kaiko()]
    (own := tmp_path / "own.safetensors").write_bytes(files["model.safetensors"])
    settings = {"weights": str(own), "encoder_arguments": SMALL}
    content = pack(model := add_head(workspace, "mine", settings=settings))
    assert (len(content) < 10_000, hub.downloads) == (True, [])
    files["model.safetensors"] = files["model.safetensors"][:-4] + bytes(4)
    with pytest.raises(UserError, match="not the file .* its maker"):
        import_models(colleague, "a", content)
    import_models(colleague, "a", content, weights=own)
    assert find_model(colleague, "mine").digest == model.digest


def test_a_head_on_the_starter_names_an_encoder_that_stays_shipped(workspace, colleague):
    content = pack(model := add_head(workspace, "mine", "starter"))
    assert len(content) < 10_000
    import_models(colleague, "a", content)
    assert find_model(colleague, "mine").digest == model.digest
    # Exported heads need it, so a new starter encoder is added beside this one.
    assert encoder_path(STARTER_FOLDER, "c2c5aa7a4276df73").exists()


def test_any_number_of_models_run_side_by_side(workspace, erlens, practice, tmp_path):
    for seed, name in enumerate(("ki67", "grade", "rival")):
        task = "er_activity" if name == "rival" else "other"
        add_head(workspace, name, "starter", seed, task=task, target=name)
        activate(workspace, name, beside=name == "rival")

    def layers(*names):
        return {k: m.card.name for k, m in active_models(workspace, True, names).items()}

    assert layers() == {
        "tumour": "starter-tumour",
        "mes_epi": "practice-mes-epi",
        "er_activity": "practice-er-activity",
        "er_activity_rival": "rival",
        "other": "ki67",
        "other_grade": "grade",
    }
    (result,) = erlens("analyse", practice, "--out", tmp_path)["slides"]
    assert len(set(result["scores"].values()) - {None}) == 5
    heading = (tmp_path / "practice" / "heatmap.csv").read_text().splitlines()[0]
    assert heading.endswith("er_activity,er_activity_rival,other,other_grade,counted")
    assert list(active_models(workspace, False)) == ["tumour", "mes_epi"], "synthetic on real"
    deactivate(workspace, "ki67")
    deactivate(workspace, "rival")
    assert {"ki67", "rival", "grade"} & set(erlens("model", "list")["in_use"]) == {"grade"}
    assert list(layers().values())[2:] == ["practice-er-activity", "grade"]
    assert list(layers("rival", "ki67").values())[2:] == ["rival", "ki67", "grade"]
    with pytest.raises(UserError, match="One tumour model"):
        activate(workspace, "starter-tumour", beside=True)
    with pytest.raises(UserError, match="not switched on"):
        deactivate(workspace, "ki67")

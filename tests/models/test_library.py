import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from erlens.commands.root import run
from erlens.core.model_library.importing import import_models
from erlens.core.store.encoders import find_encoder
from erlens.core.store.models import activate, active_models, add_model, library
from erlens.core.training.recipes import settings_for
from erlens.models.card import Measurement, ModelCard
from erlens.models.encoder import EncoderChoice
from erlens.models.errors import UserError
from erlens.models.exchange import pack
from erlens.models.networks import load_network
from erlens.models.registry import STARTER_FOLDER
from tests.browser.harness import ROOT


def measured(low, unit="patients", n=40, inside=True):
    return Measurement(
        what="",
        metric="AUC",
        value=0.7,
        interval=(low, 0.9),
        n=n,
        unit=unit,
        chance=0.5,
        in_population_of_use=inside,
    )


@pytest.mark.parametrize(
    ("performance", "level"),
    [
        ([], "failed"),
        ([measured(0.49)], "failed"),
        ([measured(0.6, "tiles"), measured(0.4, "tiles")], "failed"),
        ([measured(0.6, "tiles"), measured(0.49)], "map-only"),
        ([measured(0.6, "tiles"), measured(0.6, n=29)], "map-only"),
        ([measured(0.6, "tiles"), measured(0.6, inside=False)], "map-only"),
        ([measured(0.51)], "patient"),
    ],
)
def test_measurements_set_the_evidence_level(real_models, performance, level):
    fields = real_models["tumour"].card.model_dump() | {
        "performance": performance,
        "evidence": "patient",
    }
    assert ModelCard(**fields).evidence == level


def test_a_failed_model_cannot_be_made_active(workspace, real_models):
    good = real_models["mes_epi"]
    add_model(
        workspace,
        replace(good, card=good.card.model_copy(update={"name": "bad", "performance": ()})),
    )
    with pytest.raises(UserError, match="did not beat chance"):
        activate(workspace, "bad")


def test_a_model_travels_as_one_file(workspace, real_models):
    packed = pack(real_models["mes_epi"])
    with pytest.raises(UserError, match="already a model"):
        import_models(workspace, "a", packed)
    import_models(workspace, "a", packed, "My copy")
    activate(workspace, "my-copy")
    copy = active_models(workspace, False)["mes_epi"]
    assert (copy.card.name, copy.digest) == ("my-copy", real_models["mes_epi"].digest)
    for content, words in (
        (packed[:-10], "not an ERLens model"),
        (packed.replace(b'version\\":3', b'version\\":9'), "newer"),
    ):
        with pytest.raises(UserError, match=words):
            import_models(workspace, "a", content, "other")


def test_an_encoder_with_a_missing_layer_does_not_load(real_models):
    encoder = real_models["tumour"].encoder
    some = {name: value for name, value in encoder.tensors.items() if "conv_stem" not in name}
    with pytest.raises(UserError, match="do not fit"):
        load_network(replace(encoder, weights=some))


def test_the_starters(workspace):
    cards = {
        name: (model.card.evidence, model.card.synthetic)
        for name, model in library(workspace).items()
    }
    assert cards["starter-tumour"] == cards["starter-mes-epi"] == ("map-only", False)
    assert list(active_models(workspace, synthetic=False)) == ["tumour", "mes_epi"]
    assert len({model.encoder.digest for model in library(workspace).values()}) == 1
    assert sum(path.stat().st_size for path in STARTER_FOLDER.rglob("*")) < 20e6


def test_an_analysis_loads_no_telemetry_and_opens_no_connection(practice, tmp_path):
    script = f"""
import json, sys
used = []
outward = ("socket.connect", "socket.getaddrinfo")
sys.addaudithook(lambda event, _: event in outward and used.append(event))
from erlens.commands.root import run
assert run(["analyse", {str(practice)!r}, "--out", {str(tmp_path)!r}]) == 0
loaded = [name for name, module in sys.modules.items() if module]
print(json.dumps(used + [name for name in loaded if name.startswith("openvino_telemetry")]))
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert json.loads(output.splitlines()[-1]) == []


class Trap:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return self.marker.touch, ()


def test_a_model_file_cannot_run_code(workspace, tmp_path):
    trap = tmp_path / "weights.pth"
    torch.save({"state_dict": Trap(tmp_path / "ran")}, trap)
    with pytest.raises(UserError, match="not an ERLens model"):
        import_models(workspace, trap.name, trap.read_bytes())
    with pytest.raises(UserError, match="No pretrained weights"):
        find_encoder(workspace, EncoderChoice(encoder="test_resnet", weights=str(trap)))
    with pytest.raises(UserError, match="not valid"):
        settings_for("features", {"encoder_arguments": {"checkpoint_path": str(trap)}})
    assert not (tmp_path / "ran").exists()


def test_the_doctor_passes_a_sound_install_and_names_a_damaged_model(
    workspace, real_models, capsys
):
    assert run(["doctor"]) == 0
    assert re.search(
        r"device: .*\n.*openslide: 4.*\n.*GB free.*\n.*starter-tumour", capsys.readouterr().out
    )
    import_models(workspace, "a", pack(real_models["mes_epi"]), "mine")
    (workspace.models / "mine.safetensors").write_bytes(b"")
    assert run(["doctor"]) == 1
    assert re.search("PROBLEM workspace: A model .*mine.json was damaged", capsys.readouterr().out)

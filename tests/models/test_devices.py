"""Choosing a device, on a computer that only pretends to have a GPU."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from erlens.core.logs import place_of
from erlens.models import devices
from erlens.models.catalogue import CATALOGUE
from erlens.models.encoder import EncoderSpec
from erlens.models.errors import UserError
from erlens.models.networks import EncoderNetwork, FieldOutputs, build_backbone

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def computer(monkeypatch):
    def set_up(available, fault=None, cuda="13.0"):
        def try_tile(device):
            if fault:
                raise RuntimeError(f"{fault}\nMore lines")

        monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
        monkeypatch.setattr(torch.mps, "is_available", lambda: False)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(devices, "_try_tile", try_tile)
        monkeypatch.setattr(devices, "_has_driver", lambda: True)
        monkeypatch.setattr(devices.shutil, "which", str)
        devices._working_device.cache_clear()

    for name in ("ERLENS_DEVICE", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)
    yield set_up
    devices._working_device.cache_clear()


@pytest.mark.parametrize(
    ("state", "said"),
    [
        ((True, NO_KERNEL), "no kernel image.*Install a PyTorch build"),
        ((True, "CUDA error: out of memory"), "memory is full"),
        ((False, None, None), "CPU only. Install a PyTorch build"),
        ((False,), "Update NVIDIA's driver"),
    ],
)
def test_a_gpu_that_cannot_work_gives_way_to_the_cpu(computer, erlens, monkeypatch, state, said):
    computer(*state)
    name, reason = devices.choose_device()
    assert name == "cpu" and reason in erlens("doctor")["device"]["detail"]
    monkeypatch.setenv("ERLENS_DEVICE", "cuda")
    with pytest.raises(UserError, match=said):
        devices.best_device()


def test_a_working_or_hidden_gpu_needs_no_word(computer, monkeypatch):
    computer(True)
    assert devices.choose_device() == ("cuda", "")
    computer(False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert devices.choose_device() == ("cpu", "")


def test_the_log_has_a_gpus_words_and_no_others():
    assert place_of(RuntimeError(f"{NO_KERNEL}\nMore lines")).endswith(NO_KERNEL)
    assert place_of(RuntimeError("Patient 7 has no CUDA error")).endswith("RuntimeError")


class OneDevice(TorchDispatchMode):
    """The meta device by itself lets some operations mix in a tensor from the CPU."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [each for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)]
        assert len({each.device for each in tensors if each.ndim}) <= 1, operation
        return operation(*args, **kwargs or {})


def run_on_meta(spec, change=lambda network: None):
    # Only the backbone is made there, so that the rest has to be moved as it is for a GPU.
    with torch.device("meta"):
        backbone = build_backbone(spec)
    network = devices.placed(FieldOutputs(EncoderNetwork(spec, backbone)), "meta").train()
    change(network.network)
    fields = torch.empty(2, spec.tile_px, spec.tile_px, 3, dtype=torch.uint8, device="meta")
    with OneDevice():
        sum(output.sum() for output in network(fields)).backward()
    assert any(weights.grad is not None for weights in network.parameters())


def spec_of(architecture, **more):
    plain = {"mpp": 0.5, "tile_px": 224, "mean": (0.5,) * 3, "std": (0.5,) * 3}
    return EncoderSpec(architecture=architecture, **plain | more)


@pytest.mark.parametrize("name", [name for name, e in CATALOGUE.items() if e.repository])
def test_each_catalogue_encoder_keeps_to_its_device(name):
    entry = CATALOGUE[name]
    # A transformer's blocks are all alike.
    shallow = {"img_size": 224, "depth": 1} if "vit" in entry.architecture else {}
    more = {"feature_level": entry.feature_level, "output": entry.output}
    run_on_meta(spec_of(entry.architecture, arguments=entry.arguments | shallow, **more))


def test_the_starter_and_the_papers_networks_keep_to_their_device(real_models):
    run_on_meta(real_models["tumour"].encoder.spec)
    run_on_meta(spec_of("tf_efficientnetv2_b2", output="grid"))
    run_on_meta(spec_of("resnet101", whole_slide=True, output="mean"))


def test_a_tensor_left_on_the_cpu_is_caught():
    def leave(network):
        network.mean = torch.zeros(3, 1, 1)

    with pytest.raises(AssertionError, match="sub"):
        run_on_meta(spec_of("resnet18"), leave)

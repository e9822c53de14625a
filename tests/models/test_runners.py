"""The GPU's safeguards, which run alike on the CPU."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from erlens.models.errors import UserError
from erlens.models.torch_runner import TorchRunner


@pytest.fixture
def tiles(drawing):
    return np.stack([drawing.pixels[1024:1088, x : x + 64] for x in range(1024, 1472, 64)])


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB."),
        RuntimeError("MPS backend out of memory (MPS allocated: 9.0 GB)"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_the_batch_shrinks_until_it_fits(real_models, tiles, error):
    runner = TorchRunner(real_models["tumour"].encoder, "cpu", "float32")
    expected, network, sizes = runner(tiles), runner._network, []

    def cramped(batch, room=2):
        sizes.append(len(batch))
        if len(batch) > room:
            raise error
        return network(batch)

    runner._fits, runner._network = 8, cramped
    assert np.abs(runner(tiles) - expected).max() < 1e-3
    assert sizes == [7, 3, *[1] * 7]
    runner._network = lambda batch: cramped(batch, room=0)
    with pytest.raises(UserError, match="no memory for one tile"):
        runner(tiles)


@pytest.mark.parametrize(("gain", "kept"), [(1, "float16"), (1e6, "float32")])
def test_float16_is_kept_only_if_it_agrees_with_float32(real_models, tiles, gain, kept):
    encoder = real_models["tumour"].encoder
    stem = {name: gain * values for name, values in encoder.tensors.items() if "conv_stem" in name}
    encoder = type(encoder)(encoder.spec, encoder.tensors | stem)
    runner = TorchRunner(encoder, "cpu", "float16")
    assert np.isfinite(runner(tiles[:2])).all()
    assert runner.device == f"CPU, {kept}"


def test_one_thread_launches_whoever_asks(real_models, tiles):
    runner, launchers = TorchRunner(real_models["tumour"].encoder, "cpu", "float32"), set()
    runner._network.register_forward_hook(lambda *_: launchers.add(threading.current_thread()))
    for _ in range(3):
        with ThreadPoolExecutor(2) as slide:
            list(slide.map(runner, [tiles[:1]] * 2))
    assert len(launchers) == 1


def test_no_memory_at_loading_is_explained(real_models, monkeypatch):
    def full(*_, **__):
        raise RuntimeError("MPS backend out of memory")

    monkeypatch.setattr(torch.nn.Module, "to", full)
    with pytest.raises(UserError, match="no memory for"):
        TorchRunner(real_models["tumour"].encoder, "cpu", "float32")

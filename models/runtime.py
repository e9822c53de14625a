"""Runs a trunk on the best device at hand. torch is imported only once a network is needed."""

import os
import sys
import threading
from pathlib import Path
from types import ModuleType
from typing import Literal, Protocol

import numpy as np

from models.errors import UserError
from models.registry import TrunkWeights
from models.storage import replacing

# Features are kept on an 8x8 grid per tile: half a map cell, so a window can centre on a cell.
GRID = 8
# NVIDIA, AMD, and either under WSL.
_GPU_DRIVERS = ("nvidiactl", "kfd", "dxg")
Precision = Literal["auto", "float32"]


class Runner(Protocol):
    """Tiles (N, H, W, 3; uint8) to pooled features (N, GRID, GRID, C); thread-safe."""

    device: str
    batch_size: int

    def __call__(self, tiles: np.ndarray) -> np.ndarray: ...


def best_device() -> str:
    asked = os.environ.get("ERLENS_DEVICE", "").lower()
    present = {"cpu": True}
    # Importing torch takes seconds, which a Linux computer with no GPU driver can be spared.
    if sys.platform != "linux" or any(Path("/dev", name).exists() for name in _GPU_DRIVERS):
        import torch

        present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available()} | present
    if asked and not present.get(asked):
        choices = ", ".join(name for name, there in present.items() if there)
        raise UserError(f"ERLENS_DEVICE is '{asked}', which is not here. Set it to: {choices}.")
    return asked or next(name for name, there in present.items() if there)


class TorchRunner:
    def __init__(self, trunk: TrunkWeights, device: str, precision: Precision) -> None:
        import torch

        from models.networks import PooledFeatures, load_trunk

        cuda = device == "cuda"
        self._device = device
        self._bf16 = precision == "auto" and cuda and torch.cuda.is_bf16_supported(False)
        if cuda and precision == "float32":
            torch.backends.cudnn.allow_tf32 = False
        network = PooledFeatures(load_trunk(trunk.spec, trunk.tensors), GRID).eval()
        self._network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        name = torch.cuda.get_device_name() if cuda else {"mps": "Apple GPU", "cpu": "CPU"}[device]
        self.device = f"{name}, {'bf16' if self._bf16 else 'float32'}"
        self.batch_size = {"cuda": 16, "mps": 8, "cpu": 1}[device]
        self._one_batch_at_a_time = threading.Lock()

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        import torch

        precision = torch.autocast(self._device, torch.bfloat16, self._bf16)
        with self._one_batch_at_a_time, torch.inference_mode(), precision:
            return self._network(torch.from_numpy(tiles).to(self._device)).cpu().numpy()


class OpenVinoRunner:
    """The same torch module, compiled for the CPU: several times faster than eager torch."""

    batch_size = 1

    def __init__(self, trunk: TrunkWeights, precision: Precision, cache: Path | None) -> None:
        openvino = _import_openvino()
        core = openvino.Core()
        native = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        bf16 = precision == "auto" and native
        self.device = f"CPU, {'bf16' if bf16 else 'float32'}"
        # Converting takes seconds, most of them to import timm; a stored copy loads at once.
        stem = f"{trunk.digest[:24]}-{GRID}-{openvino.__version__.split('-')[0]}"
        stored = cache / f"{stem}.xml" if cache else None
        if stored and not stored.exists():
            with replacing(stored) as xml, replacing(stored.with_suffix(".bin")) as weights:
                openvino.serialize(self._convert(trunk), xml, weights)
        graph = core.read_model(stored) if stored else self._convert(trunk)
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if bf16 else "f32",
            # A tile to a core stays in that core's cache, and needs no synchronising.
            "NUM_STREAMS": str(os.cpu_count() or 1),
            "ENABLE_CPU_PINNING": False,
        }
        self._compiled = core.compile_model(graph, "CPU", settings)
        self._thread = threading.local()

    @staticmethod
    def _convert(trunk: TrunkWeights) -> object:
        import torch

        from models.networks import PooledFeatures, load_trunk

        network = PooledFeatures(load_trunk(trunk.spec, trunk.tensors), GRID).eval()
        tile = torch.zeros(1, trunk.spec.tile_px, trunk.spec.tile_px, 3, dtype=torch.uint8)
        program = torch.export.export(network, (tile,))
        return _import_openvino().convert_model(program, input=[list(tile.shape)])

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        if not hasattr(self._thread, "request"):
            self._thread.request = self._compiled.create_infer_request()
        request = self._thread.request
        return np.concatenate([request.infer(tile[None], share_inputs=True)[0] for tile in tiles])


def _import_openvino() -> ModuleType:
    # With its telemetry package unimportable, OpenVINO falls back to a stub that sends nothing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


_runners: dict[tuple[str, Precision], Runner] = {}


def runner_for(trunk: TrunkWeights, precision: Precision, cache: Path | None = None) -> Runner:
    """Kept for the life of the process, so that a second slide starts at once."""
    key = (trunk.digest, precision)
    if key not in _runners:
        device = best_device()
        _runners[key] = (
            OpenVinoRunner(trunk, precision, cache)
            if device == "cpu"
            else TorchRunner(trunk, device, precision)
        )
    return _runners[key]

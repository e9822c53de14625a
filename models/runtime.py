"""Runs an encoder on the best device at hand. torch is imported only once a network is needed."""

import os
import sys
import threading
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Literal

import numpy as np

from erlens.models.errors import UserError
from erlens.models.registry import Encoder

# NVIDIA, AMD, and either under WSL.
_GPU_DRIVERS = ("nvidiactl", "kfd", "dxg")
Precision = Literal["auto", "float32", "float16"]


class Runner(ABC):
    """Fields (N, H, W, 3; uint8) to pooled features (N, side, side, C); thread-safe."""

    batch_size: int

    @property
    @abstractmethod
    def device(self) -> str: ...

    @abstractmethod
    def outputs(self, tiles: np.ndarray) -> list[np.ndarray]:
        """The features, then the nucleus decoder's logits if the encoder has one."""

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        return self.outputs(tiles)[0]


def cores() -> int:
    """Those that this process may use: a cluster's node has many more than a job is given."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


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


_runners: dict[tuple[str, Precision], Runner] = {}
_loading = threading.Lock()


def runner_for(encoder: Encoder, precision: Precision, cache: Path | None = None) -> Runner:
    """Kept for the life of the process, so that a second slide starts at once."""
    key = (encoder.digest, precision)
    with _loading:
        if key not in _runners:
            _runners[key] = _new_runner(encoder, precision, cache)
    return _runners[key]


def _new_runner(encoder: Encoder, precision: Precision, cache: Path | None) -> Runner:
    if (device := best_device()) == "cpu":
        from erlens.models.openvino_runner import OpenVinoRunner

        return OpenVinoRunner(encoder, precision, cache)
    from erlens.models.torch_runner import TorchRunner

    return TorchRunner(encoder, device, precision)

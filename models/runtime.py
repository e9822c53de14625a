"""Runs an encoder on the best device at hand. torch is imported only once a network is needed."""

import threading
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Literal

import numpy as np

from erlens.models.devices import best_device
from erlens.models.registry import Encoder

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

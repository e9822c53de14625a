"""An encoder on a GPU. Tiles travel as bytes, and are normalised on the device."""

import threading

import numpy as np
import torch

from erlens.models.errors import UserError
from erlens.models.networks import FieldOutputs, load_network
from erlens.models.registry import Encoder
from erlens.models.runtime import Precision, Runner

_NAMES = {torch.bfloat16: "bf16", torch.float16: "float16", torch.float32: "float32"}
# float16 overflows on some weights, so it is compared with float32 before it is trusted.
_TILES_COMPARED, _MOST_RELATIVE_ERROR = 48, 0.02


class TorchRunner(Runner):
    def __init__(self, encoder: Encoder, device: str, precision: Precision) -> None:
        cuda = device == "cuda"
        self._device = device
        self._type = torch.float16 if precision == "float16" else torch.float32
        if cuda and precision == "auto":
            self._type = torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16
        if cuda and precision == "float32":
            torch.backends.cudnn.allow_tf32 = False
        network = FieldOutputs(load_network(encoder)).eval()
        self._network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._name = (
            torch.cuda.get_device_name() if cuda else {"mps": "Apple GPU"}.get(device, "CPU")
        )
        self.batch_size = {"cuda": 32, "mps": 8, "cpu": 1}[device]
        self._fits = self.batch_size
        self._compared = 0
        self._launching = threading.Lock()
        self._copies = torch.cuda.Stream() if cuda else None

    @property
    def device(self) -> str:
        return f"{self._name}, {_NAMES[self._type]}"

    def outputs(self, tiles: np.ndarray) -> list[np.ndarray]:
        parts = []
        while len(tiles):
            batch = tiles[: self._fits]
            try:
                parts.append(self._checked(batch))
                tiles = tiles[len(batch) :]
            except torch.OutOfMemoryError as error:
                if len(batch) == 1:
                    raise UserError(
                        "The GPU has no memory for one tile. Close other programs that use it, "
                        "or set ERLENS_DEVICE=cpu."
                    ) from error
                self._fits = min(self._fits, len(batch) // 2)
        return [np.concatenate(output) for output in zip(*parts, strict=True)]

    def _checked(self, tiles: np.ndarray) -> list[np.ndarray]:
        features, *_ = outputs = self._run(tiles, used := self._type)
        trusted = self._compared >= _TILES_COMPARED
        if used != torch.float16 or (trusted and np.isfinite(features).all()):
            return outputs
        exact, *_ = outputs = self._run(tiles, torch.float32)
        self._compared += len(tiles)
        # Written so that NaN fails it too.
        if not np.abs(features - exact).mean() <= _MOST_RELATIVE_ERROR * np.abs(exact).mean():
            self._type = torch.float32
        return outputs

    @torch.inference_mode()
    def _run(self, tiles: np.ndarray, kind: torch.dtype) -> list[np.ndarray]:
        precision = torch.autocast(self._device, kind, enabled=kind != torch.float32)
        if self._copies is None:
            with self._launching, precision:
                outputs = self._network(torch.from_numpy(tiles).to(self._device))
                return [output.cpu().numpy() for output in outputs]
        # From pinned memory and on a stream of its own, the copy overlaps other threads' batches.
        pinned = torch.from_numpy(tiles).pin_memory()
        with torch.cuda.stream(self._copies):
            pixels = pinned.to(self._device, non_blocking=True)
            arrived = self._copies.record_event()
        with self._launching, precision:
            compute = torch.cuda.current_stream()
            compute.wait_event(arrived)
            pixels.record_stream(compute)
            outputs = [output.to("cpu", non_blocking=True) for output in self._network(pixels)]
            returned = compute.record_event()
        returned.synchronize()
        return [output.numpy() for output in outputs]

"""An encoder on a GPU. Tiles travel as bytes, and are normalised on the device."""

import numpy as np
import torch

from erlens.models.devices import GPU_THREAD, needing_memory, out_of_memory, placed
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
        with needing_memory(encoder.spec.title):
            self._network = placed(network, device)
        self._name = (
            torch.cuda.get_device_name() if cuda else {"mps": "Apple GPU"}.get(device, "CPU")
        )
        self.batch_size = {"cuda": 32, "mps": 8, "cpu": 1}[device]
        self._fits = self.batch_size
        self._compared = 0
        self._copies = torch.cuda.Stream() if cuda else None

    @property
    def device(self) -> str:
        return f"{self._name}, {_NAMES[self._type]}"

    @needing_memory("one tile")
    def outputs(self, tiles: np.ndarray) -> list[np.ndarray]:
        parts = []
        while len(tiles):
            batch = tiles[: self._fits]
            try:
                parts.append(self._checked(batch))
                tiles = tiles[len(batch) :]
            except RuntimeError as error:
                if len(batch) == 1 or not out_of_memory(error):
                    raise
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

    def _run(self, tiles: np.ndarray, kind: torch.dtype) -> list[np.ndarray]:
        pixels = torch.from_numpy(tiles)
        # The callers' threads do the slow parts, so that one batch is sent while another runs.
        pixels = pixels if self._copies is None else pixels.pin_memory()
        outputs, returned = GPU_THREAD.submit(self._launch, pixels, kind).result()
        if returned is not None:
            returned.synchronize()
        return [output.numpy() for output in outputs]

    @torch.inference_mode()
    def _launch(
        self, pixels: torch.Tensor, kind: torch.dtype
    ) -> tuple[list[torch.Tensor], torch.cuda.Event | None]:
        """On CUDA, the outputs are filled once the event has passed."""
        with torch.autocast(self._device, kind, enabled=kind != torch.float32):
            if self._copies is None:
                return [output.cpu() for output in self._network(pixels.to(self._device))], None
            with torch.cuda.stream(self._copies):
                pixels = pixels.to(self._device, non_blocking=True)
            compute = torch.cuda.current_stream()
            compute.wait_stream(self._copies)
            pixels.record_stream(compute)
            outputs = [output.to("cpu", non_blocking=True) for output in self._network(pixels)]
        # A thread that waits for a blocking event sleeps, and leaves its core to decode tiles.
        return outputs, compute.record_event(torch.cuda.Event(blocking=True))

"""An encoder on the CPU."""

import sys
import threading
from pathlib import Path
from types import ModuleType

import numpy as np

from erlens.models.devices import cores
from erlens.models.encoder import GRID
from erlens.models.errors import UserError
from erlens.models.registry import Encoder
from erlens.models.runtime import Precision, Runner
from erlens.models.storage import replacing


class OpenVinoRunner(Runner):
    """The same torch module, compiled for the CPU: several times faster than eager torch."""

    batch_size = 1

    def __init__(self, encoder: Encoder, precision: Precision, cache: Path | None) -> None:
        openvino = _import_openvino()
        core = openvino.Core()
        native = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        bf16 = precision == "auto" and native
        self._device = f"CPU, {'bf16' if bf16 else 'float32'}"
        # Converting takes seconds, most of them to import timm; a stored copy loads at once.
        stem = f"{encoder.digest[:24]}-{GRID}-{openvino.__version__.split('-')[0]}"
        stored = cache / f"{stem}.xml" if cache else None
        if stored and not stored.exists():
            with replacing(stored) as xml, replacing(stored.with_suffix(".bin")) as weights:
                converted = self._convert(encoder)
                try:
                    openvino.serialize(converted, xml, weights)
                except RuntimeError as error:
                    raise UserError(f"{cache} cannot be written. Check the disk's room.") from error
        graph = core.read_model(stored) if stored else self._convert(encoder)
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if bf16 else "f32",
            # A tile to a core stays in that core's cache, and needs no synchronising.
            "NUM_STREAMS": str(cores()),
            "ENABLE_CPU_PINNING": False,
        }
        self._compiled = core.compile_model(graph, "CPU", settings)
        self._thread = threading.local()

    @property
    def device(self) -> str:
        return self._device

    @staticmethod
    def _convert(encoder: Encoder) -> object:
        import torch

        from erlens.models.networks import FieldOutputs, load_network

        network = FieldOutputs(load_network(encoder)).eval()
        tile = torch.zeros(1, encoder.spec.tile_px, encoder.spec.tile_px, 3, dtype=torch.uint8)
        program = torch.export.export(network, (tile,))
        return _import_openvino().convert_model(program, input=[list(tile.shape)])

    def outputs(self, tiles: np.ndarray) -> list[np.ndarray]:
        if not hasattr(self._thread, "request"):
            self._thread.request = self._compiled.create_infer_request()
        request = self._thread.request
        each = [request.infer(tile[None], share_inputs=True).to_tuple() for tile in tiles]
        return [np.concatenate(output) for output in zip(*each, strict=True)]


def _import_openvino() -> ModuleType:
    # With its telemetry package unimportable, OpenVINO falls back to a stub that sends nothing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino

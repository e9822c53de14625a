"""The EMT paper's network with random weights, which are for timing and score nothing."""

import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from erlens.core.analysis.pipeline import analyse_slide
from erlens.core.analysis.scores import score
from erlens.core.slides.slide import Slide
from erlens.core.store.models import active_models
from erlens.core.workspace import Workspace
from erlens.models.card import TASKS
from erlens.models.exchange import pack, unpack
from erlens.models.registry import Encoder, Head, Model, ModelSet
from erlens.models.runtime import runner_for

Result = TypeVar("Result")


class Timed(NamedTuple):
    seconds: float
    tiles: int
    tissue_mm2: float
    peak_gb: float
    device: str

    @property
    def ms_a_tile(self) -> float:
        return 1000 * self.seconds / self.tiles


def paper_network(heads: int) -> ModelSet:
    kept = Workspace().root / "random.erlens"
    if not kept.exists():
        _in_own_process(_build, kept)
    return dict.fromkeys(TASKS[:heads], _unpacked(kept))


def _unpacked(path: Path) -> Model:
    card, head, _, encoder = unpack(path.name, path.read_bytes()).models[0]
    assert encoder is not None
    return Model(card, encoder, head)


def timed_analysis(path: Path, heads: int = 1) -> Timed:
    """In a fresh process, from opening the slide and loading the network to the score."""
    paper_network(heads)
    return _in_own_process(_analyse, path, heads)


def _in_own_process(work: Callable[..., Result], *arguments: object) -> Result:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def _analyse(path: Path, heads: int) -> Timed:
    models, started = paper_network(heads), time.perf_counter()
    result = score(analyse_slide(Slide.open(path), models, cache=Workspace().cache))
    seconds = time.perf_counter() - started
    return Timed(seconds, result.tiles, result.tissue_mm2, _peak_gb(), result.device or "")


def _peak_gb() -> float:
    """From Linux's own record, as getrusage would count the parent's memory too."""
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(peak[1]) * 1024 / 1e9 if peak else np.nan


def _build(path: Path) -> None:
    import timm
    import torch

    from erlens.models.networks import EncoderNetwork

    workspace = Workspace()
    card = active_models(workspace, synthetic=False)["tumour"].card
    changes = {
        "architecture": "tf_efficientnetv2_b2",
        "feature_level": None,
        "squeeze_excite": True,
    }
    spec = card.encoder.model_copy(update=changes)
    network = EncoderNetwork(spec, timm.create_model(spec.architecture))
    # Unless batch norm has seen pixels, activations shrink to denormals, which CPUs handle slowly.
    with torch.no_grad():
        for _ in range(30):
            network.train()(torch.randint(256, (2, 3, 128, 128)))
    encoder = Encoder(spec, network.weights())
    head = Head(np.full(network.channels, 1e-3, np.float32), 0)
    path.write_bytes(pack(Model(card.model_copy(update={"encoder": spec}), encoder, head)))
    runner_for(_unpacked(path).encoder, "auto", workspace.cache)

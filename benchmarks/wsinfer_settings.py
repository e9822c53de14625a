"""WSInfer at its best on this computer."""

from functools import partial
from pathlib import Path

from benchmarks.other_programs import Runs, best_setting, run_peer
from benchmarks.slides import BIOPSY, SOLID, repeated
from erlens.models.devices import best_device, cores


def best_wsinfer(network: str, side: int) -> tuple[str, int]:
    """Its batch, workers, speedup and reader, tried on `side` pixels square of solid tissue."""
    gpu = best_device() != "cpu"
    choices = (
        (16, 32, 64) if gpu else (1, 2, 4, 16),
        sorted({0, 1, cores() // 2, cores()}),
        ("plain", "speedup"),
        ("openslide", "tiffslide"),
    )
    sample = repeated(BIOPSY, *[40_480 if gpu else side] * 2, SOLID)
    return best_setting(choices, partial(run_wsinfer, network, sample, 0))


def run_wsinfer(network: str, slide: Path, overlap: float, *settings: str) -> Runs:
    return run_peer("wsinfer", network, slide.parent, overlap, *settings)

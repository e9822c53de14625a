"""ERLens against WSInfer, on the same network and the same slides."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.network import timed_analysis
from benchmarks.other_programs import Runs, best_setting, run_peer
from benchmarks.slides import BIOPSY, JPEG_2000, SKIN_20X, SOLID, large_slide, repeated
from erlens.models.devices import best_device, cores

_CELL_MM2 = 0.064**2


def run() -> Iterator[str]:
    setting, tried = _best_setting()
    yield f"WSInfer's best of {tried} settings (batch, workers, speedup, reader): {setting}"
    slides = {
        "100,000 x 80,000 at 40x": large_slide(),
        "The biopsy": repeated(BIOPSY, 43_920, 17_280),
        "20x JPEG": repeated(SKIN_20X, 8640, 8640),
        "JPEG 2000": repeated(JPEG_2000, 8704, 6656),
    }
    timed = {}
    for name, path in slides.items():
        ours = timed[name] = timed_analysis(path)
        seconds, tiles = _wsinfer(path, 0, setting)[setting]
        theirs = 1000 * seconds / tiles
        yield (
            f"{name}: {ours.ms_a_tile:.1f} ms a tile over {ours.tiles:,} on {ours.device}; "
            f"WSInfer {theirs:.1f} ms over {tiles:,}; {theirs / ours.ms_a_tile:.2f}x a tile, "
            f"{seconds / ours.seconds:.2f}x a slide"
        )
    large, small, *_ = timed.values()
    yield (
        f"{large.tissue_mm2 / small.tissue_mm2:.1f} times the tissue: "
        f"{large.seconds / small.seconds:.1f} times the time, peak memory {large.peak_gb:.2f} GB"
    )
    seconds, windows = _wsinfer(repeated(BIOPSY, 3840, 3840, SOLID), 0.75, setting)[setting]
    theirs = seconds / (windows * _CELL_MM2)
    solid = timed_analysis(repeated(BIOPSY, 24_288, 16_192, SOLID))
    for name, ours in (("solid tissue", solid), ("the large slide's thin cores", large)):
        rate = ours.seconds / ours.tissue_mm2
        yield (
            f"Stride-128 heatmap of {name}: {rate:.2f} s a mm2; WSInfer {theirs:.1f} s "
            f"(over {windows} windows); {theirs / rate:.0f}x"
        )


def _best_setting() -> tuple[str, int]:
    gpu = best_device() != "cpu"
    choices = (
        (16, 32, 64) if gpu else (1, 2, 4, 16),
        sorted({0, 1, cores() // 2, cores()}),
        ("plain", "speedup"),
        ("openslide", "tiffslide"),
    )
    sample = repeated(BIOPSY, *[40_480 if gpu else 7084] * 2, SOLID)
    return best_setting(choices, partial(_wsinfer, sample, 0))


def _wsinfer(slide: Path, overlap: float, *settings: str) -> Runs:
    return run_peer("wsinfer", slide.parent, overlap, *settings)

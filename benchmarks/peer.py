"""ERLens against WSInfer, on the same network and the same slides."""

from collections.abc import Iterator

from benchmarks.network import timed_analysis
from benchmarks.slides import BIOPSY, JPEG_2000, SKIN_20X, SOLID, large_slide, repeated
from benchmarks.wsinfer_settings import best_wsinfer, run_wsinfer

_CELL_MM2 = 0.064**2


def run() -> Iterator[str]:
    setting, tried = best_wsinfer("paper", 7084)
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
        seconds, tiles = run_wsinfer("paper", path, 0, setting)[setting]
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
    seconds, windows = run_wsinfer("paper", repeated(BIOPSY, 3840, 3840, SOLID), 0.75, setting)[
        setting
    ]
    theirs = seconds / (windows * _CELL_MM2)
    solid = timed_analysis(repeated(BIOPSY, 24_288, 16_192, SOLID))
    for name, ours in (("solid tissue", solid), ("the large slide's thin cores", large)):
        rate = ours.seconds / ours.tissue_mm2
        yield (
            f"Stride-128 heatmap of {name}: {rate:.2f} s a mm2; WSInfer {theirs:.1f} s "
            f"(over {windows} windows); {theirs / rate:.0f}x"
        )

"""What the benchmarks share."""

import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

DATA = Path(os.environ.get("ERLENS_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The median of several runs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)

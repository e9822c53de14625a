"""An analysis under way, written to disk for the viewer to draw."""

import time
from collections.abc import Callable
from pathlib import Path

from erlens.core.analysis.result import Analysis, save_analysis

_LEAST_SECONDS = 0.5
# A large slide's maps take longer to write, and are written less often.
_MOST_SHARE_OF_TIME = 0.02


def checkpoint_path(result: Path) -> Path:
    return result.with_name(f".live-{result.name}")


def checkpoint_writer(result: Path) -> Callable[[Analysis], None]:
    due, scores = 0.0, 0

    def write(analysis: Analysis) -> None:
        nonlocal due, scores
        started = time.monotonic()
        if started >= due or len(analysis.about.provisional) > scores:
            scores = len(analysis.about.provisional)
            save_analysis(analysis, checkpoint_path(result), finished=False)
            now = time.monotonic()
            due = now + max(_LEAST_SECONDS, (now - started) / _MOST_SHARE_OF_TIME)

    return write

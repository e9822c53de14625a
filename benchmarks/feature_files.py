"""Training on large synthetic feature files: the time and the peak memory of the command."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

import h5py
import numpy as np
import psutil

from erlens.core.workspace import Workspace

# A thousand files of full size would fill 123 GB, so that many are small.
COHORTS, WIDTH = ((40, 20_000), (1000, 500)), 1536


def run() -> Iterator[str]:
    rng = np.random.default_rng(0)
    for count, tiles in COHORTS:
        (folder := Workspace().root / f"features-{count}").mkdir()
        noise, rows = rng.standard_normal((2 * tiles, WIDTH), np.float32), ["patient,signal"]
        for number, value in enumerate(rng.standard_normal(count, np.float32)):
            with h5py.File(folder / f"P{number}.h5", "w") as file:
                file["features"] = noise[rng.permutation(2 * tiles)[:tiles]] + value / 10
            rows.append(f"P{number},{value}")
        (labels := folder.with_suffix(".csv")).write_text("\n".join(rows))
        command = [sys.executable, "-m", "erlens.cli", "train", "--name", folder.name]
        command += ["--inputs", str(folder), "--labels", str(labels), "--target", "signal"]
        plan = subprocess.run([*command, "--check"], capture_output=True, text=True, check=True)
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        assert process.returncode == 0
        yield (
            f"{count:,} files of {tiles:,} x {WIDTH:,}: {time.perf_counter() - started:.0f} s, "
            f"peak memory {peak / 1e9:.2f} GB. {plan.stdout.splitlines()[-1]}"
        )

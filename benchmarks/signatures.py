"""A cohort of TCGA's size scored by the background worker, from a text file."""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
import psutil

from benchmarks.timing import DATA
from erlens.core import jobs
from erlens.core.molecular.labelling import signatures_job
from erlens.core.workspace import Workspace

GENES, SAMPLES = 60_000, 1200


def run() -> Iterator[str]:
    workspace, rng = Workspace(), np.random.default_rng(0)
    counts = pd.read_csv(DATA / "tcga" / "counts_115_patients.tsv.gz", sep="\t", index_col=0)
    # The rest stand for non-coding genes, most of which are barely expressed.
    others = counts.sample(GENES - len(counts), replace=True, random_state=0)
    others.index = pd.Index([f"LINC9{number}" for number in range(len(others))])
    counts = pd.concat([counts, others * rng.random((len(others), 1)) ** 16])
    resampled = counts.to_numpy()[:, rng.integers(counts.shape[1], size=SAMPLES)]
    matrix = pd.DataFrame(rng.poisson(resampled + 0.02), counts.index).add_prefix("synthetic-")
    path = workspace.root / "counts.tsv"
    matrix.to_csv(path, sep="\t")
    started, peak = time.perf_counter(), 0
    jobs.submit(
        workspace, "scores", signatures_job, "long", expression=str(path), out=f"{path}.csv"
    )
    worker = psutil.Process().children()[-1]
    while (job := jobs.find(workspace, "scores")) and job.active:
        peak = max(peak, worker.memory_info().rss)
        time.sleep(0.05)
    yield (
        f"{len(matrix):,} genes by {SAMPLES:,} samples: {job and job.state} in "
        f"{time.perf_counter() - started:.0f} s, peak memory {peak / 1e9:.2f} GB"
    )

"""A full rehearsal of the TCGA build, against a stand-in of the GDC. It takes half an hour."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator

import numpy as np

import erlens
from benchmarks.timing import DATA
from erlens.core.cohorts.cohort import save_cohort
from erlens.core.cohorts.library import open_cohort
from erlens.core.training import runs
from erlens.core.training.presets import BUILD, TCGA_FIELDS
from erlens.core.workspace import Workspace
from erlens.models.catalogue import CATALOGUE
from tests.sources.rehearsal import FAULT_RATES, add_rehearsal, diagnostic_slides
from tests.sources.services import Services

# The one ViT-S that the tests can fetch. It has more tokens and smaller fields than the default.
ENCODER = "dinov2-small"


def run() -> Iterator[str]:
    workspace = Workspace()
    with Services() as services:
        slides = add_rehearsal(services, DATA, diagnostic_slides(DATA))
        services.latency, services.bits_per_second = 0.1, 100e6
        services.fault_rates, services.retry_after = FAULT_RATES, 1
        os.environ.update(services.environment)
        yield (
            f"{len(slides):,} slides of {slides['file_size'].sum() / 1e12:.2f} TB: "
            f"{slides['jpeg_2000'].sum()} in JPEG 2000, {slides['no_scale'].sum()} with no scale"
        )
        started = time.perf_counter()
        options = ["--preset", BUILD, "--name", "tcga", "--set", f"encoder={ENCODER}", "--json"]
        command = [sys.executable, "cli.py", "train", *options]
        result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        gigabytes = services.bytes_sent / 1e9 + CATALOGUE[ENCODER].megabytes / 1e3
        memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
        yield (
            f"{(time.perf_counter() - started) / 60:.1f} min, {gigabytes:.2f} GB in "
            f"{len(services.requests):,} requests, at most {services.most_open} at once; "
            f"{memory:.2f} GB of memory"
        )
        sizes = np.array([np.load(bag)["about"][0] for bag in workspace.cache.glob("bags/*.npz")])
        yield (
            f"{(sizes >= TCGA_FIELDS[BUILD]).sum():,} slides gave their quota, "
            f"{(sizes < TCGA_FIELDS[BUILD]).sum()} fewer, and {len(result['skipped'])} were skipped"
        )
        for outcome in result["outcomes"]:
            yield f"{outcome['target']}: {outcome['evidence']}, r {outcome['pearson_r']:.2f}"
        yield from _controls(workspace, dict(slides.groupby("site")["source"].first()))


def _controls(workspace: Workspace, sources: dict[str, int]) -> Iterator[str]:
    """On the features that the build has read."""
    built, rng = runs.find_run(workspace, "tcga"), np.random.default_rng(0)
    assert built and built.request.cohort
    cohort = open_cohort(workspace, built.request.cohort)
    table, by_site = cohort.patients, dict(zip(sources, rng.normal(size=len(sources)), strict=True))
    table["source"] = table["site"].map(sources).astype(str)
    table.loc[table["emt"].notna(), "shuffled"] = rng.permutation(table["emt"].dropna())
    # The sites' tissue and stain give this label away, and it says nothing within a site.
    table["by_site"] = table["site"].map(by_site) + 2 * table["site"].map(sources)
    table["by_site"] += rng.normal(0, 0.1, len(table))
    save_cohort(workspace, cohort, replace=True)
    trials = [("shuffled", None), ("by_site", None), ("emt", "source"), ("eeres", "source")]
    for target, split_by in trials:
        trained = erlens.train(
            f"control-{target}",
            cohort=cohort.about.name,
            target=target,
            split_by=split_by,
            settings=built.request.changes,
        )
        unseen = ", on tissue from other hospitals" * bool(split_by)
        yield f"{target}{unseen}: {trained.evidence}, r {trained.pearson_r:.2f}"

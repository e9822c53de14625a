"""What else users wait for, small and large: in the app's process, and as a command."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.pages import crowded_workspace
from benchmarks.slides import BIOPSY, large_slide
from benchmarks.timing import DATA, seconds
from erlens.core.analysis.heterogeneity import heterogeneity
from erlens.core.analysis.regions import Region
from erlens.core.cases.case import analysed_case
from erlens.core.progress import silent
from erlens.core.reports.case_report import case_report
from erlens.core.reports.geojson import qupath_objects
from erlens.core.reports.slide_files import heatmap_csv, slide_overview
from erlens.core.reports.viewer_layers import cell_bytes
from erlens.core.store.analyses import stored_or_analysed
from erlens.core.store.corrections import edit_regions
from erlens.core.store.models import active_models
from erlens.core.workspace import Workspace
from tests.browser.harness import ROOT, browser_page, serving


def run() -> Iterator[str]:
    workspace = Workspace()
    out = workspace.root / "out"
    started = time.perf_counter()
    with serving(workspace.root) as url, browser_page() as page:
        page.goto(url)
        page.get_by_text("No slide at hand?").wait_for()
        taken = time.perf_counter() - started
    yield f"Start-up to the first screen, with the browser's own: {taken:.1f} s"
    yield timed_commands(
        workspace,
        {
            "--help": ["--help"],
            "risk": ["risk", "--age", "60", "--stage", "II"],
            "cohort import": ["cohort", "import", "c", DATA / "tcga" / "data_clinical_patient.txt"],
            "cohort km": ["cohort", "km", "c", "--endpoint", "os", "--by", "stage"],
            "signatures, 115 samples": [
                *("signatures", DATA / "tcga" / "counts_115_patients.tsv.gz"),
                *("--out", out / "s.csv"),
            ],
            "doctor": ["doctor"],
        },
    )
    for name, path in (("The biopsy", BIOPSY), ("The large slide", large_slide())):
        analyse = ["analyse", path, "--out", out]
        report = ["case", "report", path, "--out", out / "r.pdf"]
        commands = {"analyse": analyse, "analyse again": analyse, "case report": report}
        yield f"{name}. {timed_commands(workspace, commands)}"
        yield f"{name}, in the app: {_in_the_app(workspace, path)}"
    for slides in (12, 2000):
        crowded = crowded_workspace(slides)
        folder = crowded.root / "folder"
        scores = {"case scores": ["case", "scores", folder, "--out", out / "s.csv"]}
        yield f"{slides:,} slides. {timed_commands(crowded, scores)}"


def timed_commands(workspace: Workspace, commands: dict[str, list[Any]]) -> str:
    home = os.environ | {"ERLENS_HOME": str(workspace.root)}
    erlens = partial(subprocess.run, cwd=workspace.root, env=home, check=True, capture_output=True)
    times = {
        name: seconds(partial(erlens, [sys.executable, ROOT / "cli.py", *words]), 1)
        for name, words in commands.items()
    }
    return "Commands: " + ", ".join(f"{name} {taken:.1f} s" for name, taken in times.items())


def _in_the_app(workspace: Workspace, path: Path) -> str:
    case = analysed_case(workspace, path, silent)
    record = case.slides[0]
    analysis = stored_or_analysed(workspace, record, active_models(workspace, False))
    region = Region(kind="exclude", points=((19_000, 6000), (21_000, 6000), (20_000, 8000)))

    def draw() -> None:
        edit_regions(workspace, record.id, [region])
        heterogeneity(analysis, record)
        cell_bytes(analysis, record)

    actions = {
        "a drawn region": draw,
        "PDF": partial(case_report, workspace, case),
        "overview": partial(slide_overview, record, analysis),
        "CSV": partial(heatmap_csv, analysis, record),
        "GeoJSON": partial(qupath_objects, analysis, record),
    }
    return ", ".join(f"{name} {seconds(action):.2f} s" for name, action in actions.items())  # type: ignore[arg-type]

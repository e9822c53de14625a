"""Cohorts, training and cases at a usual size and at ten times it, by command and in Python."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import erlens
from benchmarks.actions import timed_commands
from benchmarks.pages import crowded_workspace
from benchmarks.research import synthetic_patients, write_features
from benchmarks.timing import seconds
from tests.cases.support import pictures

# Patients in a cohort; a tenth as many have feature files, or slides.
SIZES = (2000, 20_000)
_COX = "--endpoint os --covariates age,stage --add emt"
_LEARN = "--labels rows.csv --target emt"
_COMMANDS = {
    "cohort import": "cohort import A rows.csv",
    "km": "cohort km A --endpoint os --by emt",
    "cutpoint": "cohort cutpoint A --endpoint os --by emt",
    "nested Cox": f"cohort cox A {_COX} --subgroups Centre",
    "its download": f"cohort cox A {_COX} --save a.zip",
    "cohort fit": "cohort fit A --endpoint os --model a",
    "cohort validate": "cohort validate A --model tcga-os",
    "train": f"train --name a --inputs own {_LEARN}",
    "validate": f"validate a --inputs other {_LEARN}",
    "run figures": "run figures a --out figures",
    "case group": "case group pictures rows.csv",
    "case scores": "case scores folder --out scores.csv",
    "cohort slides": "cohort slides A",
    "history": "history",
    "bin": "bin",
}


def run() -> Iterator[str]:
    for patients in SIZES:
        workspace = crowded_workspace(few := patients // 10, "Synthetic")
        rows = synthetic_patients(patients).assign(ER="positive", HER2="negative")
        rows.to_csv(workspace.root / "rows.csv", index=False)
        write_features(workspace.root / "own", rows[:few])
        write_features(workspace.root / "other", rows[-few:])
        pictures(workspace.root / "pictures", *(f"{name}.png" for name in rows["patient"][-few:]))
        commands = {name: line.split() for name, line in _COMMANDS.items()}
        yield f"{patients:,} patients. {timed_commands(workspace, commands)}"
        with mock.patch.dict(os.environ, ERLENS_HOME=str(workspace.root)):
            times = (f"{name} {seconds(call, 1):.2f} s" for name, call in _calls(workspace.root))
            yield f"In Python: {', '.join(times)}"


def _calls(folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    table = folder / "rows.csv"
    yield "import_cohort", partial(erlens.import_cohort, "B", table)
    yield "cohort", partial(erlens.cohort, "B")
    cohort = erlens.cohort("B")
    yield "km", partial(cohort.km, "os", by="emt")
    yield "cutpoint", partial(cohort.cutpoint, "os", by="emt")
    yield "cox", partial(cohort.cox, "os", ["age", "stage"], add="emt", subgroups="Centre")
    yield "fit_risk", partial(cohort.fit_risk, "b", endpoint="os")
    yield "match_slides", partial(erlens.match_slides, folder / "own", labels=table)
    yield "train", partial(erlens.train, "b", inputs=folder / "own", labels=table, target="emt")

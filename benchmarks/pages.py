"""Each page, warm, from the click on its link to its answer."""

import statistics
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from benchmarks.stopwatch import until_shown
from erlens.core.cases.boards import add_to_board
from erlens.core.cases.case import analysed_case, case_of, change_details
from erlens.core.cases.practice import practice_case
from erlens.core.cohorts.vocabulary import NEGATIVE, POSITIVE
from erlens.core.progress import silent
from erlens.core.slides.formats import stamp
from erlens.core.sources.practice_cohort import make_practice_cohort
from erlens.core.store.slides import all_records, choose_folder
from erlens.core.workspace import Workspace
from erlens.models.storage import write_atomically
from tests.browser.harness import browser_page, serving, settle

# What to click, and what shows that the page is there.
_STEPS = {
    "Cases": ("link", "Cases", "button p", "Open the practice slide"),
    "Slide": ("link", "Slide", ".st-key-beside p", "The patient's risk"),
    "Case": ("button", "Case and report", "p", "Saved with the case"),
    "Risk": ("link", "Risk", ".legendtext", "This patient"),
    "Board": ("link", "Board", ".erl-meeting span", "Case 1 of"),
    "Evidence": ("link", "Evidence", "h3", "What ERLens adds"),
    "Train": ("link", "Train", "button p", "Train on the practice"),
    "Cohort": ("link", "Cohort", ".legendtitletext", ""),
    "Models": ("link", "Models", "h3", "Risk"),
    "History": ("link", "History", "button p", "Empty the bin"),
}


@cache
def crowded_workspace(slides: int, prefix: str = "Practice") -> Workspace:
    """The practice case, and copies of its record for a folder of two-slide patients.

    Up to 30 of them are on the board.
    """
    workspace = Workspace(Workspace().root / f"crowded-{slides}")
    make_practice_cohort(workspace)
    source = Path(practice_case(workspace).path)
    record = analysed_case(workspace, source, silent).slides[0]
    (folder := workspace.root / "folder").mkdir()
    for number in range(slides):
        (path := folder / f"{prefix}-{number // 2:02}_{number % 2}.tiff").hardlink_to(source)
        own = {"id": f"{number:032}", "path": str(path), "stamp": stamp(path)}
        copy = record.model_copy(update=own | {"patient": path.stem[:-2]})
        write_atomically(workspace.slides / copy.id / "slide.json", copy.model_dump_json())
    for case in [case_of(workspace, record) for record in all_records(workspace)[:60:2]]:
        change_details(workspace, case.slides[0].id, age=60, stage=2, er=POSITIVE, her2=NEGATIVE)
        add_to_board(workspace, None, case)
    choose_folder(workspace, str(folder))
    return workspace


def run() -> Iterator[str]:
    for slides in (12, 2000):
        workspace = crowded_workspace(slides)
        times: dict[str, list[float]] = {name: [] for name in _STEPS}
        with serving(workspace.root) as url, browser_page() as page:
            page.goto(f"{url}/case?slide={practice_case(workspace).id}")
            for _ in range(4):
                for name, (role, label, *answer) in _STEPS.items():
                    settle(page)
                    page.wait_for_timeout(600)
                    control = page.get_by_role(role, name=label, exact=True)  # type: ignore[arg-type]
                    times[name].append(until_shown(page, control, *answer))
        warm = [f"{name} {statistics.median(own[1:]):.2f}" for name, own in times.items()]
        yield f"{slides:,} slides, in seconds: {', '.join(warm)}"

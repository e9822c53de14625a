"""The views that a researcher uses, on 2,500 synthetic patients, from the click to the answer."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import h5py
import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from playwright.sync_api import Locator, Page

import erlens
from benchmarks.pages import crowded_workspace
from benchmarks.stopwatch import until_shown
from benchmarks.timing import seconds
from erlens.core.cohorts.cohort import About, Cohort, save_cohort, save_expression
from erlens.core.patient_ids import patient_keys
from erlens.core.survival.cox import fit_cox
from erlens.core.workspace import Workspace
from tests.browser.harness import browser_page, serving, settle

PATIENTS, SLIDES, GENES, ROUNDS = 2500, 144, 20_000, 4
Timer = Callable[[str, Locator, str, str], None]


def run() -> Iterator[str]:
    workspace = crowded_workspace(SLIDES, "Synthetic")
    with mock.patch.dict("os.environ", ERLENS_HOME=str(workspace.root)):
        rows = _fill(workspace)
        yield _against_lifelines(rows)
        result = erlens.cohort("A").cox("os", ["age", "stage"], add="emt", subgroups="Centre")
        figure, bundle = (
            seconds(partial(result.save, workspace.root / name), 3) for name in ("a.pdf", "a.zip")
        )
        yield f"A figure as PDF {figure:.2f} s; the whole download {bundle:.1f} s"
    times: dict[str, list[float]] = defaultdict(list)
    with serving(workspace.root) as url, browser_page(height=1400) as page:

        def timed(name: str, control: Locator, selector: str, text: str) -> None:
            settle(page)
            times[name].append(until_shown(page, control, selector, text))

        for turn in range(ROUNDS):
            _cohort_views(page, url, timed, f"SYNTHETIC{turn}")
            _run_views(page, url, timed)
    for name, own in times.items():
        yield f"{name}: {statistics.median(own[1:]):.2f} s"


def synthetic_patients(count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    stage, emt = rng.integers(1, 5, count), rng.normal(size=count)
    death, leaving = rng.exponential(400 / stage * np.exp(-emt / 5)), rng.uniform(0, 240, count)
    return pd.DataFrame({"patient": [f"Synthetic-{at:02}" for at in range(count)]}).assign(
        age=rng.normal(60, 10, count).round(1),
        stage=stage.astype(float),
        Centre=rng.choice(list("ABCDE"), count),
        Surgeon=rng.integers(300, size=count).astype(str).astype(object),
        emt=emt,
        Response=np.where(emt + rng.normal(size=count) > 0, "resistant", "sensitive"),
        os_months=np.minimum(death, leaving).round(3),
        os_event=1.0 * (death < leaving),
    )


def write_features(folder: Path, rows: pd.DataFrame) -> None:
    rng = np.random.default_rng(1)
    folder.mkdir()
    for patient, score in zip(rows["patient"], rows["emt"], strict=True):
        with h5py.File(folder / f"{patient}.h5", "w") as file:
            file["features"] = rng.normal(score, 3, (32, 8))
            file["coords"] = np.argwhere(np.ones((8, 4)))


def _fill(workspace: Workspace) -> pd.DataFrame:
    """Two cohorts, expression for the first, and a model that was trained on its features."""
    rows, rng = synthetic_patients(PATIENTS), np.random.default_rng(2)
    genes = [f"SYNTHETIC{at}" for at in range(GENES)]
    log2 = pd.DataFrame(
        rng.random((PATIENTS, GENES), np.float32), patient_keys(rows["patient"]), genes
    )
    for name, expression in (("B", ""), ("A", save_expression(workspace, log2))):
        about = About(name=name, source="generated", synthetic=True, expression=expression)
        save_cohort(workspace, Cohort(about, rows))
    write_features(folder := workspace.root / "features", rows)
    erlens.train(
        "run", inputs=folder, cohort="B", target="emt", settings={"head": "linear", "folds": 2}
    )
    return rows


def _against_lifelines(rows: pd.DataFrame) -> str:
    terms, months, event = ["age", "stage", "emt"], rows["os_months"], rows["os_event"] == 1
    ours = seconds(
        lambda: fit_cox(months.to_numpy(), event.to_numpy(), rows[terms].to_numpy(), terms), 5
    )
    table = rows[[*terms, "os_months", "os_event"]]
    theirs = seconds(lambda: CoxPHFitter().fit(table, "os_months", "os_event"), 5)
    return (
        f"One Cox fit: {1000 * ours:.1f} ms; lifelines {1000 * theirs:.0f} ms, {theirs / ours:.0f}x"
    )


def _option(page: Page, label: str, typed: str) -> Locator:
    settle(page)
    (box := page.get_by_role("combobox", name=label)).click()
    box.fill(typed)
    page.wait_for_timeout(300)
    return page.get_by_role("option", name=typed).first


def _cohort_views(page: Page, url: str, timed: Timer, gene: str) -> None:
    def button(name: str) -> Locator:
        return page.get_by_role("button", name=name).first

    def chosen(name: str, label: str, typed: str, selector: str, text: str) -> None:
        timed(name, _option(page, label, typed), selector, text)
        page.keyboard.press("Escape")

    def tab(name: str) -> Locator:
        return page.get_by_role("tab", name=name)

    page.goto(f"{url}/cohort?cohort=A&describe=Surgeon&describe=emt&analysis=Add+expression")
    page.locator(".legendtext").first.wait_for()
    timed("Save figure", button("Save figure"), "button p", "PDF")
    page.keyboard.press("Escape")
    button("Options").click()
    timed("Years", page.get_by_role("radio", name="Years"), ".xtitle", "Years")
    _option(page, "Add a gene", gene).click()
    page.keyboard.press("Escape")
    page.mouse.click(5, 400)
    chosen("Curves by a gene", "Group by", gene, ".legendtitletext", gene)
    timed("Characteristics", tab("Characteristics"), "td", "Mean (SD)")
    timed("Cox model", tab("Cox model"), ".legendtext", "Univariable")
    chosen("Nested models", "Does this add", "EMT", ".ytick text", "EMT score")
    timed("Their AUC", page.get_by_role("radio", name="Without and with"), ".ytitle", "Time-dep")
    chosen("With subgroups", "Subgroups", "Centre", ".y2tick text", "Interaction")
    chosen("With strata", "Stratify by", "Response", "p", "Stratified by")
    page.goto(f"{url}/cohort?cohort=A&tab=Cox+model&add=emt")
    page.locator(".legendtext").first.wait_for()
    button("Options").click()
    chosen(
        "Nested models on two cohorts",
        "Repeat beside it",
        "B",
        ".st-key-figure-forest-beside .xtitle",
        "Hazard",
    )
    page.mouse.click(5, 400)
    timed(
        "Curves on two cohorts", tab("Survival"), ".st-key-figure-kaplan-meier-beside .gtitle", "B"
    )
    tab("Molecular").click()
    call = page.get_by_role("radio", name="Slide's call by response")
    timed(f"Response, {SLIDES} slides", call, ".gtitle", "Endocrine response, by slide")


def _run_views(page: Page, url: str, timed: Timer) -> None:
    page.get_by_role("link", name="Train").click()
    timed("A run's report", page.get_by_role("tab", name="Runs"), ".ytitle", "Predicted from")
    for part, *answer in (
        ("Endocrine response", ".gtitle", "Endocrine response, by slide"),
        ("Held-out slides", "p", "Worst-scored Mes"),
        ("Confusion matrices", ".gtitle", "By tile"),
    ):
        timed(part, page.get_by_role("radio", name=part), *answer)

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from erlens.core.cohorts.cohort import stored_cohort
from tests.browser.harness import settle
from tests.browser.test_cohorts import open_tab
from tests.molecular.test_batches import PATIENTS, scores, store, write_batch


def click(page, name):
    settle(page)
    page.get_by_role("button", name=name, exact=True).click()


def upload(page, url, file, scored=False):
    page.goto(f"{url}/cohort")
    open_tab(page, "Molecular")
    if scored:
        page.get_by_text("Add expression", exact=True).click()
    page.locator("input[type=file]").first.set_input_files(file)
    expect(page.get_by_role("button", name=f"Remove {file.name}")).to_be_visible()
    click(page, "Score")


def test_doubts_and_a_second_table_are_asked_about(page, url, workspace, tmp_path):
    store(workspace, os_months=np.arange(12.0) + 1, os_event=1.0)
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    right = write_batch(first, PATIENTS[:8]), write_batch(second, PATIENTS[6:], 1)
    pd.read_csv(first).assign(P99=np.arange(77) ** 2 % 61 * 100).to_csv(first, index=False)

    upload(page, url, first)
    expect(page.get_by_text("P99 may be samples")).to_be_visible()
    click(page, "Continue")
    expect(page.get_by_text("Answer each question first")).to_be_visible()
    page.get_by_text("none", exact=True).click()
    click(page, "Continue")
    click(page, "Score EMT alone")
    expect(page.get_by_text("Not taken for samples: P99")).to_be_visible()
    assert right[0] == scores(workspace, "emt")

    upload(page, url, second, scored=True)
    click(page, "Score EMT alone")
    expect(page.get_by_text("8 patients already have")).to_be_visible()
    assert "emt_2" not in stored_cohort(workspace, "c").patients
    page.get_by_text("keep both", exact=True).click()
    click(page, "Continue")
    expect(page.get_by_role("alert").filter(has_text="do not compare")).to_be_visible()
    assert right == (scores(workspace, "emt"), scores(workspace, "emt_2"))

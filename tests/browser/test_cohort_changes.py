"""The cohort pages while their cohort changes, and buttons that are clicked at once."""

import re

import numpy as np
import pandas as pd
from playwright.sync_api import expect

import erlens as api
from erlens.core.cohorts.cohort import delete_cohort, stored_cohort, stored_names
from erlens.core.undo import in_bin, undo
from tests.browser.harness import choose, settle
from tests.browser.test_cohorts import open_tab, saved
from tests.browser.test_expression import click, upload
from tests.molecular.test_batches import write_batch

PATIENTS = [f"P{number}" for number in range(40)]


def table(folder, youngest=30, **columns):
    rows = np.arange(len(PATIENTS))
    usual = {"age": youngest + rows, "er": "positive", "os_months": rows + 1, "os_status": rows % 2}
    pd.DataFrame({"patient": PATIENTS} | usual | columns).to_csv(folder / "t.csv", index=False)
    return folder / "t.csv"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def type_and_click(page, field, text, target):
    """With no pause, in which the page could catch up."""
    settle(page)
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    page.get_by_label(field, exact=True).first.fill(text)
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def start_import(page, file):
    page.get_by_role("button", name="Import a cohort").click()
    expect(page.get_by_text("Or get TCGA-BRCA")).to_be_visible()
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_text("columns recognised")).to_be_visible()


def ask_to_delete(page):
    page.get_by_role("button", name="Delete this cohort").click()
    expect(button(page, "Delete")).to_be_visible()


def test_a_deletion_takes_only_the_cohort_that_it_names(page, url, workspace, tmp_path):
    for name in ("first", "second", "third"):
        api.import_cohort(name, table(tmp_path))
    page.goto(f"{url}/cohort")
    open_tab(page, "Patients")
    ask_to_delete(page)
    expect(page.get_by_text("Delete third?")).to_be_visible()
    button(page, "Delete").dblclick()
    expect(page.get_by_text("third went to the bin")).to_be_visible()
    expect(button(page, "Delete")).to_have_count(0)
    assert stored_names(workspace) == ["second", "first"]

    ask_to_delete(page)
    delete_cohort(workspace, "second")
    api.import_cohort("second", table(tmp_path, 40))
    button(page, "Delete").click()
    expect(page.get_by_text("has changed meanwhile")).to_be_visible()
    expect(button(page, "Delete")).to_have_count(0)

    ask_to_delete(page)
    delete_cohort(workspace, "second")
    button(page, "Delete").click()
    expect(page.get_by_text("second went to the bin")).to_be_visible()
    assert stored_names(workspace) == ["first"]
    assert len(in_bin(workspace.history.changes())) == 3


def test_choices_outlast_a_replacement_and_its_undo(page, url, workspace, tmp_path):
    api.import_cohort("c", table(tmp_path, Site=["a", "b"] * 20))
    page.goto(f"{url}/cohort")
    choose(page, "Group by", "Site")
    page.get_by_role("button", name="Filter").click()
    choose(page, "Filter by", "Age")
    page.keyboard.press("Escape")
    page.get_by_label("Age from").fill("34")
    page.get_by_label("Age from").press("Enter")
    expect(page.locator(".stMarkdownBadge")).to_contain_text("Age ≥ 34")
    expect(page.get_by_text("36 patients, 18 events")).to_be_visible()

    api.import_cohort("c", table(tmp_path, 25), replace=True)
    page.get_by_role("button", name="Filter").click()
    open_tab(page, "Patients")
    expect(page.get_by_text("31 patients from")).to_be_visible()
    open_tab(page, "Survival")
    expect(page.locator(".js-plotly-plot .legendtitletext")).to_have_text("Age")

    undo(workspace, workspace.history.changes()[0].number)
    open_tab(page, "Patients")
    expect(page.get_by_text("36 patients from")).to_be_visible()
    open_tab(page, "Survival")
    expect(page.locator(".js-plotly-plot .legendtitletext")).to_have_text("Site")

    delete_cohort(workspace, "c")
    api.import_cohort("c", table(tmp_path, 50))
    open_tab(page, "Patients")
    expect(page.get_by_text("40 patients from")).to_be_visible()


def test_a_replacement_says_what_it_keeps(page, url, workspace, tmp_path):
    api.import_cohort("c", table(tmp_path))
    write_batch(tmp_path / "rna.csv", PATIENTS[:12])
    upload(page, url, tmp_path / "rna.csv")
    click(page, "Score EMT alone")
    page.get_by_text("Add expression", exact=True).click()
    expect(page.get_by_text("Scores were added for 12")).to_be_visible()

    start_import(page, table(tmp_path, patient=["new", *PATIENTS[1:]]))
    type_and_click(page, "Name", "c", button(page, "Import"))
    expect(page.get_by_text("kept for 11 of 12 patients, and dropped for 1")).to_have_count(2)
    api.import_cohort("c", table(tmp_path, patient=["new", "newer", *PATIENTS[2:]]), replace=True)
    click(page, "Replace c")
    expect(page.get_by_text("kept for all 10 patients")).to_have_count(2)
    assert "newer" in set(stored_cohort(workspace, "c").patients["patient"])
    click(page, "Replace c")
    open_tab(page, "Molecular")
    expect(page.get_by_text("Expression table: genes by samples")).to_be_visible()
    expect(page.get_by_text("Scores were added")).to_have_count(0)
    patients = stored_cohort(workspace, "c").patients
    assert (patients["patient"][1], patients["emt"].count()) == ("P1", 10)


def test_import_takes_what_was_just_typed(page, url, workspace, tmp_path):
    page.goto(f"{url}/cohort")
    # The second time, the file's own name is taken.
    for name in ("t", "typed"):
        start_import(page, table(tmp_path))
        type_and_click(page, "Name", name, button(page, "Import"))
        expect(page.get_by_text("40 patients, 20 events. Bands")).to_be_visible()
    assert stored_names(workspace) == ["typed", "t"]
    start_import(page, table(tmp_path, 50))
    type_and_click(page, "Name", "another", button(page, "Replace t"))
    expect(page.get_by_text("40 patients, 20 events. Bands")).to_be_visible()
    assert stored_names(workspace) == ["another", "typed", "t"]


def test_a_download_is_of_the_limit_that_was_just_typed(page, url):
    def words(path):
        return re.sub("<[^>]*>", " ", path.read_text("utf-8")).split()

    page.set_viewport_size({"width": 1366, "height": 1300})
    page.goto(f"{url}/cohort")
    for limit in ("24", "48"):
        before = words(saved(page, "CSV"))
        with page.expect_download() as download:
            target = page.get_by_text("CSV", exact=True).first
            type_and_click(page, "Time limit, months", limit, target)
        assert before != words(download.value.path()) == words(saved(page, "CSV"))


def test_the_tcga_panel_takes_what_was_just_typed(services, data, page, url, workspace, tmp_path):
    services.add_real_tables(data)
    api.import_cohort("taken", table(tmp_path))
    page.goto(f"{url}/cohort")
    page.get_by_role("button", name="Import a cohort").click()
    size = page.get_by_role("button", name="Check size and time")
    type_and_click(page, "Name", "ours", size)
    expect(button(page, "Start")).to_be_visible()
    type_and_click(page, "Name", "taken", button(page, "Start"))
    expect(page.get_by_text("There is already a cohort 'taken'")).to_be_visible()
    assert stored_names(workspace) == ["taken"]

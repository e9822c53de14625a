"""Every button acts on what the screen shows, however soon it is clicked."""

import pytest
from playwright.sync_api import expect

from erlens.core.cases.case import change_details
from erlens.core.cohorts.cohort import save_cohort, stored_names
from tests.browser.harness import settle, until
from tests.browser.test_case_review import downloaded
from tests.browser.test_unsaved_work import open_case
from tests.cases.support import analysed, case
from tests.cohorts.support import imported
from tests.reports.test_case_report import text_of


@pytest.fixture
def record(workspace, folder):
    record = analysed(workspace, folder / "a.tiff")
    change_details(workspace, record.id, age=40, stage=1, er="positive", her2="negative")
    return record


def test_the_report_has_what_was_just_entered(page, url, record):
    open_case(page, url, record)
    for age, stage in (("58", "II"), ("83", "III")):
        page.get_by_text(stage, exact=True).click()
        page.get_by_label("Age at diagnosis").fill(age)
        text = text_of(downloaded(page, "One-page report"))
        assert f"Age {age}" in text
        assert page.get_by_test_id("stMetricValue").last.inner_text() in text

    page.get_by_label("Age at diagnosis").fill("5")
    page.get_by_role("button", name="One-page report").click()
    expect(page.get_by_label("Age at diagnosis")).to_be_focused()


def test_the_risk_page_saves_the_age_just_typed(page, url, workspace, record):
    page.goto(f"{url}/risk?slide={record.id}")
    age = page.get_by_label("Age at diagnosis")
    age.fill("50")
    age.press("Enter")
    settle(page)
    age.fill("72")
    page.get_by_role("button", name="Save with the case").click()
    assert until(page, lambda: {case(workspace, record).details.age} - {40}, 20) == {72}


def test_import_uses_the_name_just_typed(page, url, workspace):
    rows = "".join(f"P{n},{40 + n},{n},{n % 2}\n" for n in range(1, 30))
    table = f"patient,age,os_months,os_status\n{rows}"
    save_cohort(workspace, imported(table))
    (taken,) = stored_names(workspace)
    page.goto(f"{url}/cohort")
    page.get_by_role("button", name="Import a cohort").click()
    page.get_by_role("heading", name="Import a cohort").wait_for()
    file = {"name": f"{taken}.csv", "mimeType": "text/csv", "buffer": table.encode()}
    page.locator("input[type=file]").set_input_files(file)
    page.get_by_role("heading", name="29 patients").wait_for()
    settle(page)
    page.get_by_role("textbox", name="Name").fill("renamed")
    # It is disabled until the server hears that the name is no longer one that is taken.
    page.get_by_role("button", name="Import", exact=True).click(force=True)
    assert until(page, lambda: set(stored_names(workspace)) - {taken}, 20) == {"renamed"}

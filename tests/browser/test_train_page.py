import pandas as pd
from playwright.sync_api import expect

import erlens as api
from erlens.core.store.models import find_model
from erlens.core.training import runs
from tests.browser.harness import choose, settle
from tests.training.support import feature_files


def labelled(folder, **options):
    """The files are not named after their patients, and the column's name suggests no task."""
    table = pd.read_csv(path := feature_files(folder, **options))
    table = table.rename(columns={"patient": "slide", "emt": "Mak score"})
    table.assign(patient="P-" + table["slide"].str[9:], followup=60, dead=0).to_csv(
        path, index=False
    )
    return path


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    settle(page)


def give(page, table):
    page.get_by_role("textbox", name="Folder of slides").fill(str(table.with_suffix("")))
    page.get_by_role("radio", name="A table").click()
    page.locator("input[type=file]").set_input_files(table)
    page.get_by_role("radio", name="months").click()


def test_from_a_table_to_a_validated_model_and_a_deleted_run(page, url, workspace, tmp_path):
    own = labelled(tmp_path / "own")
    small = labelled(tmp_path / "small", patients=35, first=100, signal=0)
    page.goto(f"{url}/train")
    open_tab(page, "Your own slides")
    cohort = page.get_by_role("combobox", name="Cohort with the labels")
    expect(cohort).to_have_value("GBSG2")
    api.import_cohort("newer", own, answers={"followup": "months"})
    choose(page, "Task", "Mes/Epi")
    expect(cohort).to_have_value("GBSG2")

    give(page, own)
    choose(page, "Learn", "Mak score")
    page.keyboard.press("Escape")
    page.get_by_role("textbox", name="Name of the model").fill("mak")
    page.keyboard.press("Enter")
    open_tab(page, "Runs")
    open_tab(page, "Your own slides")
    expect(page.get_by_text("40 files of 40 patients")).to_be_visible()
    page.get_by_role("button", name="Start").dblclick()
    expect(page.get_by_role("heading", name="mak: patient")).to_be_visible()
    assert find_model(workspace, "mak").card.task == "mes_epi"
    expect(page.get_by_text("Predicted from the slide")).to_be_visible()
    page.get_by_text("Confusion matrices").click()
    expect(page.locator(".gtitle").filter(has_text="By tile")).to_be_visible()

    open_tab(page, "Validate")
    choose(page, "Model", "mak")
    give(page, small)
    choose(page, "True values", "Mak score")
    page.get_by_role("button", name="Validate").dblclick()
    verdict = page.get_by_role("heading", name="This test: inconclusive")
    expect(verdict).to_be_visible()
    expect(page.get_by_role("heading", name="Evidence from all its tests: patient")).to_be_visible()
    page.get_by_text("Leave out patients that it learnt from").click()
    expect(verdict).to_have_count(0)

    # As another tab would: it finishes the run that this one still offers to resume.
    done = runs.find_run(workspace, "mak")
    runs.save_run(workspace, runs.Run(request=runs.Request(name="other")))
    runs.save_run(workspace, runs.Run(request=done.request))
    open_tab(page, "Runs")
    page.get_by_role("button", name="Resume").wait_for()
    runs.save_run(workspace, done)
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_role("heading", name="mak: patient")).to_be_visible()

    page.get_by_role("button", name="Delete this run").click()
    page.get_by_role("button", name="Delete mak").dblclick()
    expect(page.get_by_role("combobox", name="Run")).to_have_value("other")
    assert runs.run_names(workspace) == ["other"]

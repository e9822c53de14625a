"""Each page shows whose a slide is before anything rests on it."""

import pandas as pd
from playwright.sync_api import expect

import erlens as api
from erlens.core.cases.grouping import assign
from erlens.core.cohorts.cohort import save_cohort
from erlens.core.reports.findings import LEARNT
from erlens.core.store.models import activate
from erlens.core.store.slides import all_records, choose_folder
from erlens.models.roster import Roster
from tests.browser.harness import choose, settle
from tests.browser.test_cohorts import open_tab, saved
from tests.cases.support import analysed, pictures
from tests.cohorts.support import imported
from tests.models.support import add_head
from tests.training.test_patients import alike_slides


def test_a_table_groups_only_after_its_question_and_its_matches(page, url, workspace, tmp_path):
    pictures(tmp_path / "in", "55_A.png", "055_A.png", "24-01057_A1.png")
    (tmp_path / "t.csv").write_text("patient,age\n24,50\n55,61\n055,72\n")
    choose_folder(workspace, str(tmp_path / "in"))
    page.goto(url)
    page.get_by_role("button", name="Group").click()
    open_tab(page, "From a table")
    page.get_by_role("dialog").locator("input[type=file]").set_input_files(tmp_path / "t.csv")
    page.get_by_role("radio", name="different").click()
    expect(page.get_by_text("2 of 3 slides matched, to 2 patients")).to_be_visible()
    assert not any(record.patient for record in all_records(workspace))
    page.get_by_role("button", name="Group by this table").click()
    expect(page.get_by_text("Slides grouped: 2.")).to_be_visible()
    grouped = {r.name: r.patient for r in all_records(workspace) if r.patient}
    assert grouped == {"55_A.png": "55", "055_A.png": "055"}


def test_a_slide_grouped_to_a_training_patient_is_marked(page, url, workspace, folder):
    activate(workspace, add_head(workspace, "m", "starter", trained_on=Roster.of(["p1"])).card.name)
    first, second = (analysed(workspace, folder / name) for name in ("a.tiff", "b.tiff"))
    assign(workspace, {first.id: "P1"})
    cohort = imported("patient,age,os_months,os_status\nP1,50,3,1\nP2,60,4,0\n")
    cohort.about.synthetic = True
    save_cohort(workspace, cohort)
    choose_folder(workspace, str(folder))
    page.goto(url)
    expect(page.get_by_text("Used in training")).to_have_count(1)
    for view in ("case", "slide"):
        page.goto(f"{url}/{view}?slide={first.id}")
        expect(page.get_by_text(LEARNT)).to_be_visible()
    page.goto(f"{url}/cohort")
    open_tab(page, "Patients")
    page.get_by_text("1 of 2 slides matched").click()
    shown = pd.read_csv(saved(page, "Matches as CSV")).set_index("slide")["why"]
    assert "Not used for m, which learnt from this patient" in shown[first.name]
    assert "starts with no patient" in shown[second.name]


def test_training_asks_who_the_patients_are(page, url, tmp_path):
    table = alike_slides(tmp_path / "in")
    table.rename(columns={"patient": "Donor ref"}).to_csv(tmp_path / "t.csv", index=False)
    table.assign(patient=table["slide"]).to_csv(tmp_path / "slides.csv", index=False)
    api.import_cohort("slides", tmp_path / "slides.csv")
    page.goto(f"{url}/train")
    open_tab(page, "Your own slides")
    page.get_by_text("Settings", exact=True).click()
    typed = {"Folder of slides": tmp_path / "in", "Name of the model": "m", "head": "linear"}
    for label, text in typed.items():
        page.get_by_role("textbox", name=label).fill(str(text))
        page.keyboard.press("Enter")
        settle(page)
    choose(page, "Learn", "label")
    page.keyboard.press("Escape")
    start = page.get_by_role("button", name="Start")
    page.get_by_role("radio", name="one patient").click()
    expect(page.get_by_text("must stay together")).to_be_visible()
    expect(start).to_have_count(0)
    page.get_by_role("radio", name="different patients").click()
    expect(page.get_by_text("72 files of 72 patients")).to_be_visible()

    page.get_by_role("radio", name="A table").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "t.csv")
    page.get_by_role("radio", name="Donor ref").click()
    choose(page, "Learn", "label")
    page.keyboard.press("Escape")
    expect(page.get_by_text("72 of 72 slides matched, to 24 patients")).to_be_visible()
    start.click()
    expect(page.get_by_role("heading", name="m: failed")).to_be_visible()


def test_misread_label_tables_give_their_patients_or_a_refusal(page, url, data):
    for kind, table, target, words in (
        ("patient_column", "record_id.csv", "label", "72 of 72 slides matched, to 24 patients"),
        ("slide_twice", "labels.csv", "group", "W0.h5 for pt0 and pt1"),
    ):
        folder = data.parent / "inputs" / "training" / kind
        page.goto(f"{url}/train")
        open_tab(page, "Your own slides")
        for label, text in {
            "Folder of slides": folder / "features",
            "Name of the model": "m",
        }.items():
            page.get_by_role("textbox", name=label).fill(str(text))
            page.keyboard.press("Enter")
            settle(page)
        page.get_by_role("radio", name="A table").click()
        page.locator("input[type=file]").set_input_files(folder / table)
        choose(page, "Learn", target)
        page.keyboard.press("Escape")
        expect(page.get_by_text(words)).to_be_visible()

import shutil
from pathlib import Path

from filelock import FileLock
from playwright.sync_api import expect

from erlens.core import jobs
from erlens.core.cases.case import change_details
from erlens.core.cases.grouping import assign
from erlens.core.cases.removal import remove_slide
from erlens.core.store.background import LOADING
from erlens.core.store.corrections import set_mpp
from erlens.core.store.slides import add_slide, all_records, choose_folder, load_record
from tests.browser.harness import choose, serving, settle, until
from tests.browser.test_case_review import downloaded, open_slide
from tests.cases.support import analysed, analysed_case, case, pictures
from tests.reports.test_case_report import text_of


def button(page, name):
    return page.get_by_role("button", name=name)


def test_a_copy_is_one_slide_and_a_removal_can_be_undone(page, url, folder, workspace):
    record = analysed(workspace, folder / "a.tiff")
    change_details(workspace, record.id, age=61, notes="Mine")
    shutil.copyfile(folder / "a.tiff", folder / "copy.tiff")
    choose_folder(workspace, str(folder))
    page.goto(url)
    expect(page.get_by_text("The same slide as")).to_have_count(2)
    button(page, "Group").click()
    choose(page, "Slides", "a.tiff = copy.tiff")
    page.reload()

    button(page, "copy.tiff").click()
    for choice in ("Remove only this copy", "Remove the slide"):
        settle(page)
        button(page, "Remove from ERLens").click()
        expect(page.get_by_text("They share all of your work")).to_be_visible()
        expect(page.get_by_text("Tumour threshold")).to_be_hidden()
        assert case(workspace, record).details.notes == "Mine"
        button(page, choice).dblclick()
        expect(page.get_by_text("Remove this slide?")).to_be_hidden()
    expect(page.get_by_text("Removed the slide: a.tiff")).to_be_visible()
    assert all_records(workspace) == []
    button(page, "Undo").dblclick()
    expect(page.get_by_text("mm² of tumour")).to_have_count(2)
    assert case(workspace, record).details.notes == "Mine"


def test_slides_with_no_scale_or_no_file_leave_the_report(page, url, tmp_path, workspace):
    paths = pictures(tmp_path / "slides", "a.png", "b.png", "c.png")
    first, gone, unscaled = slides = [add_slide(workspace, path) for path in paths]
    assign(workspace, {slide.id: "Ann" for slide in slides})
    Path(gone.path).unlink()
    for slide in (gone, unscaled):
        page.goto(f"{url}/slide?slide={slide.id}")
        button(page, "Remove from ERLens").click()
        button(page, "Remove the slide").click()
        expect(page.get_by_text(f"Removed the slide: {slide.name}")).to_be_visible()
    text = text_of(downloaded(page, "One-page report"))
    assert [slide.name in text for slide in (first, gone, unscaled)] == [True, False, False]

    button(page, "Remove from ERLens").click()
    expect(page.get_by_text("with the case's details and notes")).to_be_visible()
    button(page, "Keep it").click()
    page.get_by_role("link", name="History").click()
    button(page, "Restore").last.click()
    expect(page.get_by_text("Slides whose file is gone")).to_be_visible()
    button(page, "Empty the bin").click()
    button(page, "Delete for good").click()
    expect(page.get_by_text("The bin is empty")).to_be_visible()
    assert {record.id for record in all_records(workspace)} == {first.id, gone.id}


def test_regrouping_keeps_the_details(page, url, folder, workspace):
    record = analysed_case(workspace, "Ann", folder / "a.tiff", folder / "b.tiff").slides[0]
    change_details(workspace, record.id, age=61, notes="Mine")
    choose_folder(workspace, str(folder))
    page.goto(url)
    for patient, done in (("", "Ungrouped 2 slides"), ("Ann", "Grouped 2 slides: Ann")):
        button(page, "Group").click()
        for name in ("a.tiff", "b.tiff"):
            choose(page, "Slides", name)
        page.get_by_text("are grouped already").click()
        page.get_by_role("textbox", name="Patient").fill(patient)
        button(page, "Group these").click()
        expect(page.get_by_text(done)).to_be_visible()
    button(page, "Ann").first.click()
    expect(page.get_by_label("Notes")).to_have_value("Mine")
    expect(page.get_by_label("Age at diagnosis")).to_have_value("61")


def test_a_slide_that_is_removed_during_its_analysis_stays_away(page, url, practice, workspace):
    record = add_slide(workspace, practice)
    # The worker waits for this, so that the analysis cannot end first.
    with FileLock(workspace.locks / record.id):
        page.goto(f"{url}/slide?slide={record.id}")
        expect(page.get_by_text("Starting", exact=True)).to_be_visible()
        button(page, "Remove from ERLens").click()
        button(page, "Remove the slide").click()
        expect(page.get_by_text("Removed the slide")).to_be_visible()
    # The Cases page has queued this behind the analysis.
    until(page, lambda: (job := jobs.find(workspace, LOADING)) and job.state == "done")
    assert [*workspace.slides.glob("*"), *workspace.stages.glob("*")] == []


def test_a_failure_stays_until_the_file_is_replaced(page, url, tmp_path, practice, workspace):
    (tmp_path / "one").mkdir()
    (path := tmp_path / "one" / "cut.tiff").write_bytes(b"junk")
    choose_folder(workspace, str(path.parent))
    page.goto(url)
    button(page, "Analyse all (1)").click()
    expect(page.get_by_text("Failed", exact=True)).to_be_visible()
    button(page, "cut.tiff").click()
    expect(page.get_by_text("cannot be read as a slide")).to_have_count(2)
    page.reload()
    expect(page.get_by_text("Failed", exact=True)).to_be_visible()
    shutil.copyfile(practice, path)
    page.reload()
    expect(page.get_by_text("Not analysed", exact=True)).to_be_visible()


def test_a_mistyped_scale_is_reset_and_damage_is_told_once(page, url, practice, workspace):
    record = analysed(workspace, practice)
    set_mpp(workspace, record.id, 0.55)
    open_slide(page, url, record)
    expect(page.get_by_text("0.55 microns per pixel, was supplied. The file says")).to_be_visible()
    button(page, "Use the file's scale").click()
    expect(page.get_by_text("was supplied")).to_be_hidden()
    assert load_record(workspace, record.id).scores == record.scores

    for path in (workspace.jobs / "queue.sqlite", workspace.slides / record.id / "slide.json"):
        path.write_bytes(b"junk" * 100)
    page.goto(url)
    expect(page.get_by_text("Damaged files were set aside: 2.")).to_be_visible()
    expect(button(page, practice.name)).to_be_visible()
    button(page, "Dismiss").click()
    settle(page)
    page.reload()
    expect(button(page, practice.name)).to_be_visible()
    settle(page)
    expect(page.get_by_text("Damaged files")).to_be_hidden()


def test_the_history_names_no_slide_outside_the_served_folders(page, tmp_path, workspace):
    for folder in ("served", "private"):
        record = add_slide(workspace, *pictures(tmp_path / folder, f"{folder}.png"))
        change_details(workspace, record.id, age=61)
        remove_slide(workspace, record.id)
    with serving(workspace.root, ERLENS_SLIDE_FOLDERS=str(tmp_path / "served")) as url:
        page.goto(f"{url}/history")
        expect(page.get_by_text("A change to a slide outside")).to_have_count(3)
        expect(page.get_by_text("served.png")).to_have_count(3)
        expect(page.get_by_text("private.png")).to_have_count(0)

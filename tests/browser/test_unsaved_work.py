"""Nothing that was typed or drawn is lost, and nothing newer is overwritten."""

import pytest
from playwright.sync_api import expect

from erlens.core.cases.case import change_details
from erlens.core.store.corrections import edit_regions
from erlens.core.store.slides import load_record
from tests.analysis.test_scoring import box
from tests.browser.harness import other_browser, settle, until
from tests.browser.test_case_review import drag, open_slide
from tests.browser.test_slide_review import VIEW, on_screen
from tests.cases.support import analysed, case

EDITS = "**/edits"


@pytest.fixture
def record(workspace, folder):
    return analysed(workspace, folder / "a.tiff")


def open_case(page, url, record):
    page.goto(f"{url}/case?slide={record.id}")
    page.get_by_label("Age at diagnosis").wait_for()
    settle(page)


def stop(page, url):
    """Leaves the page free of the dialog that Streamlit soon puts over it."""
    url.stop()
    page.get_by_role("dialog").get_by_role("button", name="Close").click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def exclude(page, start, end):
    page.get_by_role("button", name="Exclude").click()
    page.keyboard.down("Shift")
    drag(page, start, end)
    page.keyboard.up("Shift")


def regions_shown(page):
    return page.evaluate(f"async () => (await {VIEW}).regions.list.length")


def test_details_are_saved_as_they_are_typed_and_on_leaving(page, url, workspace, record):
    saves = []
    page.on("request", lambda request: request.method == "PUT" and saves.append(request))
    open_case(page, url, record)
    notes, age = page.get_by_label("Notes"), page.get_by_label("Age at diagnosis")
    notes.press_sequentially("DCIS at the margin")
    until(page, lambda: case(workspace, record).details.notes == "DCIS at the margin", 20)
    expect(page.get_by_text("Saved with the case.")).to_be_visible()
    assert len(saves) <= 2
    settle(page)
    expect(notes).to_be_focused()

    age.press_sequentially("200")
    expect(page.get_by_text("Not saved: Age at diagnosis takes a whole number")).to_be_visible()
    settle(page)
    assert case(workspace, record).details.age is None
    age.fill("61")
    page.reload()
    expect(age).to_have_value("61")
    expect(notes).to_have_value("DCIS at the margin")

    notes.fill("Last words")
    page.goto("about:blank")
    until(page, lambda: case(workspace, record).details.notes == "Last words", 20)
    assert case(workspace, record).details.age == 61


def test_a_stale_tab_does_not_overwrite_newer_notes(page, url, workspace, record):
    stale = other_browser(page)
    for tab in (page, stale):
        open_case(tab, url, record)
    page.get_by_label("Notes").fill("Newer")
    settle(page)
    stale.get_by_label("Notes").fill("From the stale tab")
    expect(stale.get_by_text("Changed elsewhere to Newer")).to_be_visible()
    stale.reload()
    expect(stale.get_by_label("Notes")).to_have_value("From the stale tab")
    expect(stale.get_by_role("link", name="An edit is not saved")).to_be_visible()
    assert case(workspace, record).details.notes == "Newer"
    stale.get_by_role("button", name="Keep mine").click()
    settle(stale)
    assert case(workspace, record).details.notes == "From the stale tab"

    page.get_by_label("Notes").fill("Newer still")
    page.get_by_role("button", name="Keep that").click()
    expect(page.get_by_label("Notes")).to_have_value("From the stale tab")
    change_details(workspace, record.id, notes="As it was")
    page.get_by_text("II", exact=True).click()
    expect(page.get_by_label("Notes")).to_have_value("As it was")
    assert case(workspace, record).details.stage == 2


def test_work_done_while_the_server_is_down_is_saved_later(page, url, workspace, record):
    edit_regions(workspace, record.id, add=[box("tumour", 400, 400, 1200, 1200)])
    open_slide(page, url, record)
    details = other_browser(page)
    open_case(details, url, record)
    stop(page, url)
    stop(details, url)
    page.get_by_role("button", name="Erase").click()
    page.mouse.click(*on_screen(page, 800, 800))
    exclude(page, (1700, 500), (3300, 2800))
    expect(page.get_by_text("Not saved yet")).to_be_visible()
    details.get_by_label("Notes").fill("Typed in the dark")
    details.get_by_label("Age at diagnosis").fill("47")
    expect(details.get_by_text("Not saved yet")).to_be_visible()
    details.goto("about:blank")

    url.start()
    expect(page.get_by_text("Edited: 1 region excluded")).to_be_visible()
    expect(page.get_by_text("Not saved yet")).to_be_hidden()
    assert [region.kind for region in load_record(workspace, record.id).regions] == ["exclude"]
    open_case(details, url, record)
    expect(details.get_by_label("Notes")).to_have_value("Typed in the dark")
    saved = case(workspace, record).details
    assert (saved.notes, saved.age) == ("Typed in the dark", 47)


def test_an_edit_sent_again_does_not_bring_back_an_erased_region(page, url, workspace, record):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    open_slide(page, url, record)
    page.route(EDITS, lose_the_answer)
    exclude(page, (1700, 500), (3300, 2800))
    expect(page.get_by_text("Not saved yet")).to_be_visible()
    (drawn,) = load_record(workspace, record.id).regions
    edit_regions(workspace, record.id, remove=[drawn])
    page.unroute_all(behavior="wait")
    open_slide(page, url, record)
    expect(page.get_by_text("Not saved yet")).to_be_hidden()
    until(page, lambda: regions_shown(page) == 0, 10)
    assert load_record(workspace, record.id).regions == []

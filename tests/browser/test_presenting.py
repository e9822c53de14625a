"""Present holds until it is switched off, and its numbers are the same everywhere."""

import json
import re

from playwright.sync_api import expect

from tests.browser.harness import other_browser, settle
from tests.browser.test_case_review import downloaded
from tests.cases.support import analysed_case
from tests.reports.test_case_report import text_of

# Reports a name that is on the screen for as little as one frame.
WATCH = """(function look() {
    const body = document.body;
    if (body && getComputedStyle(body).opacity !== "0" && /secret/i.test(body.innerText)) {
        window.nameShown();
    }
    requestAnimationFrame(look);
})()"""


def secret_case(workspace, folder):
    paths = [(folder / name).rename(folder / f"secret {name}") for name in ("a.tiff", "b.tiff")]
    return analysed_case(workspace, "Secret name", *paths)


def slides_shown(page):
    return page.get_by_role("button", name=re.compile(r"^Slide \d")).all_inner_texts()


def test_present_holds_in_this_browser_and_no_other(page, url, workspace, folder):
    record = secret_case(workspace, folder).slides[0]
    earlier = page.context.new_page()
    earlier.goto(url)
    expect(earlier.get_by_role("button", name="secret a.tiff")).to_be_visible()
    page.goto(url)
    page.get_by_role("button", name="secret a.tiff").wait_for()
    page.goto(f"{url}/case?slide={record.id}")
    page.get_by_text("Present", exact=True).click()
    page.get_by_role("heading", name="Patient 1").wait_for()
    expect(earlier.get_by_role("button", name="Slide 1")).to_be_visible()
    earlier.close()
    settle(page)
    before, shown = slides_shown(page), []
    page.context.expose_function("nameShown", lambda: shown.append(True))
    page.context.add_init_script(WATCH)
    page.evaluate(WATCH)

    url.restart()
    page.locator("[data-test-connection-state=CONNECTED]").wait_for()
    settle(page)
    assert slides_shown(page) == before
    page.get_by_role("link", name="Cases").click()
    tab = page.context.new_page()
    for step in (lambda: None, page.reload, page.go_back, lambda: page.go_back()):
        step()
        expect(page.get_by_role("button", name="Slide 1")).to_be_visible()
    tab.goto(url)
    expect(tab.get_by_role("button", name="Slide 1")).to_be_visible()
    assert shown == []

    colleague = other_browser(page)
    colleague.goto(url)
    expect(colleague.get_by_role("button", name="secret a.tiff")).to_be_visible()
    tab.get_by_text("Present", exact=True).click()
    expect(page.get_by_role("button", name="secret a.tiff")).to_be_visible()
    assert shown


def test_the_screen_the_report_and_the_export_give_the_same_numbers(page, url, workspace, folder):
    second = secret_case(workspace, folder).slides[1]
    page.goto(f"{url}/slide?slide={second.id}&present=1")
    expect(page.locator(".st-key-beside")).to_contain_text("Slide 1")
    page.get_by_role("button", name="Export").click()
    assert json.loads(downloaded(page, "Scores"))["slide"] == "Slide 1"
    page.goto(f"{url}/case?slide={second.id}")
    page.get_by_role("heading", name="Patient 1").wait_for()
    settle(page)
    assert slides_shown(page) == ["Slide 2", "Slide 1"]
    text = text_of(downloaded(page, "One-page report"))
    assert "Patient 1" in text
    assert re.findall(r"(Slide \d) [\d.]+ mm", text) == ["Slide 2", "Slide 1"]

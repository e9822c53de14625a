"""From a folder to the tumour board, and the risk on the way."""

import re
import shutil
import unicodedata

from playwright.sync_api import expect

from erlens.core.cohorts.cohort import save_cohort
from erlens.core.store.slides import add_slide, choose_folder, load_record
from tests.browser.harness import choose, pick, settle, until
from tests.browser.test_case_review import downloaded, drag, open_slide
from tests.browser.test_slide_review import at_rest, look_at
from tests.browser.test_unsaved_work import open_case
from tests.cases.support import analysed, pictures
from tests.cohorts.support import imported
from tests.reports.test_case_report import texts_of

CASES = {
    "a.tiff": ({"Age at diagnosis": "58"}, {"Stage": "II", "ER": "Positive"}),
    "b.tiff": ({"Age at diagnosis": "71"}, {"Stage": "III", "ER": "Positive"}),
    "c.ome.tif": (
        {"Age at diagnosis": "44", "Size, mm": "31", "Positive nodes": "0", "ER, %": "0"},
        {"Grade": "3"},
    ),
}


def test_three_cases_go_from_a_folder_to_the_board(page, url, folder, data):
    shutil.copy(data / "slides" / "OS-1-detail.ome.tif", folder / "c.ome.tif")
    page.goto(url)
    page.get_by_placeholder("Type or paste").fill(str(folder))
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Analyse all (3)").click()
    expect(page.get_by_text("Too little tumour")).to_be_visible()
    on_case_page = {}
    for name, (typed, picked) in CASES.items():
        page.get_by_role("link", name="Cases").click()
        page.get_by_role("button", name=name).click()
        page.locator(".erl-viewer[data-drawn][data-maps=complete]").wait_for()
        look_at(page, 600, 600, 900)
        page.keyboard.press("m")
        drag(page, (400, 600), (800, 600))
        page.get_by_role("button", name="Save field").dblclick()
        page.keyboard.type(f"Nests of {name}")
        page.get_by_role("button", name="Case and report").click()
        for label, value in typed.items():
            page.get_by_label(label).fill(value)
        pick(page, **picked, HER2="Negative")
        page.get_by_role("button", name="Add to the board").click()
        page.get_by_role("link", name="On the board").wait_for()
        on_case_page[name] = page.get_by_test_id("stMetricValue").last.inner_text()

    page.get_by_role("link", name="On the board").click()
    page.locator("[class*=st-key-earlier] button").nth(2).click()
    expect(page.get_by_role("link", name="2. c.ome.tif")).to_be_visible()
    listed, *sheets = texts_of(downloaded(page, "PDF of all cases"))
    page.get_by_role("button", name="Full screen").click()
    page.wait_for_function("document.fullscreenElement")

    def seen(part):
        text = page.locator(f".erl-meeting [data-part={part}]").inner_text()
        return " ".join(unicodedata.normalize("NFKC", text).split())

    for name, sheet in zip(("a.tiff", "c.ome.tif", "b.tiff"), sheets, strict=True):
        captions = []
        for _ in range(3):
            page.wait_for_function("document.querySelector('.erl-meeting figure img').naturalWidth")
            captions.append(seen("caption"))
            shown = {
                part: seen(part) for part in ("name", "value", "interval", "sentence", "findings")
            }
            page.keyboard.press("ArrowRight")
        assert (shown["name"], shown["value"]) == (name, on_case_page[name])
        assert (captions[1], captions[2][:7]) == (f"1. Nests of {name}", "Risk of")
        figures = re.findall(r"[\d.]+ [mμ]m|\(0\.\d\d\)", shown["findings"])
        assert len(figures) >= 3
        for words in (
            f"{shown['value']} {shown['interval']}",
            shown["sentence"],
            captions[1],
            *figures,
        ):
            assert words in sheet
        assert re.search(f"{name} .*? {shown['value']} Risk of", listed)
    assert len(set(on_case_page.values())) == 3
    page.keyboard.press("ArrowUp")
    page.reload()
    expect(page.locator(".erl-meeting [data-part=place]")).to_have_text("Case 2 of 3")

    page.get_by_role("link", name="Cases").click()
    cards = page.locator("[class*=st-key-open-] button")
    choose(page, "Sort by", "Mes/Epi, highest first")
    expect(cards).to_have_text(["b.tiff", "a.tiff", "c.ome.tif"])
    choose(page, "Show", "Mes/Epi: Epi")
    expect(cards).to_have_text(["a.tiff"])


def test_what_is_marked_stays_and_a_rejected_field_makes_way(page, url, folder, workspace):
    record = analysed(workspace, folder / "a.tiff")
    choose_folder(workspace, str(folder))

    def marks():
        return [(each.kind, each.name) for each in load_record(workspace, record.id).annotations]

    open_slide(page, url, record)
    page.keyboard.press("a")
    drag(page, (1000, 1000), (2000, 1500))
    page.get_by_label("Name", exact=True).fill("mitosis")
    page.reload()
    until(page, lambda: marks() == [("arrow", "mitosis")], 20)
    first, second = (page.get_by_role("button", name=f"Most active {n}") for n in (1, 2))
    best, runner_up = (button.locator("img").get_attribute("src") for button in (first, second))
    first.click()
    page.get_by_role("button", name="Reject", exact=True).click()
    expect(first.locator("img")).to_have_attribute("src", runner_up)
    first.click()
    page.get_by_role("button", name="Keep").click()
    expect(page.get_by_role("button", name="Saved fields 1").locator("img")).to_have_attribute(
        "src", runner_up
    )
    page.get_by_role("button", name="Restore 1 rejected").click()
    expect(first.locator("img")).to_have_attribute("src", best)
    page.get_by_role("button", name="Fit").click()
    at_rest(page)
    page.get_by_role("button", name="Erase").click()
    drag(page, (1500, 1250), (1500, 1250))
    until(page, lambda: marks() == [("field", "Most active")], 20)
    page.keyboard.press("Control+z")
    until(page, lambda: ("arrow", "mitosis") in marks(), 20)


def test_a_risk_is_never_one_for_other_details(page, url, workspace, tmp_path):
    risk = page.get_by_test_id("stMetricValue")

    def enter(label, value):
        page.get_by_label(label).fill(value)
        page.keyboard.press("Enter")
        settle(page)

    page.goto(f"{url}/risk")
    enter("Age at diagnosis", "35")
    pick(page, Stage="III")
    expect(risk).to_have_text("26%")
    assert not re.search("(low|high).risk", page.inner_text("body"), re.IGNORECASE)
    for label, value in (("Size, mm", "45"), ("Positive nodes", "6")):
        enter(label, value)
    pick(page, Grade="3", PR="Negative")
    page.get_by_role("radio", name="10 years").click()
    expect(risk).to_have_text("87%")
    expect(page.get_by_role("combobox", name="Risk of")).to_have_value(
        re.compile("METABRIC, by size")
    )
    enter("Age at diagnosis", "350")
    expect(page.get_by_text("takes a whole number from 18 to 110")).to_be_visible()
    expect(risk).to_have_count(0)

    save_cohort(workspace, imported("patient,age,stage,er,pr,her2\nP7,60,II,neg,neg,neg\n"))
    open_case(page, url, add_slide(workspace, *pictures(tmp_path / "in", "P7.png")))
    page.get_by_role("button", name="Fill these in").click()
    expect(page.get_by_text("no estimate for ER-/HER2- disease")).to_be_visible()
    pick(page, ER="Positive")
    expect(page.get_by_text("ER Negative, unlike this case")).to_be_visible()
    expect(risk).to_have_text("15%")
    page.get_by_label("Age at diagnosis").fill("600")
    expect(risk).to_be_hidden()

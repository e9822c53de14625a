import io
import re
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import requests
from PIL import Image
from playwright.sync_api import expect

from erlens.core.cases.boards import add_to_board, new_board
from erlens.core.cases.case import change_details
from erlens.core.cohorts.cohort import save_cohort
from erlens.core.reports.geojson import write_regions
from erlens.core.store.corrections import edit_annotations
from erlens.core.store.slides import all_records, choose_folder
from tests.analysis.test_scoring import box
from tests.browser.harness import ROOT, choose, pick, serving, settle, until
from tests.browser.test_cohorts import open_tab, saved
from tests.browser.test_slide_review import VIEW, at_rest, on_screen
from tests.cases.support import analysed, analysed_case, annotation
from tests.cohorts.support import imported
from tests.reports.test_case_report import text_of, texts_of

MEETING = "document.querySelector('.erl-meeting').meeting"
CENTRES = f"""async () => (await {VIEW}).panes.map((pane) => {{
    const {{ x, y }} = pane.osd.viewport.viewportToImageCoordinates(pane.osd.viewport.getCenter());
    return [x, y, 1000 * pane.osd.viewport.viewportToImageZoom(pane.osd.viewport.getZoom())];
}})"""


def downloaded(page, button):
    return saved(page, button).read_bytes()


def drag(page, start, end):
    page.mouse.move(*on_screen(page, *start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *end), steps=4)
    page.mouse.up()


def open_slide(page, url, record):
    page.goto(f"{url}/slide?slide={record.id}")
    page.locator(".erl-viewer[data-drawn][data-maps=complete]").wait_for()
    settle(page)


def test_from_a_folder_to_a_corrected_case_and_its_report(page, url, folder, workspace):
    (folder / "broken.svs").write_bytes(b"junk")
    page.goto(url)
    page.get_by_placeholder("Type or paste").fill(str(folder))
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Analyse all (3)").click()
    expect(page.get_by_text(re.compile(r"of 3 done"))).to_be_visible()
    expect(page.get_by_text("cannot be read as a slide")).to_be_visible()
    expect(page.get_by_text(re.compile(r"Mes/Epi: (Epi|Mes) \("))).to_have_count(2)

    page.get_by_role("button", name="Group").click()
    for name in ("a.tiff", "b.tiff"):
        choose(page, "Slides", name)
    page.get_by_text("are grouped already").click()
    page.get_by_role("textbox", name="Patient").fill("![Иванова](http://example.test/x.png)")
    page.get_by_role("button", name="Group these").click()
    expect(page.get_by_role("button", name="Иванова")).to_have_count(2)
    table = pd.read_csv(io.BytesIO(downloaded(page, "Scores")))
    assert table["status"].tolist() == ["scored", "scored", "failed"]
    page.get_by_placeholder("Search").fill("иванова B.TIFF")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Иванова")).to_have_count(1)
    page.get_by_role("button", name="Иванова").click()

    expect(page.get_by_text("The slides disagree")).to_be_visible()
    page.get_by_label("Age at diagnosis").fill("58")
    page.keyboard.press("Enter")
    settle(page)
    pick(page, Stage="II", ER="Positive", HER2="Negative")
    expect(page.get_by_text("95% interval")).to_be_visible()
    before = page.get_by_test_id("stMetricValue").all_inner_texts()

    page.get_by_role("button", name="a.tiff").click()
    page.locator(".erl-viewer[data-drawn][data-maps=complete]").wait_for()
    score = page.get_by_text(re.compile(r"^Epi \(0"))
    found = score.inner_text()
    page.keyboard.press("x")
    page.keyboard.down("Shift")
    drag(page, (1700, 500), (3300, 2800))
    page.keyboard.up("Shift")
    expect(page.get_by_text("Edited: 1 region excluded")).to_be_visible()
    expect(page.get_by_text(found, exact=True)).to_have_count(0)
    page.reload()
    expect(page.get_by_text("Edited: 1 region excluded")).to_be_visible()

    page.get_by_role("button", name="Case and report").click()
    page.get_by_label("Notes").fill("DCIS on the right")
    page.keyboard.press("Control+Enter")
    settle(page)
    after = page.get_by_test_id("stMetricValue").all_inner_texts()
    assert after[:2] != before[:2]
    text = text_of(downloaded(page, "One-page report"))
    for words in (*after, "Иванова", "Edited: 1 region excluded", "DCIS on the right", "Age 58"):
        assert words in text
    logs = (workspace.root / "server.log", workspace.jobs / "worker.log")
    assert not re.search("Иванова|DCIS|tiff|broken", "".join(log.read_text() for log in logs))


def test_the_viewers_tools(page, url, folder, workspace):
    open_slide(page, url, analysed(workspace, folder / "a.tiff"))
    page.keyboard.press("5")
    expect(page.locator("[data-part=title]")).to_have_text("ER activity")
    page.keyboard.press("m")
    drag(page, (1000, 1500), (2600, 2700))
    assert float(page.locator("[data-part=chosen] b").inner_text().split()[0]) in (
        pytest.approx(1000, abs=8),
        pytest.approx(1, abs=0.011),
    )
    page.keyboard.press("Escape")

    field = page.get_by_role("button", name="Most active 1")
    x, y = map(int, re.search(r"(\d+)_(\d+)", field.locator("img").get_attribute("src")).groups())
    field.click()
    at_rest(page)
    ((*centre, scale),) = page.evaluate(CENTRES)
    assert centre == pytest.approx([x + 256, y + 256], abs=2)
    page.keyboard.press("s")
    page.get_by_role("combobox", name="Second layer").select_option("mes_epi")
    expect(page.locator("[data-part=title]")).to_have_text(["ER activity", "Mes/Epi"])
    page.mouse.move(800, 400)
    page.mouse.down()
    page.mouse.move(720, 350, steps=5)
    at_rest(page)
    page.mouse.up()
    at_rest(page)
    left, right = page.evaluate(CENTRES)
    assert left == pytest.approx(right, abs=2)
    assert (left[0] > centre[0] + 50, left[2]) == (True, pytest.approx(scale, rel=0.02))

    view = np.asarray(Image.open(saved(page, "Snapshot")).convert("RGB"), int)
    assert view[:-74].std() > 20
    assert view[-43, 12:60].max() < 60, "no scale bar"
    assert view[-45, -16] == pytest.approx((224, 130, 20), abs=20), "no legend"

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy link").click()
    link = page.evaluate("navigator.clipboard.readText()")
    page.evaluate("sessionStorage.clear()")
    page.goto(link)
    expect(page.locator("[data-part=title]")).to_have_text(["ER activity", "Mes/Epi"])
    at_rest(page)
    assert page.evaluate(CENTRES)[1] == pytest.approx(left, rel=0.01)
    page.keyboard.press("f")
    page.wait_for_function("document.fullscreenElement")


def test_adjusting_and_removing_a_slide(page, url, folder, workspace):
    record = analysed(workspace, folder / "a.tiff")
    open_slide(page, url, record)
    tissue, tumour = page.get_by_test_id("stMetricValue").all()
    before = [tissue.inner_text(), tumour.inner_text()]
    page.get_by_role("button", name="Adjust").click()
    for name, edit in (("Tumour threshold", "tumour threshold 0.95"), ("Stain that", "×4")):
        page.get_by_role("slider", name=name).press("End")
        expect(page.get_by_text(edit)).to_be_visible()
    assert tissue.inner_text() != before[0]
    assert tumour.inner_text() != before[1]
    page.get_by_text("Regions from QuPath").click()
    regions = write_regions([box("tumour", 900, 900, 2500, 2200)]).encode()
    file = {"name": "a.geojson", "mimeType": "application/json", "buffer": regions}
    page.locator("input[type=file]").set_input_files(file)
    page.get_by_text("a.geojson").wait_for()
    settle(page)
    page.get_by_role("button", name="Add the regions").click()
    expect(page.get_by_text("1 region drawn as tumour")).to_be_visible()
    page.keyboard.press("Escape")
    page.get_by_text("Remove from ERLens").click()
    expect(page.get_by_text("Your own file is not touched")).to_be_visible()
    assert len(all_records(workspace)) == 1
    page.get_by_role("button", name="Remove the slide").click()
    expect(page.get_by_text("No slide at hand?")).to_be_visible()
    assert (all_records(workspace), (folder / "a.tiff").exists()) == ([], True)


def test_presenting_shows_no_name_on_any_page(page, url, folder, workspace):
    folder = folder.rename(folder.with_name("secret folder"))
    (folder / "secret broken.svs").write_bytes(b"junk")
    found = analysed_case(
        workspace, "Secret name", (folder / "a.tiff").rename(folder / "secret.tiff")
    )
    change_details(
        workspace,
        found.slides[0].id,
        age=58,
        stage=2,
        er="positive",
        her2="negative",
        **dict.fromkeys(("notes", "accession", "reviewer"), "secret note"),
    )
    marks = [annotation(kind, "secret mark") for kind in ("field", "arrow", "ruler")]
    edit_annotations(workspace, found.slides[0].id, marks)
    add_to_board(workspace, new_board(workspace, "Secret meeting").id, found)
    choose_folder(workspace, str(folder))
    rows = "".join(
        f"secret{n},Secret{n % 9},secret{n},{40 + n},{n},{n % 2}\n" for n in range(1, 30)
    )
    table = f"patient,Surname,Kin,age,os_months,os_status\n{rows}"
    save_cohort(workspace, imported(table, keep=["Surname"]))

    def shows_a_secret():
        settle(page)
        return "secret" in (page.content() + page.url).lower()

    page.goto(url)
    page.get_by_role("button", name="Secret name").wait_for()
    page.get_by_text("Present", exact=True).click()
    page.get_by_role("button", name="Slide 2").click()
    expect(page.get_by_text("Switch off Present")).to_be_visible()
    assert not shows_a_secret()
    page.get_by_role("button", name="Patient 1").click()
    assert "secret" not in text_of(downloaded(page, "One-page report")).lower()
    page.reload()
    page.get_by_text("Notes are hidden").wait_for()
    assert not shows_a_secret()
    page.get_by_role("link", name="Board", exact=True).click()
    page.locator(".erl-meeting").wait_for()
    pictures = [step["url"] for step in page.evaluate(f"{MEETING}.steps") if step["link"]]
    assert ["secret mark" in requests.get(url + path).text for path in pictures] == [False, False]
    assert "secret" not in " ".join(texts_of(downloaded(page, "PDF of all cases"))).lower()
    for name in ("Board", "Slide", "Risk", "Train", "Models", "Cohort"):
        page.get_by_role("link", name=name, exact=True).click()
        assert not shows_a_secret(), name
    page.get_by_role("combobox", name="Group by").click()
    expect(page.get_by_role("option")).to_have_text(["Age"])
    page.keyboard.press("Escape")
    for name in ("Characteristics", "Patients"):
        open_tab(page, name)
        assert not shows_a_secret(), name
    page.get_by_text("Present", exact=True).click()
    until(page, shows_a_secret)


def test_each_format_gives_its_result_in_the_app(page, url, data, workspace, tmp_path):
    folder = shutil.copytree(
        data / "slides", tmp_path / "in", ignore=shutil.ignore_patterns("lobular*")
    )
    shutil.copy(next((data / "slides" / "mrxs_without_folder").iterdir()), folder)
    choose_folder(workspace, str(folder))
    page.goto(url)
    page.get_by_role("button", name="Analyse all").click()
    expect(page.get_by_text("data folder")).to_be_visible()
    for name, words in {
        "CMU-1-Small-Region.svs": "tiles in",
        "OS-1-detail.ome.tif": "tiles in",
        "TCGA-CR-7395-01A-01-TS1.svs": "does not state a believable scale",
        "CMU-1-Small-Region.jpeg.tiff": "does not state a believable scale",
        "CropBreastSlide_flat.tif": "does not state a believable scale",
        "luna-1065626.svs": "immunohistochemistry",
        "test3-DAPI-2-(387).ndpi": "fluorescence",
        "dicom_camelyon_jpeg": "too coarse",
        "dicom_highdicom": "no stained tissue",
    }.items():
        page.get_by_role("button", name=name).click()
        expect(page.locator(".st-key-beside")).to_contain_text(words)
        page.locator(".erl-viewer[data-drawn]").wait_for()
        expect(page.locator("[data-part=message]")).not_to_contain_text("could not be loaded")
        if name.startswith("Crop"):
            page.get_by_role("spinbutton").fill("0.35")
            page.get_by_role("button", name="Use this scale").click()
            expect(page.get_by_text("tiles in")).to_be_visible()
        page.get_by_role("link", name="Cases").click()


def test_signing_in_opens_the_link_that_was_asked_for(page, folder, workspace):
    record = analysed(workspace, folder / "a.tiff")
    command = [sys.executable, ROOT / "cli.py", "--slides", folder]
    with serving(workspace.root, command, ERLENS_PASSWORD="a long test password") as url:
        page.goto(f"{url}/slide?slide={record.id}")
        page.get_by_label("Password").fill("a long test password")
        page.keyboard.press("Enter")
        page.locator(".erl-viewer[data-drawn][data-maps=complete]").wait_for()
        page.get_by_role("button", name="Case and report").click()
        with page.expect_download() as download:
            page.get_by_role("button", name="One-page report").click()
        assert download.value.path().read_bytes().startswith(b"%PDF")
        assert requests.get(download.value.url).status_code == 401


def test_a_faults_text_reaches_neither_the_page_nor_the_log(page, workspace):
    script = (
        "import erlens.cli as cli, erlens.core.cases.worklist as w; "
        "w.recent_entries = lambda *_: {}['Ivan' + 'ova']; cli.main()"
    )
    with serving(workspace.root, [sys.executable, "-c", script]) as url:
        page.goto(url)
        page.get_by_test_id("stException").wait_for()
        assert "Ivanova" not in page.content()
    log = (workspace.root / "server.log").read_text()
    assert ("KeyError" in log, "Ivanova" in log) == (True, False)

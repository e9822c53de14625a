import re

from PIL import Image
from playwright.sync_api import expect

from erlens.core.cohorts.cohort import stored_cohort, stored_names
from tests.browser.harness import choose, settle
from tests.cohorts.test_misread_files import FILES
from tests.conftest import TCGA_FILES


def start_import(page, url, files):
    page.goto(f"{url}/cohort")
    expect(page.get_by_text("Log-rank p = 0.0034")).to_be_visible()
    page.get_by_role("button", name="Import a cohort").click()
    page.locator("input[type=file]").set_input_files(files)


def saved(page, button):
    with page.expect_download() as download:
        page.get_by_text(button, exact=True).first.click()
    return download.value.path()


def saved_figure(page, kind, figure="kaplan-meier"):
    opener = page.locator(f".st-key-figure-{figure}").get_by_role("button", name="Save figure")
    if opener.get_attribute("aria-expanded") != "true":
        opener.click()
    return saved(page, kind)


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    settle(page)


def test_tcga_from_its_files_to_the_papers_comparison(page, url, data):
    start_import(page, url, [data / "tcga" / name for name in TCGA_FILES])
    expect(page.get_by_role("heading", name="1,084 patients")).to_be_visible()
    expect(page.get_by_text("15 rows left out")).to_be_visible()
    page.get_by_role("button", name="Import", exact=True).click()
    page.get_by_text("ER+/HER2- against TNBC").click()
    expect(page.get_by_text("Log-rank p = 0.0065")).to_be_visible()
    expect(page.locator(".js-plotly-plot .legendtext")).to_have_text(["ER+/HER2-", "TNBC"])
    settle(page)
    picture = saved_figure(page, "SVG").read_text("utf-8")
    assert all(text in picture for text in ("<svg", "Number at risk", ">587<", ">160<"))
    assert Image.open(saved_figure(page, "PNG")).width == 2161
    page.keyboard.press("Escape")
    assert "TNBC,160,27," in saved(page, "CSV").read_text("utf-8")

    open_tab(page, "Best cut-point")
    expect(page.get_by_role("heading", name="Corrected p")).to_be_visible()
    choose(page, "Endpoint", "Progression-free")
    open_tab(page, "Cox model")
    expect(page.get_by_test_id("stMetricValue")).to_have_text(
        ["1,063", "139", "0.69 (0.64 to 0.74)", "p = 0.0017"]
    )
    open_tab(page, "Characteristics")
    assert "Kruskal-Wallis" in saved(page, "CSV").read_text("utf-8")
    open_tab(page, "Scatter")
    expect(page.get_by_text("Pearson r =")).to_be_visible()

    page.get_by_role("link", name="Risk").click()
    open_tab(page, "Validate a model")
    expect(page.get_by_text("was fitted on these patients")).to_be_visible()
    choose(page, "Risk model", "metabric-os")
    expect(
        page.get_by_role("heading", name=re.compile("C-index 0.80 .* 581 patients"))
    ).to_be_visible()
    open_tab(page, "Fit a model")
    page.get_by_label("Save as").fill("ours")
    page.get_by_role("button", name="Fit and save").click()
    expect(page.get_by_text("Saved 'ours'")).to_be_visible()


def test_an_untidy_file_is_asked_about_and_its_text_stays_text(page, url, workspace):
    marked_up = ["<b>one</b> $x$", "![two](/practice.jpg) :smile:"]
    rows = "".join(
        f"{i};{50 + i};{i + 1},5;{'dead' if i % 3 else 'alive'};{marked_up[i % 2]}\r\n"
        for i in range(30)
    )
    content = f"Audit\r\n\r\nID;Years old;Follow-up;Status;*Site*\r\n{rows}".encode("cp1252")
    start_import(page, url, [{"name": "_audit_.csv", "mimeType": "text/csv", "buffer": content}])
    expect(page.get_by_text("Is 'Follow-up' in days")).to_be_visible()
    page.get_by_text("months", exact=True).click()
    expect(page.get_by_text("30 patients, 20 events")).to_be_visible()
    page.get_by_text("_audit_.csv: 30 rows").click()
    choose(page, "Match more fields", "Age")
    page.keyboard.press("Escape")
    choose(page, "Age", "Years old")
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.locator(".js-plotly-plot .legendtitletext")).to_have_text("Age")
    choose(page, "Group by", "*Site*")
    expect(page.locator(".js-plotly-plot .legendtext")).to_have_text(sorted(marked_up))

    open_tab(page, "Patients")
    page.get_by_role("button", name="Delete this cohort").click()
    expect(page.get_by_text("It goes to the bin")).to_be_visible()
    assert len(stored_names(workspace)) == 1
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.get_by_text("_audit_.csv")).to_have_count(0)
    assert stored_names(workspace) == []


def answer(page, options):
    """Each goes to the first question that is still open."""
    for option in options:
        groups = page.get_by_test_id("stButtonGroup").filter(has_text="help")
        groups.first.get_by_text(option, exact=True).click()
        settle(page)


def test_misread_files_give_their_answer_or_a_question(page, url, data):
    for name, (answers, expected) in FILES.items():
        start_import(page, url, [data.parent / "inputs" / "clinical" / name])
        expect(page.get_by_text("columns recognised").first).to_be_visible()
        expect(page.get_by_role("button", name="Import", exact=True)).to_have_count(
            0 if answers else 1
        )
        answer(page, answers.values())
        for endpoint in expected.keys() & {"os", "rfs"}:
            expect(
                page.get_by_text("{} patients, {} events".format(*expected[endpoint]))
            ).to_be_visible()
        if er := expected.get("er"):
            expect(
                page.get_by_text(f"ER: positive {er['positive']}, negative {er['negative']}")
            ).to_be_visible()


def test_a_date_is_stored_only_when_asked_for(page, url, data, workspace):
    start_import(page, url, [data.parent / "inputs" / "clinical" / "audit_messy.xlsx"])
    answer(page, FILES["audit_messy.xlsx"][0].values())
    expect(page.locator(".js-plotly-plot")).to_have_count(2)
    choose(page, "Names and dates to store", "Date of biopsy")
    page.keyboard.press("Escape")
    page.get_by_label("Name", exact=True).fill("typed")
    page.get_by_role("button", name="Import", exact=True).dblclick()
    expect(page.get_by_role("button", name="Import a cohort")).to_be_visible()
    assert stored_names(workspace) == ["typed"]
    columns = stored_cohort(workspace, "typed").patients.columns
    assert ("Date of biopsy" in columns, "Surname" in columns) == (True, False)

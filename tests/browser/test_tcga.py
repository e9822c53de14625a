import re

import psutil
from playwright.sync_api import expect

from tests.browser.harness import settle, until
from tests.browser.test_cohorts import open_tab
from tests.sources.services import ARCHIVE


def test_a_cohort_is_built_through_an_interrupted_download(services, data, page, url):
    services.add_real_tables(data)
    size = len(services.files[ARCHIVE])
    services.faults[ARCHIVE] = [None, "drop", 429, "stall"]
    page.goto(f"{url}/cohort")
    page.get_by_role("button", name="Import a cohort").click()
    settle(page)
    assert services.requests == [], "a service was contacted unasked"
    page.get_by_role("button", name="Check size and time").click()
    expect(page.get_by_text(re.compile(r"\d+ MB, about \d+ min.*1,132 diagnostic"))).to_be_visible()
    page.get_by_role("button", name="Start").click()
    until(page, lambda: not services.faults[ARCHIVE])
    page.reload()
    page.get_by_role("button", name="Cancel").wait_for()
    for process in psutil.Process().children(recursive=True):
        if process.cmdline()[-2:] == ["worker", "long"]:
            process.kill()
    page.get_by_text("High against low EERES").click()
    expect(page.locator(".js-plotly-plot .legendtitletext", has_text="EERES")).to_be_visible()
    resumed_at = int(
        re.search(r"\d+", [r for path, r in services.requests if path == ARCHIVE][-1])[0]
    )
    assert resumed_at > 0.7 * size

    open_tab(page, "Molecular")
    expect(page.get_by_text(re.compile(r"Pearson r = 0\.[78]"))).to_be_visible()
    page.get_by_text("EMT distribution").click()
    expect(page.get_by_text(re.compile(r"\d+ Epi, \d+ Intermediate"))).to_be_visible()
    page.get_by_text("Clinical baseline").click()
    expect(page.get_by_role("heading", name="AUC")).to_be_visible()
    page.get_by_text("Pathways, Mes against Epi").click()
    page.get_by_role("button", name="Run").click()
    expect(page.get_by_text("EPITHELIAL MESENCHYMAL TRANSITION")).to_be_visible()


def test_the_first_screen_fetches_a_real_example(services, data, page, url):
    services.add_real_tables(data)
    content = (data / "slides" / "CMU-1-Small-Region.svs").read_bytes()
    for number in (1, 2, 3):
        services.add_slide(f"TCGA-A2-A0CQ-01Z-00-DX{number}.x.svs", content)
    page.goto(url)
    page.get_by_role("button", name="Get a real example").click()
    page.get_by_role("button", name="Start").click()
    page.get_by_role("button", name="TCGA-A2-A0CQ-01Z-00-DX2").click()
    expect(page.get_by_text("tiles in")).to_be_visible()


def test_with_no_network_it_says_so(page, url):
    page.goto(url)
    page.get_by_role("button", name="Get a real example").click()
    expect(page.get_by_text("import the tables from files")).to_be_visible()

"""From a researcher's question to a download that repeats the answer."""

import json
import os
import re
import subprocess
import sys

import pandas as pd
import pytest
from playwright.sync_api import expect

import erlens as api
from erlens.core.cohorts.cohort import About, Cohort, save_cohort
from erlens.core.cohorts.saved_analyses import saved_analyses
from tests.browser.harness import ROOT, choose, other_browser, pick, settle
from tests.browser.test_cohort_changes import button
from tests.browser.test_cohorts import open_tab, saved, saved_figure
from tests.cases.support import analysed
from tests.conftest import TCGA_FILES
from tests.reports.test_publishing import files_of, words
from tests.sources.test_public_cohorts import add_series

ANSWER = "No evidence that EERES_approx adds to Age and Stage: p = 0.86"


def add(page, label, *options):
    for option in options:
        choose(page, label, option)
        page.keyboard.press("Escape")


def close_popover(page):
    page.mouse.click(5, 400)
    settle(page)


def filter_by(page, column, value):
    page.get_by_role("button", name="Filter").click()
    choose(page, "Filter by", column)
    page.keyboard.press("Escape")
    choose(page, re.compile(rf"(^|\. ){column}$"), value)
    page.keyboard.press("Escape")
    close_popover(page)


def test_does_a_score_add_to_age_and_stage(page, url, data, workspace, tmp_path):
    files = [data / "tcga" / name for name in (*TCGA_FILES, "eeres_approximate.csv")]
    api.import_cohort("TCGA", *files)
    page.goto(f"{url}/cohort")
    open_tab(page, "Cox model")
    choose(page, "Endpoint", "Progression-free")
    filter_by(page, "Receptor group", "ER+/HER2-")
    expect(page.get_by_test_id("stMetricValue").first).to_have_text("580")
    add(page, "Does this add to them?", "EERES_approx")
    expect(page.get_by_role("heading", name=ANSWER)).to_be_visible()
    expect(page.get_by_text(re.compile("same 420 patients.*from 0.722 to 0.724"))).to_be_visible()
    add(page, "Subgroups", "Age")
    expect(page.get_by_text("Interaction p = 0.28")).to_be_visible()

    page.go_back()
    expect(page.get_by_text("Interaction p =")).to_have_count(0)
    page.go_forward()
    expect(page.get_by_text("Interaction p = 0.28")).to_be_visible()
    page.reload()
    expect(page.get_by_role("heading", name=ANSWER)).to_be_visible()
    expect(page.locator(".stMarkdownBadge")).to_contain_text("Receptor group ER+/HER2-")
    colleague = other_browser(page)
    colleague.goto(page.url)
    expect(colleague.get_by_text("Interaction p = 0.28")).to_be_visible()
    colleague.close()

    pick(page, Show="Without and with it")
    expect(page.get_by_text("0.678 (0.563 to 0.793)")).to_have_count(2)
    pick(page, Show="Hazard ratios")
    page.locator(".st-key-figure-forest").get_by_role("button", name="Save figure").click()
    pick(page, Width="Single column, 89 mm")
    page.get_by_placeholder("Age, per 10 years").fill("Age, per decade")
    forest = saved_figure(page, "SVG", "forest").read_text("utf-8")
    assert "Age, per decade" in words(forest)
    page.keyboard.press("Escape")
    bundle = files_of(saved(page, "Download the analysis"))
    assert bundle["forest.svg"].decode() == forest
    assert json.loads(bundle["results.json"])["added"]["lr_p"] == pytest.approx(0.86, abs=0.005)
    assert "p = 0.86" in bundle["tables.html"].decode()
    assert "EERES_approx n = 160" in words(bundle["patients.svg"].decode())
    (tmp_path / "repeat.py").write_bytes(bundle["repeat.py"])
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run([sys.executable, "repeat.py"], cwd=tmp_path, env=environment, check=True)
    assert files_of(tmp_path / "repeated.zip") == bundle

    page.context.grant_permissions(["clipboard-read"])
    page.get_by_role("button", name="Copy for Word").first.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    pasted = "async () => (await (await navigator.clipboard.read())[0].getType('text/html')).text()"
    assert re.search(r"<table.*>0.97 \(0.71 to 1.34\)</td>", page.evaluate(pasted))

    page.get_by_role("button", name="Saved").click()
    page.get_by_label("Save this analysis as").fill("Figure *2*")
    button(page, "Save").dblclick()
    expect(button(page, "Figure *2*")).to_be_visible()
    assert len(saved_analyses(workspace)) == 1
    url.restart()
    page.goto(f"{url}/cohort?cohort=GBSG2")
    expect(page.get_by_text("Log-rank p = 0.0034")).to_be_visible()
    page.get_by_role("button", name="Saved").click()
    button(page, "Figure *2*").click()
    expect(page.get_by_role("heading", name=ANSWER)).to_be_visible()


def test_two_cohorts_a_risk_score_and_an_address_that_names_nobody(page, url, tmp_path):
    trial = api.cohort("GBSG2").table.head(300)
    trial.assign(Barcode=[f"secret{at % 3}" for at in range(300)]).to_csv(
        tmp_path / "t.csv", index=False
    )
    api.import_cohort("ours", tmp_path / "t.csv")
    page.goto(f"{url}/cohort")
    filter_by(page, "Barcode", "secret1")
    expect(page.get_by_text("100 patients, ")).to_be_visible()
    assert "Barcode" in page.url and "secret" not in page.url
    page.reload()
    expect(page.get_by_text("100 patients, ")).to_be_visible()

    page.goto(f"{url}/cohort?cohort=ours&where=age>=60&where=weight>=3&limit=x&tab=None")
    expect(page.get_by_text("1 of the link's filters could not be applied")).to_be_visible()
    page.get_by_role("button", name="Options").click()
    choose(page, "Repeat beside it", "GBSG2")
    pick(page, Time="Years")
    add(page, "Add a gene or a risk model", "refined-rfs-erpos-her2neg")
    close_popover(page)
    choose(page, "Group by", "Risk score")
    expect(page.locator(".js-plotly-plot .gtitle")).to_have_text(
        ["ours: Age ≥ 60", "GBSG2: Age ≥ 60"]
    )
    expect(page.locator(".js-plotly-plot .xtitle")).to_have_text(["Years"] * 2)
    for name in ("ours", "GBSG2"):
        km = api.cohort(name).where("age>=60").km("rfs", "refined-rfs-erpos-her2neg")
        expect(page.get_by_text(f"{km.n} patients, {km.events} events")).to_be_visible()


def test_a_geo_series_from_its_accession_to_a_gene(services, data, page, url):
    add_series(services, data)
    page.goto(f"{url}/cohort")
    page.get_by_role("button", name="Import a cohort").click()
    page.get_by_label("Accession").fill("GSE20181")
    page.get_by_role("button", name="Get the series").click()
    expect(page.get_by_role("heading", name="6 patients")).to_be_visible()
    button(page, "Import").click()
    page.get_by_text("Paired samples").click()
    expect(page.get_by_text("6 pairs, median change")).to_be_visible()
    open_tab(page, "Scatter")
    page.get_by_role("button", name="Options").click()
    add(page, "Add a gene or a risk model", "gata3")
    close_popover(page)
    choose(page, "Up", "GATA3")
    expect(page.locator(".js-plotly-plot .ytitle")).to_have_text("GATA3 (log2)")


def test_a_cell_of_the_response_matrix_opens_its_slide(page, url, workspace, folder):
    rows = pd.DataFrame({"patient": ["a", "b"], "Responder": "no", "er": "positive"})
    about = About(name="practice", source="a test", synthetic=True)
    save_cohort(workspace, Cohort(about, rows))
    _, mes = (analysed(workspace, folder / name) for name in ("a.tiff", "b.tiff"))
    page.goto(f"{url}/cohort?cohort=practice&tab=Molecular")
    page.get_by_text("Slide's call by response").click()
    expect(page.get_by_text("Accuracy 50% (9% to 91%)")).to_have_count(2)
    page.get_by_role("button", name="Resistant, called Mes: 1").last.click()
    expect(page.get_by_role("button", name="a.tiff")).to_have_count(0)
    page.get_by_role("button", name="b.tiff").click()
    page.wait_for_url(f"**/slide?slide={mes.id}")
    page.go_back()
    expect(page.get_by_text("Accuracy 50% (9% to 91%)")).to_have_count(2)

"""Heads on a foundation encoder, from training to the biopsy's maps and risk."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import constants
from playwright.sync_api import expect

import erlens as api
from erlens.core.reports.wording import percent
from erlens.core.store.corrections import edit_regions
from erlens.core.store.models import activate, library
from erlens.core.store.slides import add_slide, load_record
from erlens.core.workspace import Workspace
from erlens.models.exchange import pack
from tests.browser.harness import pick, settle
from tests.browser.test_slide_review import VIEW, look_at, on_screen, screen
from tests.conftest import TCGA_FILES
from tests.models.support import add_head


def train_heads(data, workspace, folder):
    """The annotators' shares of stromal and lymphocyte nuclei stand in for the RNA labels."""
    nuclei = pd.read_csv(data / "brca_m2c" / "nuclei.csv.gz")
    patients = nuclei["field"].str[:12].rename("patient")
    pd.crosstab(patients, nuclei["kind"], normalize="index").to_csv(folder / "shares.csv")
    api.import_cohort("tcga", *(data / "tcga" / name for name in TCGA_FILES), folder / "shares.csv")
    for field in (data / "brca_m2c").glob("*.jpg"):
        api.embed(field, encoder="dinov2-small", mpp=0.5).save(folder / "h5" / f"{field.stem}.h5")
    for share, task in (("stromal", "mes_epi"), ("lymphocyte", "er_activity")):
        run = api.train(share, inputs=folder / "h5", cohort="tcga", target=share, task=task)
        assert (run.evidence, run.synthetic) == ("patient", False)
        activate(workspace, share)
    assert run.risk_model == "lymphocyte-risk"


@pytest.mark.slow
def test_the_main_job_on_the_real_biopsy(page, url, data, biopsy, workspace, tmp_path):
    train_heads(data, workspace, tmp_path)
    page.goto(url)
    page.get_by_placeholder("Type or paste").fill(str(biopsy.parent))
    page.keyboard.press("Enter")
    page.get_by_role("button", name=biopsy.name).click()
    expect(page.get_by_text(re.compile(r"\d+ tiles in .* on \w+"))).to_be_visible(timeout=300_000)
    page.locator(".erl-viewer[data-maps=complete]").wait_for()
    look_at(page, 26000, 7000, 18000)
    places = [on_screen(page, *at) for at in ((20400, 7000), (22000, 11000))]
    plain = screen(page, "none")
    for layer in ("tumour", "mes_epi", "er_activity"):
        changed = np.abs(screen(page, layer) - plain).sum(axis=2) > 20
        assert [changed[int(y), int(x)] for x, y in places] == [True, False]

    # Computed again in this process, so that the API is not just shown the page's result.
    other = Workspace(tmp_path / "other")
    for name in ("models", "risk_models", "cache"):
        (other.root / name).symlink_to(workspace.root / name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ERLENS_HOME", str(other.root))
        result = api.analyse(biopsy, model=["stromal", "lymphocyte"])
        risk = result.risk(age=60, stage="II")
    assert result.heatmap[["tumour", "mes_epi", "er_activity"]].std().min() > 0.05
    assert (risk.model, risk.age_and_stage_risk != risk.risk) == ("lymphocyte-risk", True)
    for layer, value in result.scores.items():
        expect(page.locator(f".st-key-finding-{layer}")).to_contain_text(f"({value:.2f})")

    page.get_by_role("button", name="Case and report").click()
    page.get_by_role("spinbutton", name="Age").fill("60")
    page.keyboard.press("Enter")
    pick(page, Stage="II", ER="Positive", HER2="Negative")
    expect(page.get_by_text("pathological stage and ER activity")).to_be_visible()
    month = max(month for month in risk.risk if month <= 60)
    expect(page.get_by_test_id("stMetricValue").last).to_have_text(percent(risk.risk[month]))


def test_models_side_by_side_and_a_drawn_region(hub, page, url, workspace, practice):
    hub.add_kaiko()
    for seed, name in enumerate(("ki67", "grade")):
        add_head(workspace, name, seed=seed, task="other", target=name.capitalize())
    page.goto(f"{url}/model_library")
    for name in ("ki67", "grade"):
        page.locator(f".st-key-use-{name} button").click()
        expect(page.locator(f".st-key-off-{name} button")).to_be_visible()
    record = add_slide(workspace, practice)
    page.goto(f"{url}/slide?slide={record.id}")
    for layer, title in (("other", "Ki67"), ("other_grade", "Grade")):
        expect(page.locator(f".st-key-finding-{layer}")).to_contain_text(title)
        page.locator(f"[data-layer={layer}]").click()
        expect(page.locator("[data-part=title]")).to_have_text(title)
    (found,) = load_record(workspace, record.id).results.values()

    page.locator("[data-tool=tumour]").click()
    page.keyboard.down("Shift")
    page.mouse.move(*on_screen(page, 300, 900))
    page.mouse.down()
    page.mouse.move(*on_screen(page, 3800, 2800), steps=4)
    page.mouse.up()
    page.keyboard.up("Shift")
    expect(page.get_by_text("Edited: 1 region drawn as tumour")).to_be_visible()
    (drawn,) = load_record(workspace, record.id).results.values()
    assert drawn.scores["other_grade"] not in (None, found.scores["other_grade"])

    def mapped(cells):
        count = f"""async () => {{
            const {{ maps }} = await {VIEW};
            const all = [...Array(maps.rows * maps.columns).keys()];
            return all.filter((at) => maps.level("other", at, false)).length;
        }}"""
        for _ in range(300):
            if cells(found := page.evaluate(count)):
                return found
            page.wait_for_timeout(100)
        pytest.fail(f"{found} cells are mapped")

    edit_regions(workspace, record.id, remove=load_record(workspace, record.id).regions)
    page.reload()
    page.locator(".erl-viewer[data-maps=complete]").wait_for()
    in_tumour = mapped(bool)
    for expected in (lambda cells: cells > in_tumour, lambda cells: cells == in_tumour):
        settle(page)
        page.get_by_text("Map outside the tumour too").click()
        mapped(expected)


def test_an_import_shows_size_and_licence_before_it_downloads(hub, page, url, workspace, tmp_path):
    hub.add_kaiko()
    (tmp_path / "a.erlens").write_bytes(pack(add_head(Workspace(tmp_path / "maker"), "theirs")))
    shutil.rmtree(constants.HF_HUB_CACHE)
    hub.downloads.clear()
    page.goto(f"{url}/model_library")
    page.get_by_role("button", name="Import a model").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "a.erlens")
    settle(page)
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text(re.compile("MB from .* Licence: .?Kaiko"))).to_be_visible()
    assert hub.downloads == []
    page.get_by_role("button", name="Download and import").dblclick()
    expect(page.get_by_text("Imported theirs")).to_be_visible()
    assert "theirs" in library(workspace)
    assert list(workspace.uploads.glob("*/*")) == []

"""The TCGA build, from its one button to the real biopsy's maps and risk."""

import re
from pathlib import Path

import numpy as np
import psutil
import pytest
from huggingface_hub import snapshot_download
from playwright.sync_api import expect

import erlens as api
from erlens.core.cohorts.cohort import save_cohort, stored_cohort
from erlens.core.training.runs import find_run
from erlens.models.catalogue import CATALOGUE
from tests.browser.harness import pick, serving
from tests.conftest import TCGA_FILES
from tests.sources.rehearsal import FAULT_RATES, add_rehearsal, diagnostic_slides


@pytest.fixture
def dinov2():
    """Asked for before `hub`, which takes the real hub's place."""
    entry = CATALOGUE["dinov2-small"]
    files = ["*.json", "model.safetensors"]
    return Path(snapshot_download(entry.repository, revision=entry.revision, allow_patterns=files))


def followed_long(data):
    """A slide each of 56 ER+/HER2- patients, enough of whom relapse for a risk model."""
    cohort = api.import_cohort("clinical", *(data / "tcga" / name for name in TCGA_FILES))
    wanted = "receptor_group == 'ER+/HER2-' and pfs_months > 20 and stage < 4"
    table = cohort.table.set_index("patient").query(wanted)
    slides = diagnostic_slides(data).drop_duplicates("patient")
    slides = slides[slides["patient"].isin(table.index)].sample(frac=1, random_state=0)
    slides = slides[slides["site"].isin(slides["site"].value_counts().index[:6])]
    return slides.groupby(slides["patient"].map(table["pfs_event"])).head(36)[:56]


@pytest.mark.slow
def test_from_the_button_through_a_kill_to_the_biopsy(
    dinov2, hub, services, page, data, biopsy, workspace
):
    hub.add_folder("facebook/dinov2-small", dinov2)
    slides = add_rehearsal(services, data, followed_long(data), stains=1)
    services.latency, services.bits_per_second, services.fault_rates = 0.1, 1e8, FAULT_RATES
    build = page.get_by_role("button", name="Build the models")
    with serving(workspace.root) as url:
        page.goto(url)
        expect(page.get_by_text(re.compile(r"\d+ minutes.*\d+ GB.*Lunit non-comm"))).to_be_visible()
        assert services.requests == hub.downloads == [], "a service was contacted unasked"
        for following in ("kaiko-vits16", "phikon", "dinov2-small"):
            build.dblclick()
            expect(page.get_by_text(f"The next choice is {following}")).to_be_visible()
        assert services.requests == []
        build.dblclick()
        expect(page.get_by_text(re.compile(r"^[12]\d of 56 slides"))).to_be_visible(timeout=300_000)
        # As a power cut would: the server and its workers die at once.
    assert not any("worker" in p.cmdline() for p in psutil.Process().children(recursive=True))
    read = {bag: bag.stat().st_mtime_ns for bag in workspace.cache.glob("bags/*.npz")}
    assert len(read) >= 8 and not find_run(workspace, "tcga").outcomes

    with serving(workspace.root) as url:
        page.goto(url)
        page.get_by_placeholder("Type or paste").fill(str(biopsy.parent))
        page.keyboard.press("Enter")
        page.get_by_role("button", name=biopsy.name).click()
        layer = page.locator(".st-key-finding-er_activity")
        expect(layer).to_contain_text("slides read", timeout=120_000)
        expect(layer).to_contain_text(
            re.compile(r"tested on patients.*\(0\.\d\d\)"), timeout=400_000
        )
        page.locator(".erl-viewer[data-maps=complete]").wait_for()
        for key, title in (("mes_epi", "Mes/Epi"), ("er_activity", "ER activity")):
            page.locator(f"[data-layer={key}]").click()
            expect(page.locator("[data-part=title]")).to_have_text(title)
        page.get_by_role("button", name="Case and report").click()
        page.get_by_role("spinbutton", name="Age").fill("60")
        page.keyboard.press("Enter")
        pick(page, Stage="II", ER="Positive", HER2="Negative")
        expect(page.get_by_text("pathological stage and ER activity")).to_be_visible()

        page.goto(url)
        page.get_by_role("link", name="See the results").click()
        expect(page.get_by_text(re.compile(r"right in \d+% of its calls"))).to_have_count(2)
        with page.expect_download() as download:
            page.get_by_role("button", name="Export for colleagues").click()
        assert download.value.path().stat().st_size < 200_000
    assert "Traceback" not in (workspace.root / "server.log").read_text()

    run = find_run(workspace, "tcga")
    assert min(outcome.pearson_r for outcome in run.outcomes) >= 0.6
    assert "whole sites" in run.outcomes[0].split
    assert set(run.skipped) == {
        slides["file_name"].iloc[-1],
        *slides["file_name"][slides["no_scale"]],
    }
    assert {bag: bag.stat().st_mtime_ns for bag in read} == read, "slides were read twice"

    cohort, rng = stored_cohort(workspace, "TCGA-BRCA"), np.random.default_rng(0)
    table, known = cohort.patients, cohort.patients["emt"].notna()
    table.loc[known, "shuffled"] = rng.permutation(table["emt"][known])
    source = table["site"].map(dict(slides.groupby("site")["source"].first()))
    table["by_site"] = (source + rng.normal(0, 0.1, len(table)))[known]
    save_cohort(workspace, cohort, replace=True)
    controls = api.train(
        "control", cohort="TCGA-BRCA", target=["shuffled", "by_site"], settings=run.request.changes
    )
    assert [outcome.evidence for outcome in controls.outcomes] == ["failed", "failed"]


def test_with_no_network_the_build_says_so(page, url):
    page.goto(url)
    page.get_by_role("button", name="Build the models").click()
    expect(page.get_by_text("The build needs the internet")).to_be_visible()

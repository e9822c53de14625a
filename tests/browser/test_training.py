import re

import pytest
from playwright.sync_api import expect

from erlens.core.store.slides import all_records


@pytest.mark.slow
def test_from_training_to_a_held_out_slides_call_and_risk(page, url, workspace):
    page.goto(f"{url}/train")
    page.get_by_role("button", name="Train on the practice cohort").click()
    page.get_by_role("button", name="Cancel").wait_for()
    page.reload()
    expect(page.get_by_role("heading", name="practice-emt: patient")).to_be_visible(timeout=600_000)
    aucs = page.get_by_test_id("stMetricValue")
    expect(aucs).to_have_count(2)
    assert min(map(float, aucs.all_inner_texts())) >= 0.9

    page.get_by_role("link", name="Cases").click()
    page.get_by_role("button", name="Open the practice slide").click()
    expect(page.get_by_text(re.compile(r"^High \(0\.\d\d\)"))).to_be_visible()
    scores = [kept for record in all_records(workspace) for kept in record.scores]
    assert {(kept.source.model, kept.learnt) for kept in scores} == {
        ("practice-eeres", False),
        ("practice-emt", False),
    }
    for layer, title in (("mes_epi", "Mes/Epi"), ("er_activity", "ER activity")):
        page.locator(f"[data-layer={layer}]").click()
        expect(page.locator("[data-part=title]")).to_have_text(title)
    expect(page.get_by_text("95% interval")).to_be_visible()
    page.get_by_role("link", name="Risk", exact=True).click()
    expect(page.get_by_text("ER activity, from the slide")).to_be_visible()
    expect(page.get_by_text(re.compile(r"ER activity moves it by -\d+ points"))).to_be_visible()

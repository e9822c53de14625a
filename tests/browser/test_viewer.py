"""The outline, the nuclei, turning, undoing and a second slide."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from erlens.core.analysis.result import read_analysis
from erlens.core.cases.grouping import assign
from erlens.core.store.slides import add_slide, load_record, result_files
from tests.browser.harness import until
from tests.browser.test_case_review import CENTRES, drag, open_slide
from tests.browser.test_slide_review import VIEW, at_rest, look_at, on_screen, screen


def test_cells_stay_in_sight_and_are_marked_where_they_are(page, url, region, workspace):
    open_slide(page, url, region)
    expect(page.locator(".st-key-beside")).to_contain_text("Lymphocytes: ")
    expect(page.locator(".st-key-beside")).not_to_contain_text(re.compile("map-only|bf16|float32"))
    nuclei = read_analysis(*result_files(workspace, region.id)).maps.nuclei
    look_at(page, 900, 640, 500)
    plain = screen(page, "none")
    for layer in ("tumour", "mes_epi"):
        changed = np.abs(screen(page, layer) - plain).sum(axis=2) > 20
        assert changed[200:500, 100:700].mean() < 0.05
    x, y, kinds = nuclei.within(800, 560, 1000, 720)
    colours = np.array([(255, 212, 0), (30, 155, 255), (0, 179, 134)])[kinds]

    def marked():
        places = np.array([on_screen(page, *at) for at in np.c_[x, y].tolist()], int)
        return (screen(page, "nuclei")[places[:, 1], places[:, 0]] == colours).all(axis=1).mean()

    assert len(x) > 20
    until(page, lambda: marked() > 0.9, 20)
    for key in "r]":
        page.keyboard.press(key)
    assert marked() > 0.9
    page.reload()
    page.locator(".erl-viewer[data-drawn][data-maps=complete]").wait_for()
    assert page.evaluate(f"async () => (await {VIEW}).osd.viewport.getRotation()") == 105
    look_at(page, 900, 640, 5000)
    expect(page.get_by_text("Zoom in to 10×")).to_be_visible()


def test_regions_are_undone_and_redone_across_a_refresh(page, url, region, workspace):
    def stored(*kinds):
        until(page, lambda: [r.kind for r in load_record(workspace, region.id).regions] == [*kinds])

    open_slide(page, url, region)
    undo, redo = (page.locator(f"[data-step={way}]") for way in ("undo", "redo"))
    expect(undo).to_be_disabled()
    area = page.get_by_test_id("stMetricValue").nth(1)
    found = area.inner_text()
    page.keyboard.press("r")
    at_rest(page)
    for key in "tx":
        page.keyboard.press(key)
        page.keyboard.down("Shift")
        drag(page, (300, 300), (1300, 1000))
        page.keyboard.up("Shift")
    stored("tumour", "exclude")
    drawn = load_record(workspace, region.id).regions[0].outline()
    assert drawn.bounds == pytest.approx((300, 300, 1300, 1000), abs=8)
    undo.dblclick()
    stored()
    expect(area).to_have_text(found)
    page.reload()
    redo.click()
    stored("tumour")
    page.keyboard.press("Control+z")
    stored()
    for _ in range(3):
        page.keyboard.press("Control+y")
    stored("tumour", "exclude")


def test_an_immunostain_moves_with_the_slide_once_aligned(page, url, region, data, workspace):
    stain = add_slide(workspace, data / "slides" / "luna-1065626.svs")
    assign(workspace, {region.id: "Ann", stain.id: "Ann"})
    open_slide(page, url, region)
    page.keyboard.press("s")
    page.get_by_role("combobox", name="Second layer").select_option(label="luna-1065626.svs")
    page.get_by_role("button", name="Align").wait_for()
    page.get_by_role("button", name="20×").click()

    def pulled(x):
        at_rest(page)
        before = np.array(page.evaluate(CENTRES))
        page.mouse.move(x, 400)
        page.mouse.down()
        page.mouse.move(x - 60, 370, steps=5)
        at_rest(page)
        page.mouse.up()
        at_rest(page)
        return (np.array(page.evaluate(CENTRES)) - before)[:, :2] * [[0.5], [stain.mpp]]

    page.get_by_role("button", name="Align").click()
    left, right = pulled(800)
    assert (np.abs(left).max() < 0.1, right[0] > 20) == (True, True)
    page.get_by_role("button", name="Move together").click()
    left, right = pulled(300)
    assert (left[0] > 20, right) == (True, pytest.approx(left, abs=1))
    left, right = (place[2] for place in page.evaluate(CENTRES))
    assert left / 0.5 == pytest.approx(right / stain.mpp, rel=0.01)

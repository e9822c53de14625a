"""What a slide, or a file of its regions, leaves in doubt."""

import json

import pytest
from playwright.sync_api import expect

from erlens.core.store.slides import add_slide, load_record
from tests.browser.harness import settle
from tests.browser.test_case_review import open_slide
from tests.cases.support import analysed
from tests.reports.test_qupath import TUMOUR, area
from tests.slides.test_tiff_kinds import doubtful_aperio


def answer(page, name, role):
    page.get_by_test_id("stButtonGroup").filter(has_text=name).get_by_text(role, exact=True).click()
    settle(page)


def test_classes_are_shown_asked_about_and_changed(workspace, practice, url, page):
    record = analysed(workspace, practice)
    open_slide(page, url, record)
    page.get_by_role("button", name="Adjust").click()
    page.get_by_text("Regions from QuPath").click()
    areas = [TUMOUR, area(2000, classification="Stroma"), area(3000, classification="Pattern A")]
    file = {"name": "a.geojson", "mimeType": "text/plain", "buffer": json.dumps(areas).encode()}
    page.locator("input[type=file]").set_input_files(file)
    add = page.get_by_role("button", name="Add the regions")
    expect(add).to_be_disabled()
    expect(page.get_by_role("radio", name="exclude", checked=True)).to_have_count(1)
    answer(page, "Pattern A", "tumour")
    add.click()
    expect(page.get_by_text("2 regions drawn as tumour")).to_be_visible()
    answer(page, "Pattern A", "ignore")
    add.click()
    expect(page.get_by_text("1 region drawn as tumour")).to_be_visible()
    assert [r.kind for r in load_record(workspace, record.id).regions] == ["tumour", "exclude"]


def test_two_scales_in_one_header_are_offered(workspace, tmp_path, url, page):
    record = add_slide(workspace, doubtful_aperio(tmp_path / "a.svs"))
    page.goto(f"{url}/slide?slide={record.id}")
    expect(page.get_by_text("also a magnification that means about 0.25")).to_be_visible()
    page.get_by_role("button", name="Use 0.25").click()
    expect(page.get_by_role("button", name="Adjust")).to_be_visible()
    assert load_record(workspace, record.id).mpp == 0.25


def test_misread_slides_give_their_areas(workspace, data, url, page):
    folder = data.parent / "inputs" / "slides"
    for name, area_mm2 in (("three_planes", 0.4), ("two_scenes", 0.7)):
        open_slide(page, url, add_slide(workspace, folder / f"{name}.ome.tif"))
        expect(page.get_by_text(f"{area_mm2} mm²", exact=True)).to_be_visible()


@pytest.mark.parametrize("name", ["derived_class", "region_parent", "own_class"])
def test_misread_regions_give_their_area(workspace, data, url, page, name):
    folder = data.parent / "inputs" / "slides"
    open_slide(page, url, add_slide(workspace, folder / "section.ome.tif"))
    expect(page.get_by_text("0.26 mm²")).to_have_count(0)
    page.get_by_role("button", name="Adjust").click()
    page.get_by_text("Regions from QuPath").click()
    page.locator("input[type=file]").set_input_files(folder / f"{name}.geojson")
    page.get_by_role("button", name="Add the regions").click()
    expect(page.get_by_text("0.26 mm²").first).to_be_visible()

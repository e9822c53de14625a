import io
import re

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from playwright.sync_api import expect

from erlens.core.store.slides import add_slide, all_records
from tests.browser.harness import painted, pick, settle, until

VIEW = "document.querySelector('.erl-viewer').ready"


def on_screen(page, x, y):
    """Where a level-0 pixel is on the page."""
    return page.evaluate(
        f"""async ([x, y]) => {{
            const {{ osd }} = await {VIEW};
            const point = new OpenSeadragon.Point(x, y);
            const at = osd.viewport.imageToViewerElementCoordinates(point);
            const frame = osd.canvas.getBoundingClientRect();
            return [frame.x + at.x, frame.y + at.y];
        }}""",
        [x, y],
    )


def look_at(page, x, y, width):
    page.evaluate(
        f"""async ([x, y, width]) => {{
            const {{ osd }} = await {VIEW};
            const box = osd.viewport.imageToViewportRectangle(x - width / 2, y - 1, width, 2);
            osd.viewport.fitBounds(box, true);
        }}""",
        [x, y, width],
    )
    at_rest(page)


def at_rest(page):
    """Waits until each pane has stopped moving, and has drawn all of its tiles."""
    still = f"""async () => (await {VIEW}).panes.every(({{ osd, isOpen }}) => {{
        const image = osd.world.getItemAt(0);
        return isOpen && !osd.isAnimating() && image.getFullyLoaded() && !image.needsDraw();
    }})"""
    painted(page)
    until(page, lambda: page.evaluate(still))
    painted(page)


def screen(page, layer):
    page.locator(f"[data-layer={layer}]").click()
    at_rest(page)
    return np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB")).astype(int)


def test_from_the_biopsy_to_overlays_and_a_risk(page, url, biopsy, workspace):
    page.goto(url)
    page.get_by_placeholder("Type or paste").fill(f'"{biopsy.parent}"')
    page.keyboard.press("Enter")
    page.get_by_role("button", name=biopsy.name).click()
    page.get_by_role("button", name="Cancel").wait_for()
    page.reload()
    page.locator(".erl-viewer[data-maps=filling]").wait_for()
    expect(page.get_by_text(re.compile(r"\d+ tiles in .* on \w+"))).to_be_visible()
    expect(page.get_by_text("only two patients")).to_be_visible()
    expect(page.get_by_text("ER activity needs a model")).to_be_visible()
    expect(page.get_by_role("button", name="Build the models")).to_be_visible()

    look_at(page, 26000, 7000, 18000)
    tumour, stroma, glass = (
        on_screen(page, *at) for at in ((20400, 7000), (31500, 7000), (22000, 11000))
    )
    plain = screen(page, "none")

    def painted_on(layer):
        changed = np.abs(screen(page, layer) - plain).sum(axis=2) > 20
        return [changed[int(y), int(x)] for x, y in (tumour, stroma, glass)]

    assert painted_on("tissue") == [True, True, False]
    assert painted_on("tumour") == painted_on("mes_epi") == [True, False, False]
    page.get_by_label("Tumour only").uncheck()
    assert painted_on("mes_epi") == [True, True, False]
    page.locator("[data-layer=tumour]").click()
    page.mouse.move(*stroma)
    assert float(page.locator("[data-part=value]").inner_text()) < 0.2

    area = page.get_by_test_id("stMetricValue").nth(1)
    found = area.inner_text()
    page.get_by_role("button", name="Draw tumour").click()
    page.keyboard.down("Shift")
    page.mouse.move(*on_screen(page, 30200, 5200))
    page.mouse.down()
    page.mouse.move(*on_screen(page, 33200, 9000), steps=4)
    page.mouse.up()
    page.keyboard.up("Shift")
    expect(page.get_by_text("Edited: 1 region drawn as tumour")).to_be_visible()
    assert float(area.inner_text().split()[0]) >= float(found.split()[0]) + 0.5
    assert all_records(workspace)[0].regions[0].outline().bounds == pytest.approx(
        (30200, 5200, 33200, 9000), abs=40
    )
    assert on_screen(page, 20400, 7000) == pytest.approx(tumour, abs=0.5), "the view moved"
    page.get_by_role("button", name="Erase").click()
    page.mouse.click(*stroma)
    expect(area).to_have_text(found)

    page.get_by_role("link", name="The patient's risk").click()
    page.get_by_label("Age at diagnosis").fill("60")
    page.keyboard.press("Enter")
    pick(page, Stage="II")
    expect(page.get_by_text("enter the patient's ER and HER2")).to_be_visible()
    pick(page, ER="Positive", HER2="Negative")
    expect(page.get_by_test_id("stMetricValue")).to_have_text("15%")
    expect(page.get_by_text("95% interval 11% to 21%")).to_be_visible()
    expect(page.get_by_role("radio", name="years")).to_have_text(["3 years", "5 years"])
    page.get_by_text("IV", exact=True).click()
    expect(page.get_by_text("no estimate for stage IV")).to_be_visible()
    expect(page.get_by_test_id("stMetricValue")).to_have_count(0)


def test_an_uploaded_picture_is_asked_for_its_scale(page, url, data):
    page.goto(url)
    page.get_by_role("button", name="Upload").click()
    page.locator("input[type=file]").set_input_files(data / "bcss" / "TCGA-A2-A0D2.jpg")
    expect(page.get_by_text("does not state a believable scale")).to_be_visible()
    page.locator(".erl-viewer[data-drawn]").wait_for()
    page.get_by_role("spinbutton").fill("0.5")
    page.get_by_role("button", name="Use this scale").click()
    expect(page.get_by_test_id("stMetricValue").first).to_have_text("0.6 mm²")


def far_corner_slide(path, box):
    """60,001 by 40,003 pixels of glass, with one block of stain."""

    def tiles(factor, height, width):
        glass = imagecodecs.jpeg8_encode(np.full((512, 512, 3), 243, np.uint8))
        for top in range(0, height, 512):
            for left in range(0, width, 512):
                x, y = (
                    np.clip(np.minimum(at + 1, end / factor) - np.maximum(at, start / factor), 0, 1)
                    for at, start, end in (
                        (left + np.arange(512), *box[::2]),
                        (top + np.arange(512), *box[1::2]),
                    )
                )
                if x.any() and y.any():
                    # With no grain it would count as out of focus.
                    grain = np.random.default_rng(0).uniform(0.8, 1.2, (512, 512))
                    stained = 243 - (np.outer(y, x) * grain)[..., None] * (40, 140, 70)
                    yield imagecodecs.jpeg8_encode(stained.astype(np.uint8), 95)
                else:
                    yield glass

    with tifffile.TiffWriter(path) as tiff:
        for factor in (1, 4, 16, 64):
            shape = (40_003 // factor, 60_001 // factor, 3)
            about = {
                "description": "MPP = 0.2528",
                "metadata": None,
                "subfiletype": int(factor > 1),
            }
            tiff.write(
                tiles(factor, *shape[:2]),
                shape=shape,
                dtype="u1",
                tile=(512, 512),
                compression="jpeg",
                **about,
            )


def test_overlays_line_up_in_the_far_corner(page, url, workspace, tmp_path):
    # On the 253-pixel cells of this scale.
    box = np.array([221, 146, 233, 155]) * 253
    far_corner_slide(tmp_path / "corner.tiff", box)
    page.goto(f"{url}/slide?slide={add_slide(workspace, tmp_path / 'corner.tiff').id}")
    page.get_by_text("tiles in").wait_for()
    settle(page)
    page.locator("[data-part=opacity]").fill("1")
    # Closer than this, maps have faded.
    for width in (60_000, 20_000, 9_000):
        look_at(page, *box[2:].tolist(), width)
        x, y = (round(edge) for edge in on_screen(page, *box[2:].tolist()))
        ends = []
        for layer in ("none", "tissue"):
            seen = 243 - screen(page, layer)[y - 12 : y + 8, x - 12 : x + 8, int(layer == "none")]
            covered = seen > seen[2, 2] / 2
            ends.append([covered[2].sum(), covered[:, 2].sum()])
        # The mask reaches up to 16 microns beyond the stain.
        assert np.abs(np.subtract(*ends)).max() <= 1 + 64 * 1000 / width, width
        assert np.abs(np.subtract(ends[0], 12)).max() <= 1, width
    look_at(page, *box[2:].tolist(), 700)
    page.keyboard.press("m")
    corner = on_screen(page, *box[2:].tolist())
    page.mouse.move(corner[0] + 100, corner[1] + 40)
    page.mouse.down()
    page.mouse.move(corner[0] + 300, corner[1] + 40, steps=3)
    page.mouse.up()
    ruled = screen(page, "none")[:, round(corner[0]) + 120, 1]
    rows = round(corner[1]) + np.flatnonzero(ruled[round(corner[1]) :][:80] < 130)
    assert rows.mean() + 0.5 == pytest.approx(corner[1] + 40, abs=1)

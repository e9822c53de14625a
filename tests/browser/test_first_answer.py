"""What the Slide page says before a large slide has been read. The head is random."""

import re

from playwright.sync_api import expect

from benchmarks.slides import large_slide
from erlens.core.store.models import activate
from erlens.core.store.slides import add_slide
from tests.models.support import add_head


def test_a_rough_map_and_a_provisional_score_last_until_cancelled(page, url, workspace, data):
    add_head(workspace, "random", "starter", synthetic=False)
    activate(workspace, "random")
    path = large_slide()
    page.goto(f"{url}/slide?slide={add_slide(workspace, path).id}")
    interval = page.get_by_text(re.compile(r"probably be between \d\.\d\d and \d\.\d\d"))
    expect(interval).to_be_visible()
    page.reload()
    expect(page.get_by_text("Provisional", exact=True)).to_be_visible()
    expect(page.get_by_text("A rough map so far.")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("Cancelled.")).to_be_visible()
    expect(interval).to_have_count(0)
    path.unlink()

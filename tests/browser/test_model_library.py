from playwright.sync_api import expect

from erlens.core.store.models import own_models
from erlens.core.survival.risk_library import own_risk_models
from tests.browser.harness import choose, settle


def test_a_model_is_deleted_while_other_pages_have_it_chosen(trained, page, url):
    def visit(name):
        page.get_by_role("link", name=name, exact=True).click()
        settle(page)

    page.goto(f"{url}/cohort")
    choose(page, "Group by", "run-eeres")
    visit("Risk")
    choose(page, "Risk of", "run-eeres-risk")
    visit("Models")
    page.locator(".st-key-delete-run-eeres button").click()
    expect(page.get_by_role("dialog")).to_contain_text("needs its scores, and goes too")
    page.get_by_role("button", name="Delete run-eeres").dblclick()
    expect(page.get_by_text("Deleted run-eeres")).to_be_visible()
    assert (list(own_models(trained)), own_risk_models(trained)) == (["run-emt"], {})
    visit("Risk")
    expect(page.get_by_text("enter the patient's age and stage")).to_be_visible()
    visit("Cohort")
    expect(page.get_by_text("Bands and brackets")).to_be_visible()

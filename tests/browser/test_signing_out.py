"""A sign-in that has ended, by Sign out or by age, ends in every tab."""

import sys

import requests
from playwright.sync_api import expect

from tests.browser.harness import other_browser, serving, settle, until

PASSWORD = "a long test password"
# Its clock jumps past the end of a sign-in once the workspace has a file of that name.
AGEING = (
    "import os, time, types, erlens.cli as cli, erlens.pages.widgets.sign_ins as s; "
    "s.time = types.SimpleNamespace(time=lambda: time.time() + s.SECONDS * os.path.exists('late'));"
    "cli.main()"
)


def sign_in(page):
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Sign out").wait_for()
    settle(page)


def test_a_sign_in_ends_in_every_tab(page, workspace):
    with serving(workspace.root, [sys.executable, "-c", AGEING], ERLENS_PASSWORD=PASSWORD) as url:
        tab, colleague, sockets = page.context.new_page(), other_browser(page), []
        colleague.on("websocket", lambda socket: sockets.append(socket))
        for each in (page, tab, colleague):
            each.goto(f"{url}/model_library")
        for each in (page, tab, colleague):
            sign_in(each)
        cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
        assert requests.get(url, cookies=cookies).status_code == 200

        page.get_by_role("button", name="Sign out").click()
        for each in (page, tab):
            expect(each.get_by_label("Password")).to_be_visible()
        assert requests.get(url, cookies=cookies).status_code == 401
        colleague.get_by_role("link", name="Risk").click()
        expect(colleague.get_by_role("heading", name="Risk")).to_be_visible()

        assert not sockets[0].is_closed()
        (workspace.root / "late").touch()
        until(colleague, sockets[0].is_closed, 20)
        sign_in(colleague)
        assert colleague.url == f"{url}/risk"
    assert "Traceback" not in (workspace.root / "server.log").read_text()


def test_without_a_password_there_is_no_sign_out(page, url):
    page.goto(url)
    page.get_by_text("Present", exact=True).wait_for()
    settle(page)
    expect(page.get_by_text("Sign out")).to_be_hidden()
    expect(page.get_by_text("Sign out")).to_have_count(1)

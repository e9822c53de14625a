import os

import pytest
from playwright.sync_api import expect

from tests.browser.harness import CHROMIUM, browser_page, serving

expect.set_options(timeout=60_000)


@pytest.fixture
def url(workspace):
    with serving(workspace.root) as address:
        yield address
    assert "Traceback" not in (workspace.root / "server.log").read_text()


@pytest.fixture
def page():
    """Fails its test if a script errs or a request leaves this computer."""
    if not CHROMIUM:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("No Chromium on PATH; install it or set ERLENS_CHROMIUM")
    problems = []
    with browser_page() as page:
        local = ("http://127.0.0.1:", "data:", "blob:")
        page.on(
            "request", lambda request: request.url.startswith(local) or problems.append(request.url)
        )
        page.on("pageerror", lambda error: problems.append(str(error)))
        # The browser blocks a request to another origin before it is made, and says so here.
        page.on("console", lambda m: "Security Policy" in m.text and problems.append(m.text))
        yield page
    assert problems == []

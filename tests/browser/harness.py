"""A real server and a real browser, for the tests and the benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from playwright.sync_api import Page, sync_playwright
from playwright.sync_api import TimeoutError as PlaywrightTimeout

ROOT = Path(__file__).parents[2]
CHROMIUM = (
    os.environ.get("ERLENS_CHROMIUM")
    or shutil.which("chromium")
    or shutil.which("chromium-browser")
)


@contextmanager
def serving(home: Path, command: Sequence[str | Path] = (), **environment: str) -> Iterator[str]:
    """Started outside the checkout, so that only the packaged config can be in effect."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    home.mkdir(exist_ok=True)
    settings = {"ERLENS_HOME": str(home), "STREAMLIT_SERVER_HEADLESS": "true", **environment}
    with (home / "server.log").open("ab") as log:
        server = psutil.Popen(
            [*(command or [sys.executable, ROOT / "cli.py"]), "--port", str(port)],
            cwd=home,
            env=os.environ | settings,
            stdout=log,
            stderr=subprocess.STDOUT,
        )
    try:
        _wait_for(port, server, home / "server.log")
        yield f"http://127.0.0.1:{port}"
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in (*server.children(recursive=True), server):
                process.kill()
        server.wait()


@contextmanager
def browser_page(width: int = 1366, height: int = 768, **options: Any) -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": width, "height": height}, **options)
        page.set_default_timeout(45_000)
        yield page
        browser.close()


def settle(page: Page) -> None:
    """Waits until the page's script has stopped running."""
    page.wait_for_timeout(250)
    page.locator('[data-testid="stApp"][data-test-script-state="notRunning"]').wait_for()


def choose(page: Page, label: str, option: str) -> None:
    box = page.get_by_role("combobox", name=label)
    box.scroll_into_view_if_needed()
    settle(page)
    # The list closes when the page scrolls, as it does while a section above is still unfolding.
    for _ in range(4):
        box.click()
        box.fill(option)
        with suppress(PlaywrightTimeout):
            page.get_by_role("option", name=option).first.click(timeout=5000)
            settle(page)
            return
    raise AssertionError(f"'{label}' does not offer '{option}'")


def _wait_for(port: int, server: psutil.Popen, log: Path) -> None:
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
            return
        time.sleep(0.1)
    raise RuntimeError(f"The server did not start:\n{log.read_text()}")

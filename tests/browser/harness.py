"""A real server and a real browser, for the tests and the benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self
from weakref import WeakKeyDictionary

import psutil
from playwright.sync_api import Browser, Page, WebSocket, sync_playwright
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

ROOT = Path(__file__).parents[2]
CHROMIUM = (
    os.environ.get("ERLENS_CHROMIUM")
    or shutil.which("chromium")
    or shutil.which("chromium-browser")
)
# A skeleton stands in for an element whose script is still loading.
_IDLE = (
    "html:not([data-saving], [data-waiting], [data-rerunning]) "
    '.stApp[data-test-script-state="notRunning"]:not(:has([data-testid="stSkeleton"]))'
)
_runs: WeakKeyDictionary[Page, str] = WeakKeyDictionary()


class Server(str):
    """A server's address. It can be stopped, and started again at the same one."""

    def __new__(cls, *_: Any) -> Self:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            return super().__new__(cls, f"http://127.0.0.1:{probe.getsockname()[1]}")

    def __init__(self, home: Path, command: Sequence[str | Path], settings: dict[str, str]) -> None:
        self._port, self._home, self._environment = int(self.rpartition(":")[2]), home, settings
        self._command = command or [sys.executable, ROOT / "cli.py"]
        self._process: psutil.Popen | None = None

    def start(self) -> None:
        """Outside the checkout, so that only the packaged config can be in effect."""
        self._home.mkdir(exist_ok=True)
        settings = {"ERLENS_HOME": str(self._home), "STREAMLIT_SERVER_HEADLESS": "true"}
        with (self._home / "server.log").open("ab") as log:
            self._process = psutil.Popen(
                [*self._command, "--port", str(self._port)],
                cwd=self._home,
                env=os.environ | settings | self._environment,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        _wait_for(self._port, self._process, self._home / "server.log")

    def stop(self) -> None:
        """A kill, with its workers."""
        server, self._process = self._process, None
        if server is None:
            return
        with suppress(psutil.NoSuchProcess):
            for process in (*server.children(recursive=True), server):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        server.wait()

    def restart(self) -> None:
        self.stop()
        self.start()


@contextmanager
def serving(home: Path, command: Sequence[str | Path] = (), **environment: str) -> Iterator[Server]:
    server = Server(home, command, environment)
    try:
        server.start()
        yield server
    finally:
        server.stop()


@contextmanager
def browser_page(width: int = 1366, height: int = 768, **options: Any) -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield _first_tab(browser, viewport={"width": width, "height": height}, **options)
        browser.close()


def other_browser(page: Page) -> Page:
    """It shares no cookie and no storage with the page. `page.context.new_page()` does."""
    assert page.context.browser
    return _first_tab(page.context.browser, viewport=page.viewport_size)


def _first_tab(browser: Browser, **options: Any) -> Page:
    context = browser.new_context(**options)
    context.set_default_timeout(45_000)
    context.on("page", _follow_runs)
    context.on("page", _act_once_loaded)
    return context.new_page()


def _act_once_loaded(page: Page) -> None:
    """What replaces a skeleton has another height, and can move a button during a click."""
    page.add_locator_handler(page.get_by_test_id("stSkeleton").first, lambda: None)


def _follow_runs(page: Page) -> None:
    """The page shows no sign of a run between asking for it and its start, but its socket does."""

    def sent(frame: bytes) -> None:
        message = BackMsg.FromString(frame)
        if message.HasField("rerun_script") and not message.rerun_script.is_auto_rerun:
            _runs[page] = "asked for"

    def received(frame: bytes) -> None:
        message = ForwardMsg.FromString(frame)
        if message.HasField("new_session") and page in _runs:
            _runs[page] = "started"
        ended = message.HasField("script_finished") and _runs.get(page) == "started"
        if ended and message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
            del _runs[page]

    def opened(connection: WebSocket) -> None:
        connection.on("framesent", sent)
        connection.on("framereceived", received)
        connection.on("close", lambda _: _runs.pop(page, None))

    page.on("websocket", opened)


def until(page: Page, condition: Callable[[], Any], seconds: float = 60) -> Any:
    """Polls, while the page's events go on being handled."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "The condition was never met"
        page.wait_for_timeout(50)
    return found


def painted(page: Page) -> None:
    """Waits until what the page has been told to draw is on the screen."""
    page.evaluate(
        "async () => { for (const _ of [1, 2]) await new Promise(requestAnimationFrame) }"
    )


def settle(page: Page) -> None:
    """Waits until what was done on the page has reached the server, and its answer is drawn."""

    def quiet() -> bool:
        painted(page)
        return page.locator(_IDLE).count() == 1 and page not in _runs

    # Twice, as the end of one run can start another.
    until(page, lambda: quiet() and quiet())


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


def pick(page: Page, **choices: str) -> None:
    """In each named row of buttons, as in `pick(page, ER="Positive")`."""
    for label, choice in choices.items():
        group = page.get_by_role("radiogroup", name=label, exact=True)
        group.get_by_role("radio", name=choice, exact=True).click()
        settle(page)


def _wait_for(port: int, server: psutil.Popen, log: Path) -> None:
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
            return
        time.sleep(0.1)
    raise RuntimeError(f"The server did not start:\n{log.read_text()}")

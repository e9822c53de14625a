"""Times a click inside the page, so that the time is the user's and not the test driver's."""

from playwright.sync_api import Locator, Page

_STOPWATCH = """([selector, text]) => { window.shown = new Promise(done => {
    addEventListener("pointerup", () => {
        const started = performance.now();
        const look = () => {
            const found = [...document.querySelectorAll(selector)];
            if (!found.some(part => part.textContent.startsWith(text))) requestAnimationFrame(look);
            else setTimeout(() => done(performance.now() - started));
        };
        look();
    }, { once: true, capture: true });
}); }"""


def until_shown(page: Page, control: Locator, selector: str, text: str = "") -> float:
    """Seconds from a click on `control` until `selector`, starting with `text`, is painted."""
    page.evaluate(_STOPWATCH, [selector, text])
    control.click()
    page.locator(selector, has_text=text).first.wait_for(state="attached")
    return page.evaluate("window.shown") / 1000

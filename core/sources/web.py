"""Requests to public services: patient with a busy one, quick to say that there is no network."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import urlsplit

import requests
from pydantic import TypeAdapter, ValidationError

from erlens.models.errors import UserError

# The most requests that are under way at once, so as not to burden a public service.
CONNECTIONS = 24
ATTEMPTS = 6
FIRST_WAIT_SECONDS = 1.0
# With no byte for so long a request has stalled. A query may take twice that to begin its reply.
SILENCE_SECONDS = 10.0
WAITING = "Waiting for the network. The work goes on when it is back"
_BUSY = (408, 429, 500, 502, 503, 504)
_session = requests.Session()
for _scheme in ("http://", "https://"):
    _session.mount(_scheme, requests.adapters.HTTPAdapter(pool_maxsize=2 * CONNECTIONS))
Result = TypeVar("Result")


class OfflineError(UserError):
    pass


class CutShortError(Exception):
    """The connection ended early. If it `advanced`, the count of failures starts anew."""

    def __init__(self, advanced: bool = False, wait: float = 0) -> None:
        self.advanced, self.wait = advanced, wait


def require_reachable(
    url: str, remedy: str = "Connect to the internet, or import the tables from files."
) -> None:
    """Any answer will do, even a refusal."""
    host = urlsplit(url).hostname
    try:
        _session.head(url, timeout=(1.5, SILENCE_SECONDS))
    except requests.ReadTimeout as error:
        raise OfflineError(f"{host} does not answer. Try again later.") from error
    except requests.RequestException as error:
        raise OfflineError(f"{host} cannot be reached. {remedy}") from error


@contextmanager
def get(
    url: str, silence: float = 0, absent: str = "", **options: Any
) -> Iterator[requests.Response]:
    """One attempt, with the body not yet read. `absent` is the message for a 404."""
    timeout = (SILENCE_SECONDS, silence or SILENCE_SECONDS)
    with _session.get(url, stream=True, timeout=timeout, **options) as response:
        if response.status_code in _BUSY:
            asked = response.headers.get("Retry-After", "")
            raise CutShortError(wait=min(int(asked), 120) if asked.isdigit() else 0)
        if absent and response.status_code == 404:
            raise UserError(absent)
        if not response.ok:
            raise UserError(
                f"{urlsplit(url).hostname} answered {response.status_code} {response.reason}. "
                "The data may have moved: check the address, or fetch the cohort again."
            )
        yield response


def retrying(url: str, attempt: Callable[[], Result]) -> Result:
    """Gives up after two stalls' time without headway, plus any wait that the server asks for."""
    failures, deadline = 0, time.monotonic() + 2 * SILENCE_SECONDS
    while True:
        try:
            return attempt()
        except (CutShortError, requests.RequestException) as error:
            cut = error if isinstance(error, CutShortError) else CutShortError()
            if cut.advanced:
                failures, deadline = 0, time.monotonic() + 2 * SILENCE_SECONDS
            wait = max(cut.wait, FIRST_WAIT_SECONDS * 2**failures)
            failures, deadline = failures + 1, deadline + cut.wait
            if failures == ATTEMPTS or time.monotonic() + wait > deadline:
                raise OfflineError(
                    f"{urlsplit(url).hostname} keeps failing or does not answer. Try again later: "
                    "what has arrived is kept."
                ) from error
            time.sleep(wait)


def patiently(action: Callable[[], Result], waiting: Callable[[str], None]) -> Result:
    """For unattended work: tries again for as long as the network or the service is away."""
    while True:
        try:
            return action()
        except OfflineError:
            for _ in range(10):
                waiting(WAITING)
                time.sleep(FIRST_WAIT_SECONDS)


def get_json(url: str, shape: type[Result], **parameters: Any) -> Result:
    def attempt() -> bytes:
        headers = {"Accept": "application/json"}
        with get(url, 2 * SILENCE_SECONDS, params=parameters, headers=headers) as response:
            return response.content

    try:
        return TypeAdapter(shape).validate_json(retrying(url, attempt))
    except ValidationError as error:
        if error.errors()[0]["type"] == "json_invalid":
            raise _something_else(url) from error
        raise UserError(
            f"{urlsplit(url).hostname} replied in a form that ERLens does not know. The service "
            "may have changed: upgrade ERLens, or import the tables from files."
        ) from error


def get_text(url: str, absent: str, **parameters: Any) -> str:
    def attempt() -> bytes:
        with get(url, 2 * SILENCE_SECONDS, absent, params=parameters) as response:
            return response.content

    return retrying(url, attempt).decode("utf-8", "replace")


@contextmanager
def get_range(url: str, first: int, last: int) -> Iterator[requests.Response]:
    """Ranges count stored bytes, so the reply must not be compressed on the way."""
    headers = {"Range": f"bytes={first}-{last}", "Accept-Encoding": "identity"}
    with get(url, headers=headers) as response:
        if response.status_code == 200 and "html" in response.headers.get("Content-Type", ""):
            raise _something_else(url)
        yield response


def _something_else(url: str) -> OfflineError:
    return OfflineError(
        f"{urlsplit(url).hostname} sent something other than the data. If your network has a "
        "sign-in page, sign in. Otherwise try later, or import from files."
    )


def is_range_from(response: requests.Response, first: int) -> bool:
    stated = response.headers.get("Content-Range", f"bytes {first}-")
    return response.status_code == 206 and stated.removeprefix("bytes ").startswith(f"{first}-")


def stated_size(response: requests.Response) -> int:
    """Of the whole file; 0 where the reply does not say."""
    ranged = response.headers.get("Content-Range", "").rpartition("/")[2]
    stated = ranged if response.status_code == 206 else response.headers.get("Content-Length", "")
    return int(stated) if stated.isdigit() else 0


def size_of(url: str) -> int:
    def attempt() -> int:
        with get_range(url, 0, 0) as response:
            return stated_size(response)

    if size := retrying(url, attempt):
        return size
    raise UserError(
        f"{urlsplit(url).hostname} does not state the file's size. Import it from a file."
    )

"""The one gate before every page, socket, tile and download."""

import asyncio
import hmac
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import parse_qs

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from erlens.core import access
from erlens.core.logs import keep_errors_text_out
from erlens.core.slides.isolated import isolate_readers
from erlens.pages.widgets.sign_ins import POLICY_VIOLATION, SignIns

_LOCAL_NAMES = ("localhost", "127.0.0.1", "[::1]")
_COOKIE = "erlens"
# Tells one browser from another, for Present. It lets nobody in.
BROWSER_COOKIE = "erlens_browser"
_LONGEST_COOKIE_SECONDS = 400 * 86_400
_SIGN_IN = Path(__file__).with_name("sign_in.html").read_text("utf-8")
_FORM, _LONGEST_FORM = "application/x-www-form-urlencoded", 4096
_HEADERS = {
    # The browser itself then refuses whatever would leave this origin, and framing by another.
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "frame-ancestors 'self'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@asynccontextmanager
async def safe_start(app: object) -> AsyncIterator[None]:
    # Again here, as `streamlit run` does not pass through the erlens command's own check.
    access.require_password_for(st.get_option("server.address") or "")
    keep_errors_text_out()
    isolate_readers()
    yield


class Guard:
    """With a password, everyone signs in. Without one, only this computer is answered."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._password = access.password()
        self._sign_ins = SignIns()
        self._one_guess_at_a_time = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)

        connection = HTTPConnection(scope)
        refusal = await self._refusal(connection, receive)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
                if scope["path"].startswith("/media/"):
                    MutableHeaders(scope=message)["Cache-Control"] = "no-store"
                if not refusal and "text/html" in connection.headers.get("accept", ""):
                    MutableHeaders(scope=message).append("Set-Cookie", _browser_cookie(connection))
            await send(message)

        if refusal and scope["type"] == "websocket":
            return await send({"type": "websocket.close", "code": POLICY_VIOLATION})
        if self._password and scope["type"] == "websocket":
            token = connection.cookies[_COOKIE]
            return await self._sign_ins.serve_socket(token, self.app, scope, receive, send)
        return await (refusal or self.app)(scope, receive, send_with_headers)

    async def _refusal(self, connection: HTTPConnection, receive: Receive) -> Response | None:
        host, origin = (connection.headers.get(name, "").lower() for name in ("host", "origin"))
        # Here, because Streamlit judges a foreign origin by asking an outside service.
        if origin and origin.partition("://")[2] != host:
            return PlainTextResponse("ERLens answers only its own pages.", 403)
        if not self._password:
            if _is_local(connection, host):
                return None
            return PlainTextResponse("ERLens answers only at localhost, on its own computer.", 403)
        token = connection.cookies.get(_COOKIE, "")
        posted = connection.scope.get("method") == "POST"
        if posted and connection.scope["path"] == "/sign-out":
            self._sign_ins.end(token)
            response = RedirectResponse("/", 303)
            response.delete_cookie(_COOKIE)
            return response
        if self._sign_ins.holds(token):
            # Each tab shows the form, and another may have signed in since.
            from_form = connection.headers.get("content-type") == _FORM
            return _back(connection) if posted and from_form else None
        if posted:
            return await self._sign_in(Request(connection.scope, receive))
        return HTMLResponse(_SIGN_IN.replace("{problem}", ""), 401)

    async def _sign_in(self, request: Request) -> Response:
        form = b""
        async for chunk in request.stream():
            if len(form := form + chunk) > _LONGEST_FORM:
                break
        typed = parse_qs(form[:_LONGEST_FORM].decode(errors="replace")).get("password", [""])[0]
        async with self._one_guess_at_a_time:
            if not hmac.compare_digest(typed.encode(), self._password.encode()):
                await asyncio.sleep(1)
                return HTMLResponse(_SIGN_IN.replace("{problem}", "That is not the password."), 401)
        response = _back(request)
        secure = request.headers.get("origin", "").startswith("https:")
        token = self._sign_ins.begin()
        response.set_cookie(_COOKIE, token, httponly=True, secure=secure, samesite="lax")
        return response


def _back(connection: HTTPConnection) -> Response:
    """To the link that was asked for; a second slash would name another host."""
    query = connection.scope["query_string"].decode("latin-1")
    path = "/" + connection.scope["path"].lstrip("/\\")
    return RedirectResponse(f"{path}?{query}" if query else path, 303)


def _browser_cookie(connection: HTTPConnection) -> str:
    """Renewed with each page, so that it does not run out while someone presents."""
    known = connection.cookies.get(BROWSER_COOKIE, "")
    browser = known if known.isascii() and known.isalnum() else secrets.token_hex(16)
    lasting = f"Max-Age={_LONGEST_COOKIE_SECONDS}"
    return f"{BROWSER_COOKIE}={browser}; {lasting}; Path=/; HttpOnly; SameSite=Lax"


def _is_local(connection: HTTPConnection, host: str) -> bool:
    """The Host header stops a web page that points its own name at 127.0.0.1 (DNS rebinding)."""
    name, _, port = host.rpartition(":")
    client = connection.client.host if connection.client else ""
    return access.is_loopback(client) and (name if port.isdigit() else host) in _LOCAL_NAMES

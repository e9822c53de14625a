"""Keeps every route, page and socket to this computer."""

import ipaddress

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_LOCAL_NAMES = ("localhost", "127.0.0.1", "[::1]")


class LocalOnly:
    """The Host header stops a web page that points its own name at 127.0.0.1 (DNS rebinding).

    The client's address stops other computers, should the server have been bound more widely.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _is_local(scope):
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            refusal = PlainTextResponse(
                "ERLens answers only at localhost, on its own computer.", 403
            )
            await refusal(scope, receive, send)


def _is_local(scope: Scope) -> bool:
    host = Headers(scope=scope).get("host", "").lower()
    name, _, port = host.rpartition(":")
    try:
        client = ipaddress.ip_address((scope.get("client") or [""])[0])
    except ValueError:
        return False
    return client.is_loopback and (name if port.isdigit() else host) in _LOCAL_NAMES

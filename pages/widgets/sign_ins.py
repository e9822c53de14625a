"""Who is signed in. A restart signs everyone out, so a changed password takes effect at once."""

import asyncio
import secrets
import time
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send

SECONDS = 12 * 3600
POLICY_VIOLATION = 1008


class SignIns:
    def __init__(self) -> None:
        self._ends: dict[str, float] = {}

    def begin(self) -> str:
        self._ends = {token: end for token, end in self._ends.items() if self.holds(token)}
        token = secrets.token_urlsafe(32)
        self._ends[token] = time.time() + SECONDS
        return token

    def end(self, token: str) -> None:
        self._ends.pop(token, None)

    def holds(self, token: str) -> bool:
        return time.time() < self._ends.get(token, 0)

    async def serve_socket(
        self, token: str, app: ASGIApp, scope: Scope, receive: Receive, send: Send
    ) -> None:
        """Nothing passes either way once the sign-in has ended, and the socket is closed."""

        async def receive_while_signed_in() -> Message:
            message = asyncio.ensure_future(receive())
            try:
                while self.holds(token) and not message.done():
                    await asyncio.wait([message], timeout=1)
                if self.holds(token):
                    return message.result()
            finally:
                message.cancel()
            with suppress(OSError, RuntimeError):
                # The browser may have closed it first.
                await send({"type": "websocket.close", "code": POLICY_VIOLATION})
            return {"type": "websocket.disconnect", "code": POLICY_VIOLATION}

        async def send_while_signed_in(message: Message) -> None:
            if self.holds(token):
                await send(message)

        await app(scope, receive_while_signed_in, send_while_signed_in)

"""Puts the web door together."""

import secrets

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from memory_core import caller
from memory_core.core import Core
from memory_core.mcp import server as mcp
from memory_core.web import access


def build(core: Core) -> ASGIApp:
    token = access.token(core)
    app = mcp.build().streamable_http_app()

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        caller.current.set(caller.Caller(core, None))
        if scope["type"] == "http" and not secrets.compare_digest(
            Headers(scope=scope).get("authorization", "").encode(), f"Bearer {token}".encode()
        ):
            return await PlainTextResponse("Send the token as a bearer header.", 401)(scope, receive, send)
        return await app(scope, receive, send)

    return guarded

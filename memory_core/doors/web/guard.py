"""Stands in front of every request: the host, the origin, the token and the size."""

import re
import secrets
import time

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memory_core.doors.forwarder import MAX_REQUEST
from memory_core.doors.web import access

_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::(\d{1,5}))?")
_TICKET_SECONDS = 120
_YEAR = 365 * 86_400
_TOO_LARGE = f"The request is over the limit of {MAX_REQUEST >> 20} MB. Send less text."
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
}


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token
        self._used_tickets: set[str] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        received = 0

        async def bounded() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > MAX_REQUEST:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    _HEADERS | {"cache-control": "no-cache" if "/static/" in scope["path"] else "no-store"}
                )
            await send(message)

        return await (self._intercept(Request(scope)) or self._app)(scope, bounded, with_headers)

    def _intercept(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not (address := _LOOPBACK.fullmatch(host)):  # A site whose name now leads here would be its own origin.
            return PlainTextResponse("Use the address that `memcore diary` prints.", 421)
        if origin not in (None, f"http://{host}"):
            return PlainTextResponse("Requests from other sites are refused.", 403)
        if (length := request.headers.get("content-length", "")).isdecimal() and int(length) > MAX_REQUEST:
            return PlainTextResponse(_TOO_LARGE, 413)
        if _same(request.headers.get("authorization", ""), f"Bearer {self._token}"):
            return None
        cookie = f"memcore-{address[1]}"  # Browsers share cookies between ports.
        if request.method == "GET" and self._admits(request.query_params.get("token", "")):
            place = request.url.remove_query_params("token")
            response = RedirectResponse(
                "/" + place.path.lstrip("/\\") + (f"?{place.query}" if place.query else ""), 303
            )
            response.set_cookie(cookie, self._token, max_age=_YEAR, httponly=True, samesite="strict")
            return response
        if not _same(request.cookies.get(cookie, ""), self._token):
            advice = "Run `memcore diary` for a link that lets you in. Programs send the token as a bearer header."
            return PlainTextResponse(advice, 401, {"www-authenticate": "Bearer"})
        if request.method not in ("GET", "HEAD") and origin is None:
            return PlainTextResponse("A write needs the diary's own Origin, or the token as a bearer header.", 403)
        return None

    def _admits(self, given: str) -> bool:
        issued = given.partition(".")[0][:20]
        if not (issued.isdecimal() and _same(given, access.ticket(self._token, int(issued)))):
            return _same(given, self._token)
        fresh = given not in self._used_tickets and time.time() - int(issued) / 1e9 < _TICKET_SECONDS
        self._used_tickets.add(given)
        return fresh

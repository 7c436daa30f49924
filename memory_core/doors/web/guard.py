"""Stands in front of every request: the host, the origin, the token and the size."""

import re

from markupsafe import Markup
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memory_core.core import Core
from memory_core.doors.forwarder import MAX_REQUEST
from memory_core.doors.web import access
from memory_core.doors.web.views import local

_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::(\d{1,5}))?")
_ONWARD = Markup(
    '<!doctype html><html lang="en"><title>Memory Core</title><link rel="icon" href="/static/icon.svg">'
    '<meta name="referrer" content="no-referrer"><meta http-equiv="refresh" content="0; url={0}">'
    '<a href="{0}">Open the diary</a></html>'
)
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


class Guard:
    def __init__(self, app: ASGIApp, core: Core) -> None:
        self._app, self._core, self._token = app, core, access.token(core)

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
            return _refusal(request, 421, "Use the address that `memcore diary` prints.")
        if origin not in (None, f"http://{host}"):
            return _refusal(request, 403, "Requests from other sites are refused.")
        if (length := request.headers.get("content-length", "")).isdecimal() and int(length) > MAX_REQUEST:
            return _refusal(request, 413, _TOO_LARGE)
        if access.same(request.headers.get("authorization", ""), f"Bearer {self._token}"):
            return None
        cookie = f"memcore-{address[1]}"  # Browsers share cookies between ports.
        if request.method == "GET" and self._admits(request.query_params.get("token", "")):
            response = _onward(request)
            response.set_cookie(cookie, self._token, max_age=_YEAR, httponly=True, samesite="strict")
            return response
        if not access.same(request.cookies.get(cookie, ""), self._token):
            advice = "Run `memcore diary` for a link that lets you in. Programs send the token as a bearer header."
            return _refusal(request, 401, advice)
        if request.method not in ("GET", "HEAD") and origin is None:
            return _refusal(request, 403, "A write needs the diary's own Origin, or the token as a bearer header.")
        return None

    def _admits(self, given: str) -> bool:
        return access.same(given, self._token) or access.redeem(self._core, self._token, given)


def _refusal(request: Request, code: int, reason: str) -> Response:
    headers = {"www-authenticate": "Bearer"} if code == 401 else None
    if request.scope["path"].startswith("/api/"):
        return JSONResponse({"detail": reason}, code, headers)
    return PlainTextResponse(reason, code, headers)


def _onward(request: Request) -> Response:
    """To the same page, without the token in its address."""
    place = local(str(request.url.remove_query_params("token")), "/")
    if request.headers.get("sec-fetch-site") != "cross-site":
        return RedirectResponse(place, 303)
    # A browser withholds our strict cookie from a redirect that another site began, but not from a page of ours.
    return HTMLResponse(_ONWARD.format(place))

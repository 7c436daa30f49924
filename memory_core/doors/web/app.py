"""Puts the web door together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import quote

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memory_core import __version__
from memory_core.base import deadlines, notices
from memory_core.base.errors import DatabaseUnavailable, MemcoreError, NotFound
from memory_core.core import Core
from memory_core.doors import caller
from memory_core.doors.forwarder import MAX_REQUEST
from memory_core.doors.mcp import server as mcp
from memory_core.doors.web import access, api, forms, views
from memory_core.doors.web.guard import Guard
from memory_core.doors.web.pages import days, inbox, memory, projects, reader, rescue, status

NOTICE_HEADER = "x-memcore-notice"


def build(core: Core, *, demo: bool = False) -> ASGIApp:
    tools = mcp.build(secret=access.token(core)).streamable_http_app(max_request_body_size=MAX_REQUEST)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with tools.router.lifespan_context(tools):
            yield

    async def in_use() -> AsyncIterator[None]:
        with mcp.activity.call():
            yield

    app = FastAPI(title="Memory Core", version=__version__, openapi_url=None, lifespan=lifespan)
    app.state.demo = demo
    app.add_middleware(forms.Once)
    serving = [Depends(in_use), Depends(core.refresh)]
    app.include_router(api.router, prefix="/api", dependencies=serving)
    for page in (days, memory, inbox, reader, projects, rescue):
        app.include_router(page.router, include_in_schema=False, dependencies=serving)
    app.include_router(status.router, include_in_schema=False)
    app.add_route("/api/openapi.json", lambda _: JSONResponse(api.specification(app)))
    app.router.routes += tools.routes
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for failure in (MemcoreError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(failure, _failed)

    async def for_this_core(scope: Scope, receive: Receive, send: Send) -> None:
        caller.current.set(caller.Caller(core, None))
        mcp.activity.visit()

        async def with_notices(message: Message) -> None:
            if message["type"] == "http.response.start":
                for notice in notices.current():
                    MutableHeaders(scope=message).append(NOTICE_HEADER, quote(notice, safe=" /:;,`'()"))
            await send(message)

        with notices.collecting(), deadlines.limited():
            await app(scope, receive, with_notices)

    return Guard(for_this_core, core)


def _failed(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            code, message = error.status_code, error.detail
        case RequestValidationError():
            code, message = 422, "; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
        case DatabaseUnavailable():
            code, message = 503, str(error)
        case MemcoreError():
            code, message = 404 if isinstance(error, NotFound) else 400, str(error)
        case _:
            code = 500
            message = "Something went wrong on our side. The service's log, in the home's `logs`, has the cause."
    if request.url.path.startswith("/api/"):
        return JSONResponse({"detail": message}, code)
    if isinstance(error, MemcoreError):
        message = error.plain
    elif isinstance(error, RequestValidationError):
        message = "A value is missing from the form or the address, or is not valid there."
    return views.page(request, "error", status_code=code, code=code, message=message, back=views.came_from(request))

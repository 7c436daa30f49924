"""Whether everything works. This page answers even when the database or the config does not."""

from contextlib import suppress

from fastapi import APIRouter, Request
from starlette.responses import Response

from memory_core.base.errors import MemcoreError
from memory_core.doors import control
from memory_core.doors.caller import core
from memory_core.doors.web.views import page
from memory_core.upkeep import doctor
from memory_core.upkeep.status import size

router = APIRouter()


@router.get("/status")
def show(request: Request) -> Response:
    checks = doctor.examine(core(), control.check(core().settings.home), with_clients=not request.app.state.demo)
    totals = None
    with suppress(MemcoreError):
        totals = size(core())
    return page(request, "status", checks=checks, totals=totals)


@router.get("/ping")
def ping() -> Response:
    """An open page asks for this now and then, so that the service stays."""
    return Response(status_code=204)

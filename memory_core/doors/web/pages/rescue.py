"""Codex thread rescue."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from pydantic import BaseModel
from starlette.responses import Response

from memory_core.base.errors import MemcoreError, NotFound
from memory_core.clients.rescue import homes, listing, planning, render, threads, undoing, writing
from memory_core.clients.rescue.homes import Home
from memory_core.clients.rescue.journal import Journal
from memory_core.clients.rescue.steps import Plan
from memory_core.doors.caller import core
from memory_core.doors.web.views import TextOrNone, page

router = APIRouter()

_SHOWN = 200


class Choice(BaseModel):
    source: str
    target: str
    ids: list[str] = []
    everything: bool = False
    provider: TextOrNone = None
    model: TextOrNone = None
    strip: bool = False
    force: bool = False
    apply: bool = False


def _homes(request: Request) -> list[Home]:
    return [homes.primary(core().settings)] if request.app.state.demo else homes.discover(core().settings)


def _home(request: Request, path: str | None) -> Home:
    """Only a home that we found ourselves: a form cannot name another folder."""
    for home in _homes(request):
        if path in (None, str(home.path)):
            return home
    raise NotFound("That is no Codex home that we know. List it under `homes` in config.toml.")


@router.get("/rescue")
def choose(
    request: Request,
    source: TextOrNone = None,
    target: TextOrNone = None,
    q: TextOrNone = None,
    provider: TextOrNone = None,
) -> Response:
    with core().lock("rescue"):
        recovered = undoing.recover(core())
    chosen = _home(request, source), _home(request, target)
    inventories = {home: threads.scan(home) for home in set(chosen)}
    found = listing.listed(core(), chosen[:1], text=q, provider=provider, inventories=inventories)
    return page(
        request, "rescue", homes=_homes(request), sides=[render.diagnosis(inventories[home]) for home in chosen], threads=found[:_SHOWN],
        total=len(found), q=q, provider=provider, backups=Journal(core().settings.home).all()[:10], recovered=recovered,
    )  # fmt: skip


@router.post("/rescue")
def rescue(request: Request, form: Annotated[Choice, Form()]) -> Response:
    if not form.ids and not form.everything:
        raise MemcoreError("No thread is selected. Go back, and tick one or all.")
    source, target = _home(request, form.source), _home(request, form.target)
    options = planning.Options(() if form.everything else form.ids, form.provider, form.model, form.strip, form.force)

    def make_plan() -> Plan:
        return (
            planning.in_place("retag", [source], options)
            if source == target
            else planning.restore([source], target, options)
        )

    plan, backup = writing.apply(core(), make_plan) if form.apply else (make_plan(), None)
    return page(request, "plan", plan=plan, backup=backup, form=form)


@router.post("/rescue/rollback")
def rollback(request: Request, name: Annotated[str, Form()], apply: Annotated[bool, Form()] = False) -> Response:
    backup, undos = undoing.roll_back(core(), name, apply=apply)
    return page(request, "rollback", backup=backup, undos=undos, applied=apply, outcomes=render.UNDOS)

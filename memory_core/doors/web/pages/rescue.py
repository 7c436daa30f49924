"""Codex thread rescue."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Request
from pydantic import BaseModel, NonNegativeInt
from starlette.responses import Response

from memory_core.base.errors import MemcoreError, NotFound
from memory_core.clients.rescue import homes, listing, planning, render, threads, undoing, writing
from memory_core.clients.rescue.homes import Home
from memory_core.clients.rescue.journal import Journal
from memory_core.clients.rescue.steps import Plan
from memory_core.doors.caller import core
from memory_core.doors.web.views import TextOrNone, page

router = APIRouter()

_THREADS_SHOWN = 200
_BACKUPS_SHOWN = 10
_CONTROLS = {
    "--force-active": "Include just-used threads",
    "--strip-encrypted": "Drop encrypted reasoning",
    "--model": "New model",
}


class View(BaseModel):
    """Where the user is on the page, and what they have entered. Every step hands it on."""

    source: TextOrNone = None
    target: TextOrNone = None
    q: TextOrNone = None
    tagged: TextOrNone = None
    offset: NonNegativeInt = 0
    backups_offset: NonNegativeInt = 0
    ids: list[str] = []
    everything: bool = False
    provider: TextOrNone = None
    model: TextOrNone = None
    strip: bool = False
    force: bool = False

    def query(self, **changes: object) -> str:
        given = self.model_dump(include=set(View.model_fields)) | changes
        return urlencode({name: value for name, value in given.items() if value}, doseq=True)


class Choice(View):
    command: Literal["rescue", "reindex"] = "rescue"
    apply: bool = False


def _with_controls(sentence: str) -> str:
    for flag, label in _CONTROLS.items():
        sentence = sentence.replace(f" {flag}", f" “{label}”")
    return sentence


@contextmanager
def _errors_naming_controls() -> Iterator[None]:
    try:
        yield
    except MemcoreError as error:
        error.plain = _with_controls(error.plain)
        raise


def _homes(request: Request) -> list[Home]:
    return [homes.primary(core().settings)] if request.app.state.demo else homes.discover(core().settings)


def _home(request: Request, path: str | None) -> Home:
    """Only a home that we found ourselves: a form cannot name another folder."""
    for home in _homes(request):
        if path in (None, str(home.path)):
            return home
    raise NotFound("That is no Codex home that we know. List it under `homes` in config.toml.")


@router.get("/rescue")
def choose(request: Request, view: Annotated[View, Query()]) -> Response:
    with core().lock("rescue"):
        recovered = undoing.recover(core())
    source, target = _home(request, view.source), _home(request, view.target)
    inventories = {home: threads.scan(home) for home in {source, target}}
    found = listing.compared(core(), inventories[source], inventories[target], text=view.q, provider=view.tagged)
    if view.offset >= len(found):  # A retag has moved them out of the filter.
        view.offset = 0
    return page(
        request,
        "rescue",
        view=view,
        homes=_homes(request),
        sides=[render.diagnosis(inventories[home]) for home in (source, target)],
        found=found,
        threads_shown=_THREADS_SHOWN,
        backups=Journal(core().settings.home).all(),
        backups_shown=_BACKUPS_SHOWN,
        recovered=recovered,
    )


@router.post("/rescue")
def rescue(request: Request, form: Annotated[Choice, Form()]) -> Response:
    if form.command == "rescue" and not form.ids and not form.everything:
        raise MemcoreError("No thread is selected. Go back, and tick one or all.")
    source, target = _home(request, form.source), _home(request, form.target)
    options = planning.Options(() if form.everything else form.ids, form.provider, form.model, form.strip, form.force)

    def make_plan() -> Plan:
        if form.command == "reindex":
            return planning.in_place("reindex", [target], options)
        if source == target:
            return planning.in_place("retag", [target], options)
        return planning.restore([source], target, options)

    with _errors_naming_controls():
        plan = writing.apply(core(), make_plan)[0] if form.apply else make_plan()
    titles = listing.titles(core(), plan.threads.values())
    return page(
        request, "plan", plan=plan, form=form, titles=titles, outlook=render.outlook(plan), worded=_with_controls
    )


@router.post("/rescue/rollback")
def rollback(
    request: Request,
    view: Annotated[View, Query()],
    name: Annotated[str, Form()],
    apply: Annotated[bool, Form()] = False,
    force: Annotated[bool, Form()] = False,
) -> Response:
    try:
        with _errors_naming_controls():
            # The preview writes nothing, and is where just-used threads can be included.
            undos = undoing.roll_back(core(), name, apply=apply, force_active=force or not apply)[1]
    except undoing.AlreadyUndone:
        undos, apply = [], True
    titles = listing.titles(core(), [undo.thread for undo in undos if undo.thread])
    return page(
        request, "rollback", view=view, name=name, undos=undos, titles=titles, applied=apply, outcomes=render.UNDOS
    )

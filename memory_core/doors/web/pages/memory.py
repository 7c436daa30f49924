"""What is remembered, and tending it."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request
from msgspec.structs import asdict
from starlette.responses import Response

from memory_core.doors.caller import core
from memory_core.doors.web.views import IN_THE_DIARY, Id, Offset, TextOrNone, back, came_from, go, local, page
from memory_core.memories import browsing, twins, undoing, writes
from memory_core.memories.model import CATEGORIES, Namespace, NamespaceFilter
from memory_core.memories.recall import MemoryFilters
from memory_core.projects import registry
from memory_core.upkeep.forgetting import forget as forgetting

router = APIRouter()

PAGE = 40
_GONE_WITH = {
    "memory": ("/memory/", "/memory"),
    "session": ("/session/", "/search"),
    "project": ("/projects/", "/projects"),
    "candidate": ("/candidate/", "/inbox"),
}
"""For each kind of thing that has pages of its own: how their addresses start, and the list to go to instead."""


@router.get("/memory")
def timeline(
    request: Request,
    q: TextOrNone = None,
    project: TextOrNone = None,
    namespace: NamespaceFilter = "all",
    as_of: TextOrNone = None,
    offset: Offset = 0,
) -> Response:
    filters = MemoryFilters(namespace, project, closed=not as_of, as_of=as_of)
    found = browsing.timeline(core(), filters, q, PAGE, offset)
    names = registry.names(core())
    return page(
        request, "memory", offset=offset, size=PAGE, q=q, filters=filters, project_names=names, categories=CATEGORIES,
        **asdict(found),
    )  # fmt: skip


@router.post("/memory")
def add(
    content: Annotated[TextOrNone, Form()] = None,
    category: Annotated[str, Form()] = "other",
    project: Annotated[TextOrNone, Form()] = None,
) -> Response:
    namespace: Namespace = "reflective" if category in CATEGORIES["reflective"] else "operational"
    saved = writes.remember(
        core(), content or "", IN_THE_DIARY, namespace=namespace, category=category, project=project
    )
    if saved.action == "stored":
        return go("/memory", f"memory-{saved.memory.id}")
    return go(f"/memory/{saved.memory.id}")  # It was known already, and may be far down the timeline.


@router.get("/memory/{memory_id}")
def record(request: Request, memory_id: Id) -> Response:
    return page(request, "record", record=browsing.record(core(), memory_id), project_names=registry.names(core()))


@router.post("/memory/{memory_id}/edit")
def edit(
    request: Request,
    memory_id: Id,
    content: Annotated[TextOrNone, Form()] = None,
    project: Annotated[TextOrNone, Form()] = None,
) -> Response:
    new = writes.edit(core(), memory_id, content or "", IN_THE_DIARY, project=project).memory
    if came_from(request) == f"/memory/{memory_id}":
        return go(f"/memory/{new.id}")
    return back(request, "/memory", f"memory-{new.id}")


@router.post("/memory/{memory_id}/archive")
def archive(request: Request, memory_id: Id) -> Response:
    writes.archive(core(), memory_id, IN_THE_DIARY)
    return back(request, f"/memory#memory-{memory_id}")


@router.post("/memory/{memory_id}/reopen")
def reopen(request: Request, memory_id: Id) -> Response:
    undoing.reopen(core(), memory_id, IN_THE_DIARY)
    return back(request, f"/memory#memory-{memory_id}")


@router.post("/memory/{first}/settle/{second}")
def settle(
    request: Request,
    first: Id,
    second: Id,
    verdict: Annotated[twins.Verdict, Form()],
    keep: Annotated[int | None, Form()] = None,
) -> Response:
    twins.settle(core(), first, second, verdict, IN_THE_DIARY, keep)
    return back(request, "/memory")


@router.get("/forget")
def ask_to_forget(request: Request, ref: Annotated[TextOrNone, Query()]) -> Response:
    plan = forgetting.preview(core(), ref or "", None)
    return page(request, "forget", plan=plan, done=False, origin=came_from(request) or "/memory")


@router.post("/forget")
def forget(
    request: Request,
    ref: Annotated[TextOrNone, Form()],
    with_related: Annotated[bool, Form()] = False,
    origin: Annotated[TextOrNone, Form()] = None,
) -> Response:
    plan = forgetting.forget(core(), ref or "", None, with_related=with_related)
    place = local(origin, "/memory")
    for kind, (own_page, listing) in _GONE_WITH.items():
        if plan.reference.startswith(kind) and place.startswith(own_page):
            place = listing
    return page(request, "forget", plan=plan, done=True, origin=place)

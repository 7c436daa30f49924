"""What is remembered, and tending it."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request
from msgspec.structs import asdict
from starlette.responses import Response

from memory_core.doors.caller import core
from memory_core.doors.web.views import IN_THE_DIARY, Id, Offset, TextOrNone, go, page
from memory_core.memories import browsing, twins, undoing, writes
from memory_core.memories.model import NamespaceFilter
from memory_core.upkeep.forgetting import forget as forgetting

router = APIRouter()

PAGE = 40


@router.get("/memory")
def timeline(
    request: Request, namespace: NamespaceFilter = "all", as_of: TextOrNone = None, offset: Offset = 0
) -> Response:
    found = browsing.timeline(core(), namespace, as_of, PAGE, offset)
    return page(request, "memory", offset=offset, size=PAGE, namespace=namespace, as_of=as_of, **asdict(found))


@router.get("/memory/{memory_id}")
def record(request: Request, memory_id: Id) -> Response:
    return page(request, "record", record=browsing.record(core(), memory_id))


@router.post("/memory/{memory_id}/edit")
def edit(memory_id: Id, content: Annotated[str, Form()], project: Annotated[TextOrNone, Form()] = None) -> Response:
    return go("/memory", f"memory-{writes.edit(core(), memory_id, content, IN_THE_DIARY, project=project).memory.id}")


@router.post("/memory/{memory_id}/archive")
def archive(memory_id: Id) -> Response:
    return go("/memory", f"memory-{writes.archive(core(), memory_id, IN_THE_DIARY).id}")


@router.post("/memory/{memory_id}/reopen")
def reopen(memory_id: Id) -> Response:
    return go("/memory", f"memory-{undoing.reopen(core(), memory_id, IN_THE_DIARY).memory.id}")


@router.post("/memory/{first}/settle/{second}")
def settle(
    first: Id, second: Id, verdict: Annotated[twins.Verdict, Form()], keep: Annotated[int | None, Form()] = None
) -> Response:
    twins.settle(core(), first, second, verdict, IN_THE_DIARY, keep)
    return go("/memory")


@router.get("/forget")
def ask_to_forget(request: Request, ref: Annotated[TextOrNone, Query()]) -> Response:
    return page(request, "forget", plan=forgetting.preview(core(), ref or "", None), done=False)


@router.post("/forget")
def forget(
    request: Request, ref: Annotated[TextOrNone, Form()], with_related: Annotated[bool, Form()] = False
) -> Response:
    return page(
        request, "forget", plan=forgetting.forget(core(), ref or "", None, with_related=with_related), done=True
    )

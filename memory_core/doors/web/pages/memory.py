"""What is remembered, and tending it."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request
from starlette.responses import Response

from memory_core.doors.web.views import IN_THE_DIARY, Id, Offset, Optional, core, go, page
from memory_core.memories import queries, recall, twins, writes
from memory_core.memories.model import Scope
from memory_core.upkeep.forgetting import forget as forgetting

router = APIRouter()

PAGE = 40


@router.get("/memory")
def timeline(request: Request, namespace: Scope = "all", as_of: Optional = None, offset: Offset = 0) -> Response:
    with core().db.begin() as tx:
        chosen = recall.select(tx, core(), namespace=namespace, closed=not as_of, as_of=as_of)
        memories, total = queries.learned_last(tx, chosen, PAGE, offset), queries.total(tx, chosen)
        replaced = queries.replaced_by(tx, memories)
        pairs = twins.unsettled(tx, 3, among_newest=2_000) if not (as_of or offset) else []
    at = chosen.as_of or core().now()
    strengths = {memory.id: memory.strength(core().config, at) for memory in memories}
    return page(
        request, "memory", memories=memories, total=total, offset=offset, size=PAGE, replaced=replaced, pairs=pairs,
        strengths=strengths, namespace=namespace, as_of=as_of,
    )  # fmt: skip


@router.get("/memory/{memory_id}")
def record(request: Request, memory_id: Id) -> Response:
    with core().db.begin() as tx:
        return page(request, "record", record=queries.record(tx, memory_id))


@router.post("/memory/{memory_id}/edit")
def edit(memory_id: Id, content: Annotated[str, Form()]) -> Response:
    return go("/memory", f"memory-{writes.edit(core(), memory_id, content, IN_THE_DIARY).memory.id}")


@router.post("/memory/{memory_id}/archive")
def archive(memory_id: Id) -> Response:
    return go("/memory", f"memory-{writes.archive(core(), memory_id, IN_THE_DIARY).id}")


@router.post("/memory/{memory_id}/reopen")
def reopen(memory_id: Id) -> Response:
    return go("/memory", f"memory-{writes.reopen(core(), memory_id, IN_THE_DIARY).memory.id}")


@router.post("/memory/{first}/settle/{second}")
def settle(
    first: Id, second: Id, verdict: Annotated[twins.Verdict, Form()], keep: Annotated[int | None, Form()] = None
) -> Response:
    twins.settle(core(), first, second, verdict, IN_THE_DIARY, keep)
    return go("/memory")


@router.get("/forget")
def ask_to_forget(request: Request, ref: Annotated[Optional, Query()]) -> Response:
    return page(request, "forget", plan=forgetting.preview(core(), ref or "", None), done=False)


@router.post("/forget")
def forget(
    request: Request, ref: Annotated[Optional, Form()], with_related: Annotated[bool, Form()] = False
) -> Response:
    return page(
        request, "forget", plan=forgetting.forget(core(), ref or "", None, with_related=with_related), done=True
    )

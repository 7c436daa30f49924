"""Candidates that await a decision, and the receipts."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from starlette.responses import Response

from memory_core.base import deadlines
from memory_core.base.text import MAX_ID
from memory_core.doors.web.views import IN_THE_DIARY, Id, Offset, Optional, core, go, page
from memory_core.history.capture import catch_up
from memory_core.memories.candidates import decisions, model, suggestions
from memory_core.memories.candidates.model import Decision

router = APIRouter()

_PAGE = 20


@router.get("/inbox")
def waiting(request: Request, offset: Offset = 0) -> Response:
    catch_up(core())
    with core().db.begin() as tx:
        behind = suggestions.is_far_behind(tx)  # Then the service is at it, and the page does not wait.
    if not behind:
        deadlines.before_reading(lambda: suggestions.refresh(core()))
    with core().db.begin() as tx:
        candidates, total = model.listed(tx, "pending", _PAGE, offset)
        if offset and not candidates:  # The last one of this page was just decided.
            return go("/inbox")
        return page(
            request,
            "inbox",
            candidates=candidates,
            behind=behind,
            total=total,
            offset=offset,
            size=_PAGE,
            decided=model.decided(tx, _PAGE),
        )


@router.get("/candidate/{candidate_id}")
def one(request: Request, candidate_id: Id) -> Response:
    with core().db.begin() as tx:
        candidate = model.get(tx, candidate_id)
    candidates, decided = ([], [candidate]) if candidate.receipt else ([candidate], [])
    return page(request, "inbox", candidates=candidates, total=len(candidates), offset=0, size=_PAGE, decided=decided)


@router.post("/candidate/{candidate_id}")
def decide(
    candidate_id: Id,
    decision: Annotated[Decision, Form()],
    content: Annotated[Optional, Form()] = None,
    project: Annotated[Optional, Form()] = None,
    supersedes: Annotated[int | None, Form(ge=1, le=MAX_ID)] = None,
    offset: Annotated[int, Form(ge=0, le=MAX_ID)] = 0,
) -> Response:
    wording = content if decision == "edit" else None
    decisions.resolve(core(), candidate_id, decision, IN_THE_DIARY, wording, project=project, supersedes=supersedes)
    return go("/inbox", offset=offset)

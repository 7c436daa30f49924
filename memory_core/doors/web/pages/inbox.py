"""Candidates that await a decision, and the receipts."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from msgspec.structs import asdict
from starlette.responses import Response

from memory_core.base.text import MAX_ID
from memory_core.doors.caller import core
from memory_core.doors.web.views import IN_THE_DIARY, Id, Offset, TextOrNone, back, go, page
from memory_core.memories.candidates import decisions, inbox
from memory_core.memories.candidates.model import Choice
from memory_core.memories.sharing import InstructionFile

router = APIRouter()

_PAGE = 20


@router.get("/inbox")
def waiting(request: Request, offset: Offset = 0) -> Response:
    found = inbox.overview(core(), _PAGE, offset)
    if offset and not found.candidates:  # The last one of this page was just decided.
        return go("/inbox", offset=max(found.total - 1, 0) // _PAGE * _PAGE or None)
    replaceable = inbox.replaceable(core(), found.candidates)
    return page(request, "inbox", offset=offset, size=_PAGE, replaceable=replaceable, **asdict(found))


@router.get("/inbox/receipts")
def receipts(request: Request, offset: Offset = 0) -> Response:
    decided, total = inbox.receipts(core(), _PAGE, offset)
    return page(request, "receipts", decided=decided, total=total, offset=offset, size=_PAGE)


@router.get("/candidate/{candidate_id}")
def one(request: Request, candidate_id: Id) -> Response:
    candidate = inbox.get(core(), candidate_id)
    candidates, decided = ([], [candidate]) if candidate.receipt else ([candidate], [])
    return page(
        request, "inbox", candidates=candidates, total=len(candidates), offset=0, size=_PAGE, decided=decided,
        replaceable=inbox.replaceable(core(), candidates),
    )  # fmt: skip


@router.post("/candidate/{candidate_id}")
def decide(
    request: Request,
    candidate_id: Id,
    decision: Annotated[Choice, Form()],
    content: Annotated[TextOrNone, Form()] = None,
    project: Annotated[TextOrNone, Form()] = None,
    supersedes: Annotated[int | None, Form(ge=1, le=MAX_ID)] = None,
    write_to: Annotated[InstructionFile | None, Form()] = None,
) -> Response:
    decisions.resolve(
        core(),
        candidate_id,
        decision,
        IN_THE_DIARY,
        content,
        project=project,
        supersedes=supersedes,
        write_to=None if decision == "reject" else write_to,
    )
    return back(request, "/inbox")

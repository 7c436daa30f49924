"""Candidates that await a decision, and the receipts."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from msgspec.structs import asdict
from starlette.responses import Response

from memory_core.base.text import MAX_ID
from memory_core.doors.caller import core
from memory_core.doors.web.views import IN_THE_DIARY, Id, Offset, TextOrNone, go, page
from memory_core.memories.candidates import decisions, inbox
from memory_core.memories.candidates.model import Choice
from memory_core.memories.sharing import InstructionFile

router = APIRouter()

_PAGE = 20


@router.get("/inbox")
def waiting(request: Request, offset: Offset = 0) -> Response:
    found = inbox.overview(core(), _PAGE, offset)
    if offset and not found.candidates:  # The last one of this page was just decided.
        return go("/inbox")
    return page(request, "inbox", offset=offset, size=_PAGE, **asdict(found))


@router.get("/candidate/{candidate_id}")
def one(request: Request, candidate_id: Id) -> Response:
    candidate = inbox.get(core(), candidate_id)
    candidates, decided = ([], [candidate]) if candidate.receipt else ([candidate], [])
    return page(request, "inbox", candidates=candidates, total=len(candidates), offset=0, size=_PAGE, decided=decided)


@router.post("/candidate/{candidate_id}")
def decide(
    candidate_id: Id,
    decision: Annotated[Choice, Form()],
    content: Annotated[TextOrNone, Form()] = None,
    project: Annotated[TextOrNone, Form()] = None,
    supersedes: Annotated[int | None, Form(ge=1, le=MAX_ID)] = None,
    write_to: Annotated[InstructionFile | None, Form()] = None,
    offset: Annotated[int, Form(ge=0, le=MAX_ID)] = 0,
) -> Response:
    wording = content if decision == "edit" else None
    decisions.resolve(
        core(),
        candidate_id,
        decision,
        IN_THE_DIARY,
        wording,
        project=project,
        supersedes=supersedes,
        write_to=None if decision == "reject" else write_to,
    )
    return go("/inbox", offset=offset)

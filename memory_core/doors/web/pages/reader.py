"""Search, and reading a session."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from msgspec.structs import asdict
from pydantic import AwareDatetime
from starlette.responses import PlainTextResponse, Response

from memory_core.doors.caller import core
from memory_core.doors.web.views import Id, Offset, TextOrNone, go, page
from memory_core.history import texts
from memory_core.history.render import kind_text, ticket_line
from memory_core.projects import registry
from memory_core.recall import markdown, sessions
from memory_core.recall.search import files, history
from memory_core.recall.search.render import label
from memory_core.recall.search.scope import Filters

router = APIRouter()

_TURNS = 40


@router.get("/search")
def search(
    request: Request,
    q: TextOrNone = None,
    project: TextOrNone = None,
    source: TextOrNone = None,
    since: TextOrNone = None,
    until: TextOrNone = None,
    number: Annotated[int, Query(alias="page", ge=1)] = 1,
    file: TextOrNone = None,
    file_page: int = 1,
) -> Response:
    filters = Filters(project or "all", source, since, until)
    changes = files.asked(core(), file, q or "", filters, file_page)
    results = history.search(core(), q or "", filters, 20, number) if (q or since or until) and not changes else None
    recent = [] if results or changes else sessions.listed(core(), project, None, source, 20)
    names = registry.names(core())
    given = {"q": q, "project": project, "source": source, "since": since, "until": until, "file": file}
    return page(
        request,
        "search",
        changes=changes,
        commit_text=files.commit_text,
        results=results,
        recent=recent,
        projects=names,
        given=given,
        label=label,
    )


@router.get("/turn/{turn_id}")
def turn(turn_id: Id, called_at: AwareDatetime | None = None) -> Response:
    session, before = sessions.position(core(), turn_id)
    call = sessions.call_at(core(), turn_id, called_at) if called_at else None
    target = f"call-{call.id}" if call else f"turn-{turn_id}"
    return go(f"/session/{session.name}", target, offset=before // _TURNS * _TURNS, opened=turn_id)


@router.get("/turn/{turn_id}/text")
def turn_text(turn_id: Id) -> Response:
    return PlainTextResponse(sessions.whole_text(core(), turn_id))


@router.get("/session/{name:path}")
def session(request: Request, name: str, offset: Offset = 0, opened: int | None = None) -> Response:
    found = sessions.page(core(), name, offset, _TURNS, texts.LONG)
    return page(
        request,
        "session",
        offset=offset,
        size=_TURNS,
        longest=texts.LONG,
        opened=opened,
        kind_text=kind_text,
        ticket_line=ticket_line,
        **asdict(found),
    )


@router.get("/export/{name:path}")
def export(name: str) -> Response:
    found, text = markdown.session_markdown(core(), name)
    headers = {"content-disposition": f'attachment; filename="session-{found.id}.md"'}
    return Response(text, media_type="text/markdown", headers=headers)


@router.get("/bridge/{name:path}")
def bridge(name: str) -> Response:
    return PlainTextResponse(markdown.bridge(core(), name))

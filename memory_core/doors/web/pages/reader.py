"""Search, and reading a session."""

from fastapi import APIRouter, Request
from starlette.responses import PlainTextResponse, Response

from memory_core.doors.web.views import Id, Offset, Optional, core, go, page
from memory_core.history import reading, texts
from memory_core.history.capture import catch_up
from memory_core.history.render import SPEAKERS
from memory_core.projects import reach, registry
from memory_core.recall import markdown
from memory_core.recall.search import history
from memory_core.recall.search.scope import Filters

router = APIRouter()

_TURNS = 40


@router.get("/search")
def search(
    request: Request,
    q: Optional = None,
    project: Optional = None,
    source: Optional = None,
    since: Optional = None,
    until: Optional = None,
) -> Response:
    results = history.search(core(), q, Filters(project or "all", source, since, until), 20) if q else None
    if not q:  # A search catches up by itself.
        catch_up(core())
    with core().db.begin() as tx:
        project_id = reach.for_reading(tx, core(), project, None).project_id
        recent = [] if q else reading.recent(tx, 20, 0, project_id, reading.source_named(source))
        names = registry.names(tx)
    given = {"q": q, "project": project, "source": source, "since": since, "until": until}
    return page(request, "search", results=results, recent=recent, projects=names, given=given, speakers=SPEAKERS)


@router.get("/turn/{turn_id}")
def turn(turn_id: Id) -> Response:
    with core().db.begin() as tx:
        session, seq = reading.place_of(tx, turn_id)
        offset = reading.count_before(tx, session.id, seq) // _TURNS * _TURNS
    return go(f"/session/{session.name}", f"turn-{turn_id}", offset=offset)


@router.get("/turn/{turn_id}/text")
def turn_text(turn_id: Id) -> Response:
    with core().db.begin() as tx:
        reading.place_of(tx, turn_id)
        return PlainTextResponse(texts.whole(tx, turn_id))


@router.get("/session/{name:path}")
def session(request: Request, name: str, offset: Offset = 0) -> Response:
    catch_up(core())
    with core().db.begin() as tx:
        found = reading.find(tx, name)
        turns, total = reading.page(tx, found.id, offset, _TURNS, texts.LONG)
        return page(
            request,
            "session",
            session=found,
            turns=turns,
            total=total,
            offset=offset,
            size=_TURNS,
            longest=texts.LONG,
            subagents=reading.subagents(tx, found),
        )


@router.get("/export/{name:path}")
def export(name: str) -> Response:
    with core().db.begin() as tx:
        text = markdown.session_markdown(tx, core(), found := reading.find(tx, name))
    return Response(
        text,
        media_type="text/markdown",
        headers={"content-disposition": f'attachment; filename="session-{found.id}.md"'},
    )


@router.get("/bridge/{name:path}")
def bridge(name: str) -> Response:
    with core().db.begin() as tx:
        return PlainTextResponse(markdown.bridge(tx, core(), reading.find(tx, name)))

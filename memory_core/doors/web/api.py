"""The REST API."""

from collections.abc import Callable
from functools import wraps
from types import UnionType
from typing import Annotated, Any, get_args, get_type_hints

import msgspec
from fastapi import APIRouter, FastAPI, Query
from msgspec.structs import asdict
from pydantic import BaseModel, ConfigDict, Field
from starlette.responses import Response

from memory_core.base.text import MAX_ID
from memory_core.doors.caller import core
from memory_core.doors.mcp.toolkit import in_time
from memory_core.doors.web.views import Id, Offset, TextOrNone
from memory_core.history import reading
from memory_core.memories import browsing, queries, recall, sharing, twins, undoing, writes
from memory_core.memories.candidates import decisions, inbox
from memory_core.memories.candidates.model import Candidate, Choice, Status
from memory_core.memories.model import Consent, Memory, Namespace, NamespaceFilter
from memory_core.projects import registry
from memory_core.recall import projects, review, sessions
from memory_core.recall.day import Entry
from memory_core.recall.handoff import pack
from memory_core.recall.search import files, history
from memory_core.recall.search.scope import Filters

router = APIRouter()

Limit = Annotated[int, Query(ge=1, le=1000)]
_RESULTS: dict[tuple[str, str], Any] = {}


def _route(method: str, path: str) -> Callable[[Callable[..., object]], None]:
    """Registers a function that returns our own records, and remembers their type for the specification."""

    def register(function: Callable[..., object]) -> None:
        @in_time
        @wraps(function)
        def endpoint(**arguments: object) -> Response:
            return Response(msgspec.json.encode(function(**arguments)), media_type="application/json")

        _RESULTS[f"/api{path}", method] = get_type_hints(function)["return"]
        router.add_api_route(path, endpoint, methods=[method], response_model=None, operation_id=function.__name__)

    return register


def specification(app: FastAPI) -> dict[str, Any]:
    document = app.openapi()
    # msgspec describes no union of untagged records, so each alternative is described alone.
    options = {route: get_args(kind) if isinstance(kind, UnionType) else (kind,) for route, kind in _RESULTS.items()}
    kinds = [kind for alternatives in options.values() for kind in alternatives]
    schemas, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    schema_of = dict(zip(kinds, schemas, strict=True))
    for (path, method), alternatives in options.items():
        described = [schema_of[kind] for kind in alternatives]
        schema = described[0] if len(described) == 1 else {"anyOf": described}
        document["paths"][path][method]["responses"]["200"]["content"] = {"application/json": {"schema": schema}}
    document["components"]["schemas"] |= components
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return document | {"security": [{"token": []}]}


class ListedMemory(Memory, omit_defaults=True):
    relevant: bool | None = None
    """Given with `q`: false if the memory is only among the nearest."""


class ResolvedCandidate(Candidate):
    saved: writes.Saved | None
    written: sharing.Written | None


class Agreed(BaseModel):
    model_config = ConfigDict(extra="forbid")

    confirmed_by_user: bool = Field(default=False, description="A reflective memory needs it.")


class Change(Agreed):
    content: str | None = None
    project: TextOrNone = None


class Settlement(BaseModel):
    model_config = ConfigDict(extra="forbid")

    verdict: twins.Verdict
    keep: int | None = None


class NewMemory(Agreed):
    content: str
    namespace: Namespace = "operational"
    category: str = "other"
    project: TextOrNone = None
    supersedes: int | None = Field(default=None, ge=1, le=MAX_ID)


class Verdict(BaseModel):
    model_config = ConfigDict(extra="forbid")

    decision: Choice
    content: str | None = None
    note: str | None = None
    project: TextOrNone = None
    supersedes: int | None = Field(default=None, ge=1, le=MAX_ID)
    write_to: sharing.InstructionFile | None = None


def _consent(confirmed: bool = False) -> Consent:
    how = "sent to the REST API with the user's token"
    return Consent("agent", f"{how}, as confirmed by the user" if confirmed else how, confirmed)


@_route("get", "/cards/{period}")
def get_card(period: str, project: TextOrNone = None) -> Entry:
    """The card of a date, `today`, `yesterday`, `latest`, `A..B`, `week`, `last-week` or `month`."""
    return review.daily_card(core(), period, project)


@_route("get", "/sessions")
def list_sessions(
    project: TextOrNone = None, source: TextOrNone = None, limit: Limit = 50, offset: Offset = 0
) -> list[reading.Session]:
    return sessions.listed(core(), project, None, source, limit, offset)


@_route("get", "/turns")
def list_turns(session: str, limit: Limit = 200, offset: Offset = 0) -> list[reading.Turn]:
    """A session's turns, in order."""
    return sessions.page(core(), session, offset, limit).turns


@_route("get", "/turns/{turn_id}")
def get_turn(turn_id: Id) -> reading.Turn:
    return sessions.turn(core(), turn_id)


@_route("get", "/search")
def search(
    q: str = "",
    file: TextOrNone = None,
    page: Annotated[int, Query(ge=1)] = 1,
    project: TextOrNone = None,
    source: TextOrNone = None,
    since: TextOrNone = None,
    until: TextOrNone = None,
    limit: Limit = 10,
) -> history.Results | files.FileHistory:
    if file:
        return files.history(core(), file, q, Filters(project, source, since, until), page)
    return history.search(core(), q, Filters(project, source, since, until), limit, page)


@_route("get", "/memories")
def list_memories(
    q: TextOrNone = None,
    namespace: NamespaceFilter = "all",
    project: TextOrNone = None,
    include_superseded: bool = False,
    as_of: TextOrNone = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> list[ListedMemory]:
    """The most recently affirmed or, with `q`, the nearest to it, each saying whether it is `relevant`."""
    filters = recall.MemoryFilters(namespace, project, closed=include_superseded, as_of=as_of)
    if q is None:
        found, _ = browsing.listed(core(), filters, limit, offset)
        return [ListedMemory(**asdict(memory)) for memory in found]
    hits = recall.recall(core(), q, filters, offset + limit).hits[offset:]
    return [ListedMemory(**asdict(hit.memory), relevant=hit.relevant) for hit in hits]


@_route("post", "/memories")
def add_memory(given: NewMemory) -> writes.Saved:
    return writes.remember(
        core(),
        given.content,
        _consent(given.confirmed_by_user),
        namespace=given.namespace,
        category=given.category,
        project=given.project,
        supersedes=given.supersedes,
    )


@_route("get", "/memories/{memory_id}")
def get_memory(memory_id: Id) -> queries.Record:
    return browsing.record(core(), memory_id)


@_route("patch", "/memories/{memory_id}")
def edit_memory(memory_id: Id, given: Change) -> writes.Saved:
    """Makes a new version: in other words, or for another `project` or `all`."""
    return writes.edit(core(), memory_id, given.content, _consent(given.confirmed_by_user), project=given.project)


@_route("post", "/memories/{memory_id}/reopen")
def reopen_memory(memory_id: Id, given: Agreed | None = None) -> writes.Saved:
    """Undoes the step that closed it."""
    return undoing.reopen(core(), memory_id, _consent(bool(given and given.confirmed_by_user)))


@_route("post", "/memories/{memory_id}/settle/{other_id}")
def settle_memories(memory_id: Id, other_id: Id, given: Settlement) -> twins.Settled:
    return twins.settle(core(), memory_id, other_id, given.verdict, _consent(), given.keep)


@_route("post", "/memories/{memory_id}/archive")
def archive_memory(memory_id: Id) -> Memory:
    return writes.archive(core(), memory_id, _consent())


@_route("get", "/candidates")
def list_candidates(
    status: Status = "pending", limit: Limit = 50, offset: Offset = 0, project: TextOrNone = None
) -> list[Candidate]:
    return inbox.listed(core(), status, limit, offset, project)[0]


@_route("post", "/candidates/{candidate_id}/resolve")
def resolve_candidate(candidate_id: Id, given: Verdict) -> ResolvedCandidate:
    """Records the user's decision. `reopen` undoes a rejection."""
    resolved = decisions.resolve(
        core(),
        candidate_id,
        given.decision,
        _consent(True),
        given.content,
        given.note,
        project=given.project,
        supersedes=given.supersedes,
        write_to=given.write_to,
    )
    saved = resolved.outcome if isinstance(resolved.outcome, writes.Saved) else None
    return ResolvedCandidate(**asdict(resolved.candidate), saved=saved, written=resolved.written)


@_route("get", "/projects")
def list_projects() -> list[registry.Listed]:
    return projects.listed(core())


@_route("get", "/handoff")
def get_handoff(
    project: Annotated[str, Query(min_length=1, pattern=r"^[^\x00]*$")],
    budget: Annotated[int, Query(ge=1, le=pack.MAX_BUDGET)] = pack.BUDGET,
    include_messages: bool = False,
) -> projects.Handoff:
    """`project` is a name or a folder."""
    return projects.handoff(core(), project, None, budget, messages=include_messages)

"""Projects: the handoff, notes and checkpoints."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from starlette.responses import Response

from memory_core.doors.web.views import Id, Optional, core, go, page
from memory_core.history.capture import catch_up
from memory_core.projects import registry
from memory_core.projects.notes import checkpoints, store, writes
from memory_core.projects.notes.render import author
from memory_core.projects.notes.writes import Place
from memory_core.recall.handoff import pack
from memory_core.recall.handoff.items import SECTIONS

router = APIRouter()

_BUDGET = 30_000
_NOTES = 200


def _name(project_id: int) -> str:
    with core().db.begin() as tx:
        return registry.name_of(tx, project_id)


@router.get("/projects")
def listed(request: Request) -> Response:
    catch_up(core())
    with core().db.begin() as tx:
        return page(request, "projects", projects=registry.listed(tx, core()))


@router.get("/projects/{project_id}")
def project(
    request: Request, project_id: Id, checkpoint: Optional = None, before: Optional = None, after: Optional = None
) -> Response:
    name = _name(project_id)
    fitted, text = pack.fit(pack.gather(core(), name, None, checkpoint=checkpoint), _BUDGET)
    with core().db.begin() as tx:
        notes, saved = store.of_project(tx, project_id, closed=True)[:_NOTES], checkpoints.listed(tx, project_id)
        diff = checkpoints.diff(tx, core(), project_id, before, after or checkpoints.NOW) if before else None
    return page(
        request, "project", id=project_id, name=name, pack=fitted, text=text, sections=SECTIONS, notes=notes, types=store.TYPES,
        checkpoints=saved, diff=diff, author=author,
    )  # fmt: skip


@router.post("/projects/{project_id}/notes")
def add_note(project_id: Id, note_type: Annotated[str, Form()], content: Annotated[str, Form()]) -> Response:
    note = writes.draft(core(), Place.of(core(), _name(project_id), None), note_type, content, "user")
    return go(f"/projects/{project_id}", f"note-{writes.remember(core(), note).note.id}")


@router.post("/projects/{project_id}/checkpoints")
def add_checkpoint(project_id: Id, name: Annotated[Optional, Form()] = None) -> Response:
    checkpoints.create(core(), Place.of(core(), _name(project_id), None), name)
    return go(f"/projects/{project_id}", "checkpoints")


@router.get("/note/{note_id}")
def note(note_id: Id) -> Response:
    with core().db.begin() as tx:
        return go(f"/projects/{store.get(tx, note_id).project_id}", f"note-{note_id}")


@router.post("/note/{note_id}/close")
def close_note(note_id: Id) -> Response:
    return go(f"/projects/{writes.close(core(), note_id).project_id}", f"note-{note_id}")

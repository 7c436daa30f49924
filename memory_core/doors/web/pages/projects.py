"""Projects: the handoff, notes and checkpoints."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from msgspec.structs import asdict
from starlette.responses import Response

from memory_core.doors.caller import core
from memory_core.doors.web.views import Id, TextOrNone, go, page
from memory_core.projects import registry
from memory_core.projects.notes import browsing, checkpoints, store, writes
from memory_core.projects.notes.render import author
from memory_core.recall import lessons, projects

router = APIRouter()


@router.get("/projects")
def listed(request: Request) -> Response:
    return page(request, "projects", projects=projects.listed(core()))


@router.get("/projects/{project_id}")
def project(
    request: Request, project_id: Id, checkpoint: TextOrNone = None, before: TextOrNone = None, after: TextOrNone = None
) -> Response:
    found = projects.overview(core(), project_id, checkpoint, before, after)
    values = asdict(found) | asdict(found.handoff)
    return page(request, "project", id=project_id, types=store.TYPES, author=author, **values)


@router.post("/projects/{project_id}/notes")
def add_note(project_id: Id, note_type: Annotated[str, Form()], content: Annotated[str, Form()]) -> Response:
    written = writes.remember(core(), registry.name_of(core(), project_id), None, note_type, content, "user")
    return go(f"/projects/{project_id}", f"note-{written.note.id}")


@router.post("/projects/{project_id}/checkpoints")
def add_checkpoint(project_id: Id, name: Annotated[TextOrNone, Form()] = None) -> Response:
    checkpoints.create(core(), registry.name_of(core(), project_id), None, name)
    return go(f"/projects/{project_id}", "checkpoints")


@router.post("/projects/{project_id}/lessons/{lesson_id}/dismiss")
def dismiss_lesson(project_id: Id, lesson_id: str) -> Response:
    lessons.dismiss(core(), registry.name_of(core(), project_id), None, lesson_id)
    return go(f"/projects/{project_id}", "lessons")


@router.get("/note/{note_id}")
def note(note_id: Id) -> Response:
    return go(f"/projects/{browsing.get(core(), note_id).project_id}", f"note-{note_id}")


@router.post("/note/{note_id}/close")
def close_note(note_id: Id) -> Response:
    return go(f"/projects/{writes.close(core(), note_id).project_id}", f"note-{note_id}")

"""Projects: the handoff, notes and checkpoints."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from msgspec.structs import asdict
from starlette.responses import Response

from memory_core.doors.caller import core
from memory_core.doors.web.views import Id, Offset, TextOrNone, back, go, page
from memory_core.projects import registry
from memory_core.projects.notes import browsing, checkpoints, revising, store, writes
from memory_core.projects.notes.render import author, checkpoint_line
from memory_core.recall import lessons, projects

router = APIRouter()


@router.get("/projects")
def listed(request: Request) -> Response:
    return page(request, "projects", projects=projects.listed(core()))


@router.get("/projects/{project_id}")
def project(
    request: Request,
    project_id: Id,
    checkpoint: TextOrNone = None,
    before: TextOrNone = None,
    after: TextOrNone = None,
    offset: Offset = 0,
) -> Response:
    found = projects.overview(core(), project_id, checkpoint, before, after, offset)
    values = asdict(found) | asdict(found.handoff)
    if found.diff:
        values["compared"] = [checkpoint_line(each, core().calendar) for each in (found.diff.before, found.diff.after)]
    return page(
        request,
        "project",
        id=project_id,
        types=store.TYPES,
        author=author,
        offset=offset,
        size=projects.NOTES_PER_PAGE,
        **values,
    )


@router.post("/projects/{project_id}/notes")
def add_note(project_id: Id, note_type: Annotated[str, Form()], content: Annotated[str, Form()]) -> Response:
    written = writes.remember(core(), registry.name_of(core(), project_id), None, note_type, content, "user")
    return _go_to(written.note)


@router.post("/projects/{project_id}/checkpoints")
def add_checkpoint(request: Request, project_id: Id, name: Annotated[TextOrNone, Form()] = None) -> Response:
    checkpoints.create(core(), registry.name_of(core(), project_id), None, name)
    return back(request, f"/projects/{project_id}", "checkpoints")


@router.post("/projects/{project_id}/lessons/{lesson_id}/dismiss")
def dismiss_lesson(request: Request, project_id: Id, lesson_id: str) -> Response:
    lessons.dismiss(core(), registry.name_of(core(), project_id), None, lesson_id)
    return back(request, f"/projects/{project_id}", "lessons")


@router.get("/note/{note_id}")
def note(note_id: Id) -> Response:
    return _go_to(browsing.get(core(), note_id))


@router.post("/note/{note_id}/close")
def close_note(note_id: Id) -> Response:
    return _go_to(writes.close(core(), note_id))


@router.post("/note/{note_id}/replace")
def replace_note(note_id: Id, content: Annotated[str, Form()]) -> Response:
    return _go_to(revising.replace(core(), note_id, content))


@router.post("/note/{note_id}/reaffirm")
def reaffirm_note(note_id: Id) -> Response:
    return _go_to(revising.reaffirm(core(), note_id))


def _go_to(note: store.Note) -> Response:
    offset = browsing.count_newer(core(), note) // projects.NOTES_PER_PAGE * projects.NOTES_PER_PAGE
    return go(f"/projects/{note.project_id}", f"note-{note.id}", offset=offset)

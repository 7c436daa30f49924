"""Lists a project's notes and opens one."""

from memory_core.core import Core
from memory_core.projects.notes import checkpoints, store


def listed(core: Core, project: str | None, folder: str | None, *, closed: bool) -> list[store.Note]:
    with core.db.begin() as tx:
        return store.of_project(tx, checkpoints.project_of(tx, core, project, folder).id, closed=closed)


def count_newer(core: Core, note: store.Note) -> int:
    """How many come before it in its project's list."""
    with core.db.begin() as tx:
        notes = store.of_project(tx, note.project_id, closed=True)
    return sum((other.created_at, other.id) > (note.created_at, note.id) for other in notes)


def get(core: Core, note_id: int) -> store.Note:
    with core.db.begin() as tx:
        return store.get(tx, note_id)

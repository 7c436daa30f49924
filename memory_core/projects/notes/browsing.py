"""Lists a project's notes and opens one."""

from memory_core.core import Core
from memory_core.projects.notes import checkpoints, store


def listed(core: Core, project: str | None, folder: str | None, *, closed: bool) -> list[store.Note]:
    with core.db.begin() as tx:
        return store.of_project(tx, checkpoints.project_of(tx, core, project, folder).id, closed=closed)


def get(core: Core, note_id: int) -> store.Note:
    with core.db.begin() as tx:
        return store.get(tx, note_id)

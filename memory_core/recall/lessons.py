"""Lists and dismisses a project's lessons, and picks those that a new context is told."""

from memory_core.base.errors import MemcoreError
from memory_core.core import Core
from memory_core.history.capture import catch_up
from memory_core.history.lessons import observed
from memory_core.history.lessons.observed import Lesson
from memory_core.projects import reach
from memory_core.store.transaction import Tx

RECURRING = 2
_TOLD = 5


def recurring(tx: Tx, project_id: int) -> list[Lesson]:
    return observed.current(tx, project_id, at_least=RECURRING, limit=_TOLD)


def listed(core: Core, project: str | None, folder: str | None) -> list[Lesson]:
    catch_up(core)
    with core.db.begin() as tx:
        found = reach.one_project(tx, core, project, folder)
        return observed.current(tx, found.id) if found else []


def dismiss(core: Core, project: str | None, folder: str | None, lesson_id: str) -> Lesson:
    catch_up(core)
    with core.db.begin() as tx:
        if found := reach.one_project(tx, core, project, folder):
            for lesson in observed.current(tx, found.id):
                if lesson.id == lesson_id:
                    observed.dismiss(tx, found.id, lesson_id)
                    return lesson
    raise MemcoreError(f"This project has no lesson {lesson_id[:40]!r}. `memcore lessons` lists them with their ids.")

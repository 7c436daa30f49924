"""Lists, shares and dismisses a project's lessons, and picks those that a new context is told."""

from memory_core.base.errors import MemcoreError
from memory_core.core import Core
from memory_core.history.capture import catch_up
from memory_core.history.lessons import observed
from memory_core.history.lessons.observed import Lesson
from memory_core.history.lessons.render import lesson_rule
from memory_core.memories import sharing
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
        project_id, lesson = _named(tx, core, project, folder, lesson_id)
        observed.dismiss(tx, project_id, lesson_id)
        return lesson


def write(
    core: Core, project: str | None, folder: str | None, lesson_id: str, file: sharing.InstructionFile
) -> sharing.Written:
    catch_up(core)
    with core.db.begin() as tx:
        tx.lock("memories")
        project_id, lesson = _named(tx, core, project, folder, lesson_id)
        return sharing.write(tx, core, lesson_rule(lesson), file, project_id, folder)


def _named(tx: Tx, core: Core, project: str | None, folder: str | None, lesson_id: str) -> tuple[int, Lesson]:
    if found := reach.one_project(tx, core, project, folder):
        for lesson in observed.current(tx, found.id):
            if lesson.id == lesson_id:
                return found.id, lesson
    raise MemcoreError(
        f"This project has no lesson {lesson_id[:40]!r}.", for_callers="`memcore lessons` lists them with their ids."
    )

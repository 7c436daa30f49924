"""Lists projects, and tells where one stands."""

from msgspec import Struct

from memory_core.core import Core
from memory_core.history.capture import catch_up
from memory_core.history.lessons import observed
from memory_core.projects import registry
from memory_core.projects.notes import checkpoints, store
from memory_core.projects.notes.checkpoints import Checkpoint, Diff
from memory_core.recall.handoff import pack
from memory_core.recall.handoff.items import Pack
from memory_core.recall.handoff.text import fit

_OVERVIEW_BUDGET = 30_000
NOTES_PER_PAGE = 50


class Handoff(Struct):
    pack: Pack
    text: str


class Overview(Struct):
    name: str
    handoff: Handoff
    notes: list[store.Note]
    total_notes: int
    checkpoints: list[Checkpoint]
    diff: Diff | None
    lessons: list[observed.Lesson]


def listed(core: Core) -> list[registry.Listed]:
    catch_up(core)
    with core.db.begin() as tx:
        return registry.listed(tx, core)


def handoff(
    core: Core,
    project: str | None,
    folder: str | None,
    budget: int,
    *,
    messages: bool = False,
    checkpoint: str | None = None,
) -> Handoff:
    fitted, text = fit(pack.gather(core, project, folder, include_messages=messages, checkpoint=checkpoint), budget)
    return Handoff(fitted, text)


def overview(
    core: Core, project_id: int, checkpoint: str | None, before: str | None, after: str | None, offset: int
) -> Overview:
    """The handoff, now or as of `checkpoint`, with a page of notes, the checkpoints and what changed since `before`."""
    name = registry.name_of(core, project_id)
    standing = handoff(core, name, None, _OVERVIEW_BUDGET, checkpoint=checkpoint)
    diff = checkpoints.compare(core, name, None, before, after or checkpoints.NOW) if before else None
    with core.db.begin() as tx:
        notes = store.of_project(tx, project_id, closed=True)
        return Overview(
            name=name,
            handoff=standing,
            notes=notes[offset : offset + NOTES_PER_PAGE],
            total_notes=len(notes),
            checkpoints=checkpoints.listed(tx, project_id),
            diff=diff,
            lessons=observed.current(tx, project_id),
        )

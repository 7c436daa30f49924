"""Named moments of a project: which notes were open, and where git stood."""

from datetime import datetime

from msgspec import Struct

from memory_core.base.errors import MemcoreError, NotFound
from memory_core.base.text import statement
from memory_core.core import Core
from memory_core.projects import git, identity, reach
from memory_core.projects.notes import store
from memory_core.projects.notes.store import Note
from memory_core.projects.notes.writes import Place
from memory_core.projects.workspace import GitStatus, Workspace
from memory_core.store.transaction import Tx, ints

NOW = "now"
_SHOWN_COMMITS = 100


class Checkpoint(Struct):
    name: str
    created_at: datetime
    branch: str | None
    commit: str | None
    note_ids: list[int]


class Commit(Struct):
    sha: str
    subject: str


class Commits(Struct):
    """Those that one checkpoint has and the other lacks."""

    total: int
    latest: list[Commit]


class Diff(Struct):
    before: Checkpoint
    after: Checkpoint
    added: list[Note]
    removed: list[Note]
    superseded: list[tuple[Note, Note]]
    finished: list[Note]
    """Written and closed in between, so open at neither."""
    commits_gained: Commits | None
    """None if git cannot tell."""
    commits_lost: Commits | None


def project_of(tx: Tx, core: Core, project: str | None, folder: str | None) -> identity.Project:
    if found := reach.one_project(tx, core, project, folder):
        return found
    raise NotFound("Nothing is recorded for this folder yet.", for_callers="Name a `project`, or work in its folder.")


def create(core: Core, project: str | None, folder: str | None, name: str | None) -> Checkpoint:
    place = Place.of(core, project, folder)
    name = (
        " ".join(statement(name, "name", 100).split()) if name else f"{core.calendar.local(core.now()):%Y-%m-%d-%H%M%S}"
    )
    status = place.workspace.status if place.workspace else None
    with core.db.begin() as tx:
        tx.lock("memories")
        made = name != NOW and tx.run(
            """INSERT INTO checkpoints (project_id, name, created_at, branch, commit, note_ids)
               VALUES (%(project)s, %(name)s, %(now)s, %(branch)s, %(commit)s, %(notes)s::int[]) ON CONFLICT DO NOTHING""",
            project=place.project.id,
            name=name,
            now=core.now(),
            branch=place.branch,
            commit=status.head if status else None,
            notes=ints(note.id for note in store.of_project(tx, place.project.id)),
        )
        if not made:
            raise MemcoreError(f"The name {name!r} is taken, and a checkpoint never changes. Choose another.")
        return get(tx, place.project.id, name)


def listed(tx: Tx, project_id: int) -> list[Checkpoint]:
    rows = tx.tuples(
        "SELECT name, created_at, branch, commit, note_ids FROM checkpoints WHERE project_id = %(id)s ORDER BY id DESC",
        id=project_id,
    )
    return [Checkpoint(*row) for row in rows]


def of_caller(core: Core, project: str | None, folder: str | None) -> list[Checkpoint]:
    with core.db.begin() as tx:
        found = reach.one_project(tx, core, project, folder)
        return listed(tx, found.id) if found else []


def get(tx: Tx, project_id: int, name: str) -> Checkpoint:
    known = listed(tx, project_id)
    for checkpoint in known:
        if checkpoint.name == " ".join(name.split()):
            return checkpoint
    names = ", ".join(checkpoint.name for checkpoint in known[:20]) or "none yet"
    raise NotFound(f"This project has no checkpoint {name[:100]!r}. It has: {names}.")


def notes_of(tx: Tx, checkpoint: Checkpoint) -> list[Note]:
    return store.where(tx, "id = ANY(%(ids)s::int[]) ORDER BY created_at DESC, id DESC", ids=ints(checkpoint.note_ids))


def compare(core: Core, project: str | None, folder: str | None, before: str, after: str) -> Diff:
    with core.db.begin() as tx:
        found = project_of(tx, core, project, folder)
        root = identity.checkout_of(tx, core, found, folder)
        notes = {note.id: note for note in store.of_project(tx, found.id, closed=True)}
        saved = {name: get(tx, found.id, name) for name in (before, after) if name != NOW}
    first, second = (saved.get(name) or _present(core, root, notes) for name in (before, after))
    return _diff(first, second, notes, root)


def _present(core: Core, root: str | None, notes: dict[int, Note]) -> Checkpoint:
    status = (Workspace(root).status if root else None) or GitStatus()
    open_ids = [note.id for note in notes.values() if note.closed_at is None]
    return Checkpoint(NOW, core.now(), status.branch, status.head, open_ids)


def _commits(root: str | None, old: Checkpoint, new: Checkpoint) -> Commits | None:
    logged = git.commits_between(root, old.commit, new.commit) if root and old.commit and new.commit else None
    if logged is None:
        return None
    return Commits(len(logged), [Commit(each.sha, each.subject) for each in logged[:_SHOWN_COMMITS]])


def _diff(first: Checkpoint, second: Checkpoint, notes: dict[int, Note], root: str | None) -> Diff:
    old, new = set(first.note_ids), set(second.note_ids)

    def successor(note: Note) -> Note | None:
        while note.id not in new and note.superseded_by in notes:
            note = notes[note.superseded_by or 0]
        return note if note.id in new else None

    gone = [(notes[note_id], successor(notes[note_id])) for note_id in sorted(old - new)]
    superseded = [(note, later) for note, later in gone if later]
    added = [notes[note_id] for note_id in sorted(new - old - {later.id for _, later in superseded})]
    start, end = sorted([first.created_at, second.created_at])
    in_neither = [notes[note_id] for note_id in sorted(notes.keys() - old - new)]
    ended = [note for note in in_neither if note.closed_at and not note.superseded_by and note.closed_at <= end]
    return Diff(
        before=first,
        after=second,
        added=added,
        removed=[note for note, later in gone if not later],
        superseded=superseded,
        finished=[note for note in ended if note.created_at >= start],
        commits_gained=_commits(root, first, second),
        commits_lost=_commits(root, second, first),
    )

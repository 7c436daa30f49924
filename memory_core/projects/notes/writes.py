"""Writes notes and test results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from msgspec import Struct

from ingest.masking import redact
from memory_core.base.errors import MemcoreError
from memory_core.base.text import statement
from memory_core.core import Core
from memory_core.index import vectors
from memory_core.projects import identity, reach
from memory_core.projects.identity import Project
from memory_core.projects.notes import mentions, store
from memory_core.projects.notes.store import Note, TestRun
from memory_core.projects.workspace import Workspace
from memory_core.store.transaction import Tx

MAX_TEST_SUMMARY = 400
_MAX_REPORT = 1_000_000
_MAX_UNTRACKED = 200


@dataclass(frozen=True)
class Place:
    """The project that a caller writes to, and its files if they are on this machine."""

    project: Project
    workspace: Workspace | None
    folder: str | None

    @classmethod
    def of(cls, core: Core, project: str | None, folder: str | None) -> Self:
        found = reach.for_writing(core, project, folder)
        with core.db.begin() as tx:
            root = identity.checkout_of(tx, core, found, folder)
        return cls(found, Workspace(root) if root else None, folder if reach.means_own(project) else root)

    @property
    def branch(self) -> str | None:
        return self.workspace.branch if self.workspace else None


class Written(Struct):
    note: Note
    is_new: bool
    closed: Note | None = None
    """The note that it supersedes."""
    finished: Note | None = None
    """The task or blocker that was closed with it."""


def draft(core: Core, place: Place, note_type: str, content: str, source: str, files: Sequence[str] = ()) -> Note:
    content = statement(content, "note")
    return Note(
        project_id=place.project.id,
        type=store.type_named(note_type),
        content=content,
        source=source,
        created_at=core.now(),
        branch=place.branch,
        files=mentions.files_in(content, files, place.workspace, place.folder),
    )


def remember(
    core: Core,
    project: str | None,
    folder: str | None,
    note_type: str,
    content: str,
    source: str,
    *,
    files: Sequence[str] = (),
    supersedes: int | None = None,
    closes: int | None = None,
) -> Written:
    """Add a note. `closes` names a task or blocker that ends with it, and is closed only if the new note is valid."""
    note = draft(core, Place.of(core, project, folder), note_type, content, source, files)
    finished = close(core, closes, note.project_id) if closes else None
    meaning = vectors.embed(core.embedder, note.content)
    with core.db.begin() as tx:
        tx.lock("memories")
        same = next((other for other in store.repeats(tx, note) if other.closed_at is None), None)
        if same and supersedes and store.get(tx, supersedes).superseded_by == same.id:
            return Written(same, is_new=False, finished=finished)
        old = _open(tx, supersedes, note.project_id) if supersedes else None
        # Superseding a note with its own words says that it holds for the files as they are now.
        if same and same == old and same.files != note.files:
            same = None
        written = Written(same or store.insert(tx, core, note, meaning), is_new=same is None, finished=finished)
        if old and old.id != written.note.id:
            written.closed = store.close(tx, old, core.now(), written.note.id)
        return written


def close(core: Core, note_id: int, project_id: int | None = None) -> Note:
    """Mark a task done, a blocker gone, or any other note as no longer holding."""
    with core.db.begin() as tx:
        tx.lock("memories")
        note = store.get(tx, note_id)
        done = note.closed_at and not note.superseded_by and project_id in (None, note.project_id)
        return note if done else store.close(tx, _open(tx, note_id, project_id), core.now())


def _open(tx: Tx, note_id: int, project_id: int | None) -> Note:
    note = store.get(tx, note_id)
    if project_id not in (None, note.project_id):
        raise MemcoreError(
            f"Note {note_id} belongs to another project.", for_callers="Check the id, or pass that `project`."
        )
    if note.superseded_by:
        raise MemcoreError(f"Note {note_id} was superseded by note {note.superseded_by}; use that one.")
    if note.closed_at:
        raise MemcoreError(f"Note {note_id} is closed.", for_callers="Write the new note without `supersedes`.")
    return note


def record_test(core: Core, project: str | None, folder: str | None, run: TestRun, summary: str) -> Note:
    place = Place.of(core, project, folder)
    if len(summary) > _MAX_REPORT:
        raise MemcoreError(f"The summary is over {_MAX_REPORT:,} characters. Give the runner's closing lines.")
    run.command = statement(run.command, "command", 100_000)[:500]
    run.checkout = place.workspace.root if place.workspace else None
    if place.workspace and place.workspace.status:
        run.untracked = [redact(name) for name in sorted(place.workspace.status.untracked)[:_MAX_UNTRACKED]]
    summary = " ".join(redact(summary).split())[:MAX_TEST_SUMMARY]
    content = f"`{run.command}` {'passed' if run.passed else 'failed'}"
    if summary:
        content += f" ({summary})"
    source = "memcore test" if run.observed else "agent"
    note = Note(
        project_id=place.project.id,
        type="test",
        content=content,
        source=source,
        created_at=core.now(),
        branch=place.branch,
        test=run,
    )
    with core.db.begin() as tx:
        tx.lock("memories")
        return store.insert(tx, core, note)

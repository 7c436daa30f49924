"""Notes in the store. Their content is never changed: a note is closed, or superseded by a new one."""

import secrets
from collections.abc import Mapping
from datetime import datetime
from typing import Literal, get_args

import msgspec
from msgspec import Struct, field

from ingest.records import key_of
from memory_core.base.errors import MemcoreError, NotFound
from memory_core.base.text import wording
from memory_core.core import Core
from memory_core.index import upkeep
from memory_core.index.documents import MEMORY_RANK, Document, Kind
from memory_core.index.vectors import Meaning
from memory_core.store.transaction import Tx, as_json, quoted

NoteType = Literal["objective", "constraint", "decision", "task", "blocker", "failed_attempt", "fact", "assumption"]
TYPES: tuple[NoteType, ...] = get_args(NoteType)
_SYNONYMS = {
    "goal": "objective",
    "todo": "task",
    "open_task": "task",
    "attempt": "failed_attempt",
    "failed": "failed_attempt",
}


class TestRun(Struct):
    command: str
    passed: bool
    observed: bool
    """We ran it ourselves; otherwise an agent reported it."""
    checkout: str | None = None
    exit_code: int | None = None
    began: datetime | None = None
    untracked: list[str] = field(default_factory=list)
    """Git could not tell later that one of these has gone."""


class Note(Struct, kw_only=True):
    id: int = 0
    project_id: int
    type: str
    content: str
    source: str
    """`user`, `agent`, or what an import said."""
    created_at: datetime
    session: str | None = None
    branch: str | None = None
    files: dict[str, str | None] = field(default_factory=dict)
    """The files that it names, each with its fingerprint at the time; None if it was missing."""
    test: TestRun | None = None
    closed_at: datetime | None = None
    superseded_by: int | None = None


def type_named(name: str) -> NoteType:
    word = "_".join(name.lower().replace("-", " ").split()).removesuffix("s")
    for note_type in TYPES:
        if _SYNONYMS.get(word, word) == note_type:
            return note_type
    raise MemcoreError(f"{name[:40]!r} is no type of note. Use one of: {', '.join(TYPES)}.")


def where(tx: Tx, condition: str, **params: object) -> list[Note]:
    fields = Note.__struct_fields__
    rows = tx.tuples(f"SELECT {', '.join(fields)} FROM notes WHERE {condition}", **params)
    return msgspec.convert([dict(zip(fields, row, strict=True)) for row in rows], list[Note])


def get(tx: Tx, note_id: int) -> Note:
    for note in where(tx, "id = %(id)s", id=note_id):
        return note
    raise NotFound(
        f"There is no note {note_id}.", for_callers="context_resume, or `memcore notes list`, gives the ids."
    )


def of_project(tx: Tx, project_id: int, *, closed: bool = False) -> list[Note]:
    """Newest first, without test results."""
    condition = (
        "project_id = %(id)s AND test IS NULL AND (%(closed)s OR closed_at IS NULL) ORDER BY created_at DESC, id DESC"
    )
    return where(tx, condition, id=project_id, closed=closed)


def repeats(tx: Tx, note: Note) -> list[Note]:
    """The stored notes that say the same, an open one first."""
    condition = "project_id = %(project)s AND wording = %(wording)s AND type = %(type)s ORDER BY closed_at DESC"
    return where(tx, condition, project=note.project_id, wording=wording(note.content), type=note.type)


def import_key(project_key: int, note_type: str, said: int) -> int:
    """The same whenever this wording is imported, so that a forgotten note stays out."""
    return key_of(f"note {project_key} {note_type} {said}")


def insert(tx: Tx, core: Core, note: Note, meaning: Meaning | None = None) -> Note:
    """The caller holds the memories lock."""
    note.id = tx.value(
        """INSERT INTO notes (key, project_id, type, content, wording, source, session, branch, files, test, created_at)
           VALUES (%(key)s, %(project_id)s, %(type)s, %(content)s, %(wording)s, %(source)s, %(session)s, %(branch)s,
                   %(files)s::jsonb, %(test)s::jsonb, %(created_at)s) RETURNING id""",
        **msgspec.structs.asdict(note)
        | {"files": as_json(note.files), "test": as_json(note.test) if note.test else None},
        key=secrets.randbits(63),
        wording=wording(note.content),
    )
    upkeep.add_embedded(tx, core.embedder, Kind.NOTE, _document(note), meaning)
    return note


def insert_all(tx: Tx, by_key: Mapping[int, Note]) -> None:
    """Add many notes, whose vectors come later. The caller holds the memories lock."""
    for note, note_id in zip(by_key.values(), tx.reserve_ids("notes", len(by_key)), strict=True):
        note.id = note_id
    rows = [
        msgspec.structs.asdict(note) | {"key": key, "wording": wording(note.content)} for key, note in by_key.items()
    ]
    columns = quoted([*Note.__struct_fields__, "key", "wording"])
    tx.run(
        f"INSERT INTO notes ({columns}) SELECT {columns} FROM jsonb_populate_recordset(NULL::notes, %(rows)s::jsonb)",
        rows=as_json(rows),
    )
    upkeep.add(tx, Kind.NOTE, [_document(note) for note in by_key.values()])


def _document(note: Note) -> Document:
    return Document(note.id, 0, note.created_at, note.content, MEMORY_RANK)


def close(tx: Tx, note: Note, at: datetime, successor: int | None = None) -> Note:
    tx.run(
        "UPDATE notes SET closed_at = %(at)s, superseded_by = %(by)s WHERE id = %(id)s", at=at, by=successor, id=note.id
    )
    return get(tx, note.id)

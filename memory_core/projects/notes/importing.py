"""Imports notes from JSON Lines: all of a file, or nothing."""

import json
from datetime import UTC, date, datetime
from pathlib import Path

from msgspec import Struct
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from memory_core.base.days import DAY
from memory_core.base.errors import MemcoreError
from memory_core.base.settings import explain
from memory_core.base.text import count, line, read_text, statement, wording
from memory_core.core import Core
from memory_core.projects.notes import store, writes
from memory_core.projects.notes.store import Note
from memory_core.projects.notes.writes import Place
from memory_core.store import tombstones
from memory_core.store.transaction import Tx


class _Line(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    type: str
    content: str
    source: str | None = None
    session: str | None = None
    files: list[str] | None = None
    created_at: datetime | None = Field(default=None, validation_alias=AliasChoices("created_at", "timestamp"))


class Imported(Struct):
    project: str
    added: int
    repeated: int
    ignored_keys: list[str]

    @property
    def text(self) -> str:
        ignored = f" Ignored the keys: {line(', '.join(self.ignored_keys))}." if self.ignored_keys else ""
        return f"Imported {count(self.added, 'note')} into {line(self.project)}; {self.repeated:,} were already known.{ignored}"


def import_notes(core: Core, path: Path, project: str | None, folder: str | None) -> Imported:
    entries = [
        _parse(path, number, text, core.now())
        for number, text in enumerate(read_text(path).split("\n"), 1)
        if text.strip()
    ]
    if not entries:
        raise MemcoreError(f"{path} holds no notes. Write one JSON object on each line.")
    place = Place.of(core, project, folder)
    notes = [_draft(core, place, entry) for entry in entries]
    with core.db.begin() as tx:
        tx.lock("memories")
        new = _unknown(tx, place.project.id, notes)
        store.insert_all(tx, new)
    ignored = sorted({key for entry in entries for key in entry.model_extra or ()})
    return Imported(place.project.name, len(new), len(entries) - len(new), ignored)


def _draft(core: Core, place: Place, entry: _Line) -> Note:
    source = f"imported from {entry.source}" if entry.source else "imported"
    note = writes.draft(core, place, entry.type, entry.content, source, entry.files or ())
    note.session = entry.session
    if at := entry.created_at:
        note.created_at = (at if at.tzinfo else at.replace(tzinfo=core.calendar.zone)).astimezone(UTC)
        # The files may have changed since then, unseen.
        note.files = {name: seen and "" for name, seen in note.files.items()}
    return note


def _unknown(tx: Tx, project_id: int, notes: list[Note]) -> dict[int, Note]:
    """By key, the first note of each wording that is neither stored nor forgotten."""
    project_key = tx.value("SELECT key FROM projects WHERE id = %(id)s", id=project_id)
    stored = set(tx.tuples("SELECT type, wording FROM notes WHERE project_id = %(id)s", id=project_id))
    new: dict[int, Note] = {}
    for note in notes:
        if (note.type, said := wording(note.content)) not in stored:
            new.setdefault(store.import_key(project_key, note.type, said), note)
    forgotten = tombstones.among(tx, new)
    return {key: note for key, note in new.items() if key not in forgotten}


def _parse(path: Path, number: int, text: str, now: datetime) -> _Line:
    try:
        entry = _Line.model_validate(json.loads(text.lstrip("\ufeff"), object_pairs_hook=_without_repeats))
        store.type_named(entry.type)
        statement(entry.content, "content")
        entry.source, entry.session = (
            statement(v, "source or session", 200) if v else None for v in (entry.source, entry.session)
        )
        if entry.created_at and not date(2000, 1, 1) <= entry.created_at.date() <= now.date() + DAY:
            raise MemcoreError("created_at is in the future, or before 2000. Write it as 2026-03-02T09:00:00Z.")
        return entry
    except ValidationError as error:
        reason = f'{explain(error)}. A line looks like {{"type": "decision", "content": "…"}}.'
    except (ValueError, RecursionError) as error:
        reason = f"it is not valid JSON ({getattr(error, 'msg', error)}). Write one whole object on each line."
    except MemcoreError as error:
        reason = str(error)
    raise MemcoreError(f"{path}, line {number}: {reason} Nothing was imported.")


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields = {key.strip().lower(): value for key, value in pairs}
    if len(fields) < len(pairs):
        raise MemcoreError("a key is given twice. Keep one.")
    return fields

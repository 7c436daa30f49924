"""Computes the new content of one file for setup or uninstall, and writes it."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from memory_core.base.errors import MemcoreError
from memory_core.clients.document import Document, read, write
from memory_core.clients.edits import Edit, Hook, Permission, Target
from memory_core.clients.ledger import FileRecord

BACKUPS = "setup-backups"


@dataclass
class Change:
    path: Path
    before: bytes | None
    after: bytes | None
    record: FileRecord
    edits: list[Edit]
    """The edits that changed the content."""

    @property
    def needed(self) -> bool:
        return self.before != self.after

    def __str__(self) -> str:
        verb = "create" if self.before is None else "delete" if self.after is None else "edit"
        return f"{verb} {self.path}: {'; '.join(dict.fromkeys(map(str, self.edits))) or 'what setup left'}"


def adding(part: str, target: Target, earlier: FileRecord | None) -> Change:
    document = Document(Path(target.path), target.syntax)
    ours = _own_edits(document, target, earlier)
    untouched = not any(edit.find(document) for edit in ours)
    # A tool that has come to need consent loses its permission.
    stale = [e for e in (earlier.target.edits if earlier else []) if isinstance(e, Permission) and e not in ours]
    edits = [edit for edit in stale if _alters(edit.remove, document)]
    edits_made: list[Edit] = [*edits, *(edit for edit in target.edits if _alters(edit.add, document))]
    record = replace(earlier or FileRecord(part, target), target=replace(target, edits=ours))
    if edits_made:
        if untouched:
            record.original = None if document.found is None else _backup_name(document.path, document.found)
        elif record.written != _digest(document.found):
            record.original = None
        record.created |= document.found is None
        record.folders = record.folders + [str(folder) for folder in document.path.parents if not folder.exists()]
        record.containers = record.containers + [keys for keys in document.made if keys not in record.containers]
        record.written = _digest(document.content)
    return _require_writable(Change(document.path, document.found, document.content, record, edits_made))


def removing(home: Path, record: FileRecord) -> Change:
    document = Document(Path(record.target.path), record.target.syntax)
    edits = [edit for edit in record.target.edits if _alters(edit.remove, document)]
    for keys in sorted(record.containers, key=len, reverse=True):
        if document.get(keys, object) in ({}, []):
            document.remove(keys)
    after: bytes | None = document.content
    if record.original and record.written == _digest(document.found) and (home / BACKUPS / record.original).exists():
        after = read(home / BACKUPS / record.original)
    elif document.found is None or (record.created and document.text.strip() in ("", "{}")):
        after = None
    return _require_writable(Change(document.path, document.found, after, record, edits))


def make(
    home: Path, work_out: Callable[[], Change], note: Callable[[FileRecord], None] = lambda record: None
) -> Change:
    """Back up the file, record the change and write it. Starts again if a running client rewrote the file meanwhile."""
    for _ in range(5):
        change = work_out()
        if change.needed and change.before is not None:
            write(home / BACKUPS / _backup_name(change.path, change.before), change.before)
        note(change.record)
        if read(change.path) == change.before:
            if change.needed:
                write(change.path, change.after, change.record.target.mode)
            return change
    raise MemcoreError(f"{change.path} keeps changing. Close the program that writes it, and try again.")


def remove_empty(folders: list[str]) -> None:
    for folder in sorted(folders, key=len, reverse=True):
        with suppress(OSError):
            os.rmdir(folder)


def _own_edits(document: Document, target: Target, earlier: FileRecord | None) -> list[Edit]:
    """A permission that was there before is the user's, unless it came from a setup whose record is lost."""
    if earlier is None and any(isinstance(edit, Hook) and edit.find(document) for edit in target.edits):
        return target.edits
    recorded = earlier.target.edits if earlier else []
    return [e for e in target.edits if not isinstance(e, Permission) or e in recorded or not e.find(document)]


def _alters(edit: Callable[[Document], None], document: Document) -> bool:
    before = document.text
    edit(document)
    return document.text != before


def _require_writable(change: Change) -> Change:
    """Replacing a file would get round its being read-only, and a failure midway would leave half a setup."""
    target = Path(os.path.realpath(change.path))
    for path in (target, next(folder for folder in target.parents if folder.exists())):
        if change.needed and path.exists() and not os.access(path, os.W_OK):
            raise MemcoreError(f"{path} is read-only. Make it writable, or name only the other clients.")
    return change


def _digest(content: bytes | None) -> str:
    return hashlib.sha256(content or b"").hexdigest()


def _backup_name(path: Path, content: bytes) -> str:
    return f"{path.parent.name.lstrip('.')}-{path.name.lstrip('.')}.{_digest(content)[:12]}"

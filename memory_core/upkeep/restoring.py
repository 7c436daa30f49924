"""Puts a backup or an export in the store's place, and keeps what only the store had."""

import secrets
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
from msgspec import Struct

from memory_core.base.errors import MemcoreError
from memory_core.base.text import count, listing
from memory_core.core import Core
from memory_core.history.indexing import stored_documents
from memory_core.index import upkeep
from memory_core.index.documents import TABLE_OF, Document, Kind
from memory_core.store import archive, lineage, merge, schema, staleness, tombstones
from memory_core.store.archive import Manifest
from memory_core.store.merge import Surplus
from memory_core.store.transaction import Tx
from memory_core.upkeep import backups
from memory_core.upkeep.forgetting import erasure

_SLICE = 5_000
_READ_AGAIN = "Turns come back only if their transcripts still exist."

_NOUNS = {
    "memories": ("memory", "memories"),
    "notes": ("note", "notes"),
    "checkpoints": ("checkpoint", "checkpoints"),
    "candidates": ("candidate", "candidates"),
    "receipts": ("decision on a candidate", "decisions on candidates"),
    "coexisting": ("decision that two memories both hold", "decisions that two memories both hold"),
    "exceptions": ("exception to a memory", "exceptions to memories"),
    "narratives": ("narrative", "narratives"),
    "projects": ("project", "projects"),
    "sessions": ("session", "sessions"),
    "turns": ("turn", "turns"),
    "calls": ("tool call", "tool calls"),
}


class Source(Struct):
    """A backup or an export."""

    path: Path
    manifest: Manifest
    load: Callable[[Tx], None]
    """Fills empty tables of the manifest's revision."""
    digest: str | None = None
    """An export's, by which importing it twice in a row is noticed."""


class Restored(Struct):
    surplus: dict[str, Surplus]
    saved: Path | None
    """Where what the store held was backed up."""
    renumbered: bool


def open_backup(path: Path) -> Source:
    def fill(tx: Tx) -> None:
        with _reading(path) as backup:
            archive.load(tx, backup)

    with _reading(path) as backup:
        manifest = archive.manifest(backup)
    schema.require_known(manifest.revision, "That backup")
    return Source(path, manifest, fill)


@contextmanager
def _reading(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as backup:
            yield backup
    except OSError as error:
        raise MemcoreError(f"Cannot read {path}: {error.strerror}. `memcore db backups` lists backups.") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        KeyError,
        EOFError,
        ValueError,
        psycopg.DataError,
        psycopg.errors.UndefinedColumn,
    ) as error:
        raise MemcoreError(f"{path} is damaged or is no Memory Core backup. The store was not changed.") from error


def preview(core: Core, source: Source) -> dict[str, Surplus]:
    """What only the store has. This is a restore that is rolled back, so no lock is held while the user decides."""
    with _alone(core) as tx:
        _swap(tx, core, source)
        surplus = merge.compare(tx, archive.sequences(tx))
        tx.connection.rollback()
    return surplus


def restore(core: Core, source: Source, *, replace: bool) -> Restored:
    """All or nothing. With `replace`, what only the store had is dropped."""
    with _alone(core) as tx:
        saved, ours = backups.safety_copy(tx, core), lineage.ids(tx)
        forgotten_there = _swap(tx, core, source)
        theirs = lineage.ids(tx)
        surplus = merge.compare(tx, archive.sequences(tx))
        if not replace:
            _keep(tx, surplus)
            erasure.erase(tx, erasure.resurfaced(tx, forgotten_there), forgotten_there)
        related = not set(ours).isdisjoint(theirs)
        # Other machines on this database know it by `ours`. They are told that it is new only if their rows are gone.
        store_ids = theirs if replace and theirs and not related else theirs + ours
        lineage.set_ids(tx, store_ids)
        _adopt_folders(tx, source.manifest.machine, core.machine)
        if source.digest:
            tx.set_fact("imported", _import_mark(tx, source, replace=replace))
        tx.set_fact("vector epoch", secrets.token_hex(8))
        tx.run(f"ANALYZE {', '.join(archive.tables(tx))}")
        restored = Restored(surplus, saved, merge.renumbered(tx))
    if not related:
        core.db.lineage.accept(store_ids[0])
    core.changes.announce()
    return restored


def is_imported(core: Core, source: Source, *, replace: bool) -> bool:
    """Whether this very import was the last thing that changed the store."""
    with core.db.begin() as tx:
        last = tx.fact("imported") or ""
        if not (source.digest and last.startswith(source.digest)):
            return False
        return last == _import_mark(tx, source, replace=replace)


def _import_mark(tx: Tx, source: Source, *, replace: bool) -> str:
    return f"{source.digest} {'replaced' if replace else 'merged'} {merge.fingerprint(tx)}"


@contextmanager
def _alone(core: Core) -> Iterator[Tx]:
    with core.lock("ingest"), core.db.begin() as tx:
        tx.lock("schema", "history", "memories", "vectors")
        yield tx


def _swap(tx: Tx, core: Core, source: Source) -> set[int]:
    """Set the store's rows aside, and load the source without what was forgotten here. Returns what only it had forgotten."""
    given_out = archive.sequences(tx)
    known_here = set(tx.values("SELECT key FROM forgotten"))
    forgotten = known_here | set(tombstones.journal(core.settings.home))
    merge.set_aside(tx)
    archive.drop_tables(tx)
    schema.upgrade(tx, source.manifest.revision)
    source.load(tx)
    archive.advance_sequences(tx, source.manifest.ids)
    schema.upgrade(tx, schema.REVISIONS[-1])
    archive.advance_sequences(tx, given_out, archive.sequences(tx))
    # Before the merge: a forgotten project or note would take along what was written in its place since.
    erasure.erase(tx, erasure.resurfaced(tx, forgotten), forgotten)
    return set(tx.values("SELECT key FROM forgotten")) - known_here


def _keep(tx: Tx, surplus: dict[str, Surplus]) -> None:
    """Write the held rows, and index them. Their vectors are made again, from the backlog."""
    refs = {kind: tx.values(f"SELECT id FROM held_{table} ORDER BY id") for kind, table in TABLE_OF.items()}
    before = {kind: _documents(tx, kind, refs[kind]) for kind in refs}
    merge.keep(tx)
    for kind, old in before.items():
        now = _documents(tx, kind, list(old))
        upkeep.remove(tx, kind, [document for ref, document in old.items() if document != now.get(ref)])
        for start in range(0, len(refs[kind]), _SLICE):
            new = _documents(tx, kind, refs[kind][start : start + _SLICE])
            upkeep.add(tx, kind, [document for ref, document in new.items() if document != old.get(ref)])
    if any(surplus[table] != Surplus(0, 0) for table in ("sessions", "turns", "calls", "usage")):
        staleness.mark_all(tx)


def _documents(tx: Tx, kind: Kind, refs: list[int]) -> dict[int, Document]:
    return {document.ref: document for document in stored_documents(tx, kind, refs)}


def _adopt_folders(tx: Tx, old: str | None, new: str) -> None:
    """A store that moves to a new home still knows the projects that have no remote."""
    tx.run(
        """INSERT INTO folders (machine, path, project_id) SELECT %(new)s, path, project_id FROM folders WHERE machine = %(old)s
           ON CONFLICT DO NOTHING""",
        old=old,
        new=new,
    )


def preview_text(core: Core, source: Source, surplus: dict[str, Surplus], *, replace: bool) -> str:
    opening = f"{source.path} was written on {core.calendar.stamp(source.manifest.written_at)}."
    if not (only_here := _surplus_text(surplus)):
        return f"{opening} It has every memory, note, decision and turn that the store has."
    if replace:
        return f"{opening} It lacks {only_here}, which would be dropped. {_READ_AGAIN}"
    return f"{opening} It lacks {only_here}, which will be kept; --replace would drop them."


def restored_text(core: Core, source: Source, restored: Restored, *, replace: bool) -> str:
    rows = [f"Restored {source.path}, written on {core.calendar.stamp(source.manifest.written_at)}."]
    if only_here := _surplus_text(restored.surplus):
        rows.append(
            f"Dropped what it lacks: {only_here}. {_READ_AGAIN}" if replace else f"Kept what it lacks: {only_here}."
        )
    if restored.renumbered:
        rows.append(
            "The two stores gave out different ids. The restored ones hold, so what the store had may have new ones."
        )
    if restored.saved:
        rows.append(f"What the store held before is in {restored.saved}")
    return "\n".join(rows)


def _surplus_text(surplus: dict[str, Surplus]) -> str:
    new = [count(surplus[table].new, *nouns) for table, nouns in _NOUNS.items() if surplus[table].new]
    changed = [count(surplus[table].changed, *nouns) for table, nouns in _NOUNS.items() if surplus[table].changed]
    return listing([*new, f"later changes to {listing(changed)}"] if changed else new)

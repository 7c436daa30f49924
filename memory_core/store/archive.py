"""The backup file: a zip of each table in COPY's text form, which any Postgres version reads."""

import json
import os
import secrets
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from memory_core.base.errors import MemcoreError
from memory_core.store.tables import TABLES
from memory_core.store.transaction import Tx, quoted

MANIFEST = "memory-core.json"
STORE_IDS = "store ids"
"""The name of the fact that `lineage` keeps."""


class Manifest(Struct):
    """What a backup or an export says about itself."""

    revision: str
    machine: str | None
    ids: dict[str, int]
    """The last id that each table had given out."""
    written_at: datetime
    store: list[str] = []
    """The store's own ids. Release 0.1 wrote none."""
    columns: dict[str, list[str]] = {}
    """Each table's columns, in the order of a backup's rows. Release 0.1 wrote none: its order is that of revision 0001."""


def describe(tx: Tx, revision: str, machine: str | None, now: datetime) -> Manifest:
    return Manifest(revision, machine, sequences(tx), now, (tx.fact(STORE_IDS) or "").split(), tables(tx))


def tables(tx: Tx) -> dict[str, list[str]]:
    """The declared tables in their order, with their columns, as this database has them: it may be of an earlier revision."""
    rows = tx.tuples(
        """SELECT name, array_agg(attname::text ORDER BY attnum)
           FROM unnest(%(names)s::text[]) WITH ORDINALITY declared (name, place) JOIN pg_attribute ON attrelid = to_regclass(name)
           WHERE attnum > 0 AND NOT attisdropped GROUP BY name, place ORDER BY place""",
        names=list(TABLES),
    )
    return dict(rows)


def sequences(tx: Tx) -> dict[str, int]:
    """The last id that each table has given out."""
    rows = tx.rows(
        """SELECT name, coalesce(pg_sequence_last_value(to_regclass(name || '_id_seq')), 0) AS last
           FROM unnest(%(names)s::text[]) name""",
        names=list(TABLES),
    )
    return {row.name: row.last for row in rows if row.last}


def advance_sequences(tx: Tx, *last_ids: dict[str, int]) -> None:
    """Never give an id out twice: an old citation must not come to mean something else."""
    for table in tables(tx):
        if last := max(ids.get(table, 0) for ids in last_ids):
            tx.run("SELECT setval(pg_get_serial_sequence(%(table)s, 'id'), %(last)s)", table=table, last=last)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A private file that takes the place of `path` only once it is whole and on disk."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise MemcoreError(f"Cannot write {path}: {error.strerror}. Free some space or choose another path.") from error
    finally:
        if os.path.exists(partial):
            partial.unlink()


def write(tx: Tx, path: Path, manifest: Manifest) -> None:
    """The transaction must see one state of the store: by a snapshot, or by holding every lock."""
    with replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for table, columns in manifest.columns.items():
            statement = f"COPY {table} ({quoted(columns)}) TO STDOUT".encode()
            with archive.open(table, "w", force_zip64=True) as member, tx.driver.cursor().copy(statement) as copy:
                buffer = bytearray()
                for row in copy:
                    buffer += row
                    if len(buffer) > 1 << 20:
                        member.write(buffer)
                        buffer.clear()
                member.write(buffer)
        archive.writestr(MANIFEST, msgspec.json.encode(manifest))


def is_backup(path: Path) -> bool:
    """True for an empty file too: replacing it loses nothing."""
    return not path.stat().st_size or (zipfile.is_zipfile(path) and zipfile.Path(path, MANIFEST).exists())


def manifest(archive: zipfile.ZipFile) -> Manifest:
    """Release 0.1 wrote no date, but the zip has one, in local time."""
    dated = {"written_at": datetime(*archive.getinfo(MANIFEST).date_time).astimezone()}
    return msgspec.convert(dated | dict(json.loads(archive.read(MANIFEST))), Manifest)


def load(tx: Tx, archive: zipfile.ZipFile) -> None:
    """Fill empty tables of the archive's own revision."""
    named = manifest(archive).columns
    for table, columns in tables(tx).items():
        statement = f"COPY {table} ({quoted(named.get(table, columns))}) FROM STDIN".encode()
        with archive.open(table) as member, tx.driver.cursor().copy(statement) as copy:
            while data := member.read(1 << 20):
                copy.write(data)


def drop_tables(tx: Tx) -> None:
    tx.run(f"DROP TABLE IF EXISTS {', '.join(TABLES)}, alembic_version; DROP DOMAIN IF EXISTS embedding")

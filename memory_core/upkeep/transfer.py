"""The whole store as JSON Lines, and back."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import msgspec
import psycopg
import sqlalchemy
from msgspec import structs

from memory_core.base.errors import MemcoreError
from memory_core.core import Core
from memory_core.store import archive, schema
from memory_core.store.archive import Manifest
from memory_core.store.transaction import Tx, as_json, quoted
from memory_core.upkeep import backups
from memory_core.upkeep.restoring import Source

FORMAT = "memory-core-export"


def export_lines(core: Core) -> Iterator[str]:
    with core.db.begin() as tx:
        tx.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        manifest = backups.describe(tx, core)
        yield as_json({"format": FORMAT} | structs.asdict(manifest))
        rows = 0
        for table in manifest.columns:
            with tx.driver.cursor(name="export") as cursor:
                cursor.itersize = 1_000
                for (row,) in cursor.execute(f"SELECT row_to_json(t)::text FROM {table} t ORDER BY t".encode()):
                    rows += 1
                    yield f'{{"table":"{table}","row":{row}}}'
        yield as_json({"rows": rows})


def is_export(path: Path) -> bool:
    with path.open("rb") as file:
        return FORMAT.encode() in file.readline(200).replace(b" ", b"")[:40]


def open_export(path: Path) -> Source:
    """Release 0.1 wrote no date into an export, so the file's own stands in."""
    with _reading(path) as records:
        dated = {"written_at": datetime.fromtimestamp(path.stat().st_mtime, UTC)}
        manifest = msgspec.convert(dated | next(records), Manifest)
    schema.require_known(manifest.revision, "That export")
    with path.open("rb") as file:
        return Source(path, manifest, partial(_load, path), hashlib.file_digest(file, "sha256").hexdigest())


def _load(path: Path, tx: Tx) -> None:
    tables, loaded, promised = archive.tables(tx), 0, None
    with _reading(path) as records:
        tx.run("SET CONSTRAINTS ALL DEFERRED")
        for table, group in groupby(islice(records, 1, None), key=lambda record: record.get("table")):
            if table not in tables:
                promised = next(group)["rows"]
            while rows := [record["row"] for record in islice(group, 1_000)]:
                insert = f"""INSERT INTO {table} ({quoted(tables[table])})
                             SELECT * FROM jsonb_populate_recordset(NULL::{table}, %(rows)s::jsonb)"""
                loaded += tx.run(insert, rows=as_json(rows))
        if loaded != promised:
            raise ValueError("the file is cut short, or lines were added or removed")
        tx.run("SET CONSTRAINTS ALL IMMEDIATE")


@contextmanager
def _reading(path: Path) -> Iterator[Iterator[dict[str, Any]]]:
    """The file's records. Whatever goes wrong with one is reported with its line."""
    number = 0

    def records(file: Iterable[str]) -> Iterator[dict[str, Any]]:
        nonlocal number
        for number, text in enumerate(file, 1):  # noqa: B007
            if text.strip():
                yield json.loads(text)

    try:
        with path.open(encoding="utf-8-sig", newline="\n") as file:
            yield records(file)
    except (ValueError, LookupError, TypeError, AttributeError, sqlalchemy.exc.DBAPIError, psycopg.Error) as error:
        reason = str(getattr(error, "orig", error)).partition("\n")[0][:200]
        raise MemcoreError(
            f"{path}, at or just before line {number}: not as exported ({reason}). Nothing was imported."
        ) from error

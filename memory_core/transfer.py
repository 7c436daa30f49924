"""The whole store as JSON Lines, and back."""

import hashlib
import json
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import psycopg
import sqlalchemy

from memory_core import backups
from memory_core.core import Core
from memory_core.errors import MemcoreError
from memory_core.store import archive, schema
from memory_core.store.transaction import as_json

FORMAT = "memory-core-export"


def export_lines(core: Core) -> Iterator[str]:
    with core.db.begin() as tx:
        tx.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield as_json(
            {"format": FORMAT, "revision": schema.REVISIONS[-1], "machine": core.machine, "ids": archive.sequences(tx)}
        )
        rows = 0
        for table in archive.tables(tx):
            with tx.driver.cursor(name="export") as cursor:
                cursor.itersize = 1_000
                for (row,) in cursor.execute(f"SELECT row_to_json(t)::text FROM {table} t ORDER BY t".encode()):
                    rows += 1
                    yield f'{{"table":"{table}","row":{row}}}'
        yield as_json({"rows": rows})


def is_export(path: Path) -> bool:
    with path.open("rb") as file:
        return FORMAT.encode() in file.readline(200).replace(b" ", b"")[:40]


def is_imported(core: Core, path: Path) -> bool:
    with core.db.begin() as tx:
        return tx.fact("imported") == _digest(path)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def import_store(core: Core, path: Path) -> Path | None:
    """Replace the store with an export, all or nothing. Returns where what it held was saved."""
    number = 0

    def records() -> Iterator[dict[str, Any]]:
        nonlocal number
        with path.open(encoding="utf-8-sig", newline="\n") as file:
            for number, text in enumerate(file, 1):  # noqa: B007
                if text.strip():
                    yield json.loads(text)

    try:
        lines, loaded, promised = records(), 0, None
        head = next(lines)
        schema.require_known(head["revision"], "That export")
        with backups.replacing_store(core, head["revision"], head["ids"], head["machine"]) as (tx, saved):
            tables = archive.tables(tx)
            tx.run("SET CONSTRAINTS ALL DEFERRED")
            for table, group in groupby(lines, key=lambda record: record.get("table")):
                if table not in tables:
                    promised = next(group)["rows"]
                while rows := [record["row"] for record in islice(group, 1_000)]:
                    insert = (
                        f"INSERT INTO {table} SELECT * FROM jsonb_populate_recordset(NULL::{table}, %(rows)s::jsonb)"
                    )
                    loaded += tx.run(insert, rows=as_json(rows))
            if loaded != promised:
                raise ValueError("the file is cut short, or lines were added or removed")
            tx.run("SET CONSTRAINTS ALL IMMEDIATE")
            tx.set_fact("imported", _digest(path))
    except (ValueError, LookupError, TypeError, AttributeError, sqlalchemy.exc.DBAPIError, psycopg.Error) as error:
        reason = str(getattr(error, "orig", error)).partition("\n")[0][:200]
        raise MemcoreError(
            f"{path}, at or just before line {number}: not as exported ({reason}). Nothing was imported."
        ) from error
    return saved

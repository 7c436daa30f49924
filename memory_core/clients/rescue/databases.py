"""Codex's SQLite databases. Their columns change between releases, so they are discovered."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct

from ingest.sources.sqlite import read_only
from memory_core.base.errors import MemcoreError

CodexRow = dict[str, Any]

REQUIRED_COLUMNS = {"id", "rollout_path", "model_provider"}
HISTORY_TABLES = ("thread_turns", "thread_items", "thread_history_projection_state", "thread_realtime_items")
_BUSY_SECONDS = 5


class RowChange(Struct):
    """Sets `after` in the row with this key. With no `before`, it adds rows instead."""

    database: str
    table: str
    key: CodexRow
    before: CodexRow | None
    after: list[CodexRow]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def _opened(path: Path, options: str) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{options}", uri=True, timeout=_BUSY_SECONDS)) as connection:
            connection.row_factory = sqlite3.Row
            with connection:
                yield connection
    except sqlite3.Error as error:
        raise MemcoreError(f"Cannot use {path}: {error}. Close Codex and try again.") from error


def reading(path: Path) -> AbstractContextManager[sqlite3.Connection]:
    """A read-only connection that creates no files."""
    if path.is_symlink() and path.resolve().suffix != ".sqlite":
        raise MemcoreError(f"{path} is a link to something that is no database. Remove the link.")
    return _opened(path, read_only(path))


def columns(connection: sqlite3.Connection, table: str) -> dict[str, sqlite3.Row]:
    return {column["name"]: column for column in connection.execute(f"PRAGMA table_info({_quoted(table)})")}


def _where(key: CodexRow) -> str:
    return " AND ".join(f"{_quoted(name)} IS ?" for name in key) or "1"


def select(connection: sqlite3.Connection, table: str, key: CodexRow) -> list[CodexRow]:
    if not columns(connection, table):
        return []
    return [
        dict(row) for row in connection.execute(f"SELECT * FROM {_quoted(table)} WHERE {_where(key)}", [*key.values()])
    ]


def copy(path: Path, target: Path) -> None:
    """Through SQLite, since recent rows are still in the log."""
    with reading(path) as source, _opened(target, "mode=rwc") as saved:
        source.backup(saved)


def create_like(model: Path, target: Path) -> None:
    """An empty database of the model's schema. Codex still scans the home's files when it first opens it."""
    with reading(model) as source, _opened(target, "mode=rwc") as new:
        for (statement,) in source.execute(
            "SELECT sql FROM sqlite_master WHERE sql IS NOT NULL AND name NOT LIKE 'sqlite_%'"
        ):
            new.execute(statement)
        for table in ("_sqlx_migrations", "backfill_state"):
            _insert(new, table, select(source, table, {}))
        if "status" in columns(new, "backfill_state"):
            new.execute("UPDATE backfill_state SET status = 'pending', last_watermark = NULL, last_success_at = NULL")


def _insert(connection: sqlite3.Connection, table: str, rows: list[CodexRow]) -> None:
    known = columns(connection, table)
    if not known:
        return
    for row in rows:
        values = {name: value for name, value in row.items() if name in known}
        names, marks = ", ".join(map(_quoted, values)), ", ".join("?" * len(values))
        connection.execute(
            f"INSERT INTO {_quoted(table)} ({names}) VALUES ({marks}) ON CONFLICT DO NOTHING", [*values.values()]
        )


def write(path: Path, changes: Sequence[RowChange], *, undo: bool = False) -> None:
    """In one transaction. Undoing puts back only the values that are still as we set them."""
    with _opened(path, "mode=rw") as connection:
        for change in changes:
            table, key = _quoted(change.table), change.key
            if change.before is None and not undo:
                _insert(connection, change.table, change.after)
            elif change.before is None and columns(connection, change.table):
                connection.execute(f"DELETE FROM {table} WHERE {_where(key)}", [*key.values()])
            for name, old in (change.before or {}).items():
                new = change.after[0][name]
                matching, value = (key | {name: new}, old) if undo else (key, new)
                connection.execute(
                    f"UPDATE {table} SET {_quoted(name)} = ? WHERE {_where(matching)}", [value, *matching.values()]
                )

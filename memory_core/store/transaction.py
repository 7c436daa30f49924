"""One transaction, with bound SQL. Query functions take one and never commit."""

import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, cast

import msgspec
import psycopg
import sqlalchemy
from sqlalchemy.dialects.postgresql import DOMAIN

from memory_core.base import deadlines
from memory_core.base.errors import DiskFull
from memory_core.store.tables import TABLES

ResultRow = sqlalchemy.Row[*tuple[Any, ...]]

Lock = Literal["schema", "history", "memories", "vectors"]
"""Locks are taken in this order."""


class Tx:
    def __init__(self, connection: sqlalchemy.Connection, *, has_room: bool = True) -> None:
        self.connection, self._has_room = connection, has_room
        self.driver = cast(psycopg.Connection[Any], connection.connection.driver_connection)
        self.first_facts: dict[str, str] | None = None
        """The facts as the transaction found them. They stand until it locks or writes anything."""

    @contextmanager
    def not_yet_begun(self) -> Iterator[psycopg.Connection[Any]]:
        """For statements that each commit alone, before the transaction's first."""
        driver = self.driver
        driver.autocommit = True
        try:
            yield driver
        finally:
            if not driver.closed:
                driver.autocommit = False

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """For a write that the rest of the transaction can do without, should the disk be full."""
        try:
            with self.connection.begin_nested():
                yield
        except psycopg.errors.DiskFull as error:
            raise DiskFull from error

    def run(self, query: str, /, **params: Any) -> int:
        """Returns how many rows were changed."""
        self.first_facts = None
        return self.driver.execute(query.encode(), params).rowcount

    def rows(self, query: str, /, **params: Any) -> Sequence[ResultRow]:
        return self.connection.exec_driver_sql(query, params).all()

    def row(self, query: str, /, **params: Any) -> ResultRow | None:
        return self.connection.exec_driver_sql(query, params).first()

    def value(self, query: str, /, **params: Any) -> Any:
        row = self.driver.execute(query.encode(), params).fetchone()
        return row[0] if row else None

    def values(self, query: str, /, **params: Any) -> list[Any]:
        return [row[0] for row in self.driver.execute(query.encode(), params).fetchall()]

    def tuples(self, query: str, /, **params: Any) -> list[tuple[Any, ...]]:
        """Plain rows in binary form, for bulk reads."""
        return self.driver.execute(query.encode(), params, binary=True).fetchall()

    def prepared(self, query: str, /, **params: Any) -> list[tuple[Any, ...]]:
        """`tuples`, for a frequent query that one plan suits whatever its parameters, such as one that is given ids."""
        return self.driver.execute(query.encode(), params, binary=True, prepare=True).fetchall()

    def copy(self, table: str, columns: Collection[str], rows: Iterable[Sequence[Any]]) -> None:
        """Add rows with COPY. Each has its values in the order of `columns`."""
        types = [self._type_name(TABLES[table].columns[name].type) for name in columns]
        statement = f"COPY {table} ({quoted(columns)}) FROM STDIN (FORMAT binary)"
        with self.driver.cursor() as cursor, cursor.copy(statement.encode()) as copy:
            copy.set_types(types)
            for row in rows:
                copy.write_row(row)

    def _type_name(self, declared: sqlalchemy.types.TypeEngine[Any]) -> str:
        sent = declared.data_type if isinstance(declared, DOMAIN) else declared
        return sent.compile(self.connection.dialect).lower()

    def insert(self, table: str, rows: Sequence[msgspec.Struct]) -> None:
        """Add rows whose fields are named for columns."""
        if rows:
            self.copy(table, rows[0].__struct_fields__, map(msgspec.structs.astuple, rows))

    def update(self, table: str, rows: Sequence[msgspec.Struct]) -> None:
        """Write rows over those with the same `key`. A column that is no field of theirs keeps its value."""
        if rows:
            values = ", ".join(f'"{name}" = new."{name}"' for name in rows[0].__struct_fields__)
            self.run(
                f"""UPDATE {table} SET {values} FROM json_populate_recordset(NULL::{table}, %(rows)s::json) new
                    WHERE {table}.key = new.key""",
                rows=as_json(rows),
            )

    def reserve_ids(self, table: str, count: int) -> range:
        """Consecutive unused ids. The caller holds the lock under which the table is written."""
        if not count:
            return range(0)
        last = self.value(
            "SELECT setval(s, nextval(s) + %(count)s - 1) FROM pg_get_serial_sequence(%(table)s, 'id') s",
            table=table,
            count=count,
        )
        return range(last - count + 1, last + 1)

    def lock(self, *names: Lock) -> None:
        """Wait for, and hold until the end of the transaction, the right to write a part of the store."""
        if not self._has_room:
            raise DiskFull
        for name in names:
            self.run(
                "SELECT set_config('lock_timeout', %(wait)s, true), pg_advisory_xact_lock(%(key)s)",
                wait=f"{deadlines.lock_wait() * 1000:.0f}",
                key=_lock_key(name),
            )

    def try_lock(self, name: Lock) -> bool:
        """`lock`, if that needs no waiting."""
        self.first_facts = None
        return self._has_room and bool(self.value("SELECT pg_try_advisory_xact_lock(%(key)s)", key=_lock_key(name)))

    def fact(self, name: str) -> str | None:
        """Something recorded about the store as a whole."""
        return self.facts().get(name)

    def facts(self) -> dict[str, str]:
        return self.first_facts or dict(self.prepared("SELECT name, value FROM facts"))

    def set_fact(self, name: str, value: str) -> None:
        self.run(
            "INSERT INTO facts (name, value) VALUES (%(name)s, %(value)s) ON CONFLICT (name) DO UPDATE SET value = %(value)s",
            name=name,
            value=value,
        )


def _lock_key(name: Lock) -> int:
    return zlib.crc32(f"memcore {name}".encode())


def quoted(names: Iterable[str]) -> str:
    """A list of column names."""
    return ", ".join('"' + name.replace('"', '""') + '"' for name in names)


def ints(numbers: Iterable[int]) -> str:
    """An array parameter, many times cheaper to send than a list."""
    return "{" + ",".join(map(str, numbers)) + "}"


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()

"""One transaction, with bound SQL. Query functions take one and never commit."""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, cast

import msgspec
import psycopg
import sqlalchemy
from psycopg import sql

from memory_core.base import deadlines
from memory_core.base.errors import DiskFull

Row = sqlalchemy.Row[*tuple[Any, ...]]

Lock = Literal["schema", "history", "memories", "vectors"]
"""Locks are taken in this order."""


class Tx:
    def __init__(self, connection: sqlalchemy.Connection, *, has_room: bool = True) -> None:
        self.connection, self._has_room = connection, has_room

    @property
    def driver(self) -> psycopg.Connection[Any]:
        return cast(psycopg.Connection[Any], self.connection.connection.driver_connection)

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
        except sqlalchemy.exc.OperationalError as error:
            if isinstance(error.orig, psycopg.errors.DiskFull):
                raise DiskFull from error
            raise

    def run(self, query: str, /, **params: Any) -> int:
        """Returns how many rows were changed."""
        return self.connection.exec_driver_sql(query, params).rowcount

    def rows(self, query: str, /, **params: Any) -> Sequence[Row]:
        return self.connection.exec_driver_sql(query, params).all()

    def row(self, query: str, /, **params: Any) -> Row | None:
        return self.connection.exec_driver_sql(query, params).first()

    def value(self, query: str, /, **params: Any) -> Any:
        return self.connection.exec_driver_sql(query, params).scalar()

    def values(self, query: str, /, **params: Any) -> list[Any]:
        return list(self.connection.exec_driver_sql(query, params).scalars())

    def tuples(self, query: str, /, **params: Any) -> list[tuple[Any, ...]]:
        """Plain rows in binary form, for bulk reads."""
        return self.driver.execute(query.encode(), params, binary=True).fetchall()

    def copy(self, table: str, columns: Mapping[str, str], rows: Iterable[Sequence[Any]]) -> None:
        """Add rows with COPY. `columns` gives each column's type, in the order of a row."""
        statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT binary)").format(
            sql.Identifier(table), sql.SQL(", ").join(map(sql.Identifier, columns))
        )
        with self.driver.cursor() as cursor, cursor.copy(statement) as copy:
            copy.set_types(list(columns.values()))
            for row in rows:
                copy.write_row(row)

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
        return self._has_room and bool(self.value("SELECT pg_try_advisory_xact_lock(%(key)s)", key=_lock_key(name)))

    def fact(self, name: str) -> str | None:
        """Something recorded about the store as a whole."""
        return cast(str | None, self.value("SELECT value FROM facts WHERE name = %(name)s", name=name))

    def set_fact(self, name: str, value: str) -> None:
        self.run(
            "INSERT INTO facts VALUES (%(name)s, %(value)s) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
            name=name,
            value=value,
        )


def _lock_key(name: Lock) -> int:
    return zlib.crc32(f"memcore {name}".encode())


def ints(numbers: Iterable[int]) -> str:
    """An array parameter, many times cheaper to send than a list."""
    return "{" + ",".join(map(str, numbers)) + "}"


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()

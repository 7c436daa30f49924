"""Connections to Postgres, embedded or external. Driver failures are translated here."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import psycopg
import sqlalchemy
from psycopg.types.json import set_json_dumps, set_json_loads

from memory_core.base import deadlines
from memory_core.base.errors import Busy, DatabaseUnavailable, DiskFull, MemcoreError, TimedOut
from memory_core.store import embedded, external, keeper, schema, space
from memory_core.store.cluster import Cluster
from memory_core.store.lineage import Lineage
from memory_core.store.transaction import Tx

_SESSION = f"""SET lock_timeout = '{deadlines.WRITE_WAIT}s'; SET timezone = 'UTC'; SET jit = off; SET datestyle = 'ISO';
              SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3"""


class Database:
    def __init__(
        self,
        home: Path,
        url: str | None,
        machine: Callable[[], str | None] = lambda: None,
        exit_after: Callable[[], float] = lambda: 600,
    ) -> None:
        self.home, self.url, self.machine, self._exit_after = home, url, machine, exit_after
        self.lineage = Lineage(home)
        self._migrating = threading.Lock()
        self._engine = sqlalchemy.create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            pool_pre_ping=True,
            pool_use_lifo=True,
            max_overflow=45,
            hide_parameters=True,
            use_native_hstore=False,
        )

    @contextmanager
    def begin(self) -> Iterator[Tx]:
        """A transaction on the current schema. It starts the server and migrates, as needed.

        The schema is checked each time: another machine may have migrated it, or the server come back with other data.
        """
        with self.begin_unmigrated() as tx:
            if store_ids := schema.store_ids(tx):
                self.lineage.check(tx, store_ids)
                yield tx
                self._require_awaited(tx)
                return
        with self._migrating, self.begin_unmigrated() as tx:
            schema.migrate(tx, self.home, self.machine())
        with self.begin_unmigrated() as tx:
            self.lineage.check(tx, schema.store_ids(tx))
            yield tx
            self._require_awaited(tx)

    def too_slow(self) -> MemcoreError:
        """Why a call has run out of time, as far as can be told without asking the database."""
        if not self.url:
            try:
                embedded.require_awake(self.home)
            except DatabaseUnavailable as error:
                return error
        return TimedOut(
            f"The database did not finish within {deadlines.CALL:g} s: it is starting, overloaded or out of reach. "
            "Try again, or run `memcore doctor`; the command line has no time limit. "
            "If this was a write, check first whether it was stored."
        )

    def _require_awaited(self, tx: Tx) -> None:
        """A write is not committed once its caller has been told that it failed."""
        if deadlines.left() < 0 and tx.value("SELECT pg_current_xact_id_if_assigned()"):
            raise self.too_slow()

    @contextmanager
    def begin_unmigrated(self) -> Iterator[Tx]:
        has_room = bool(self.url) or space.has_room(self.home)
        try:
            with self._engine.begin() as connection:
                yield Tx(connection, has_room=has_room)
        except (sqlalchemy.exc.DBAPIError, psycopg.Error) as error:
            if failure := self._translate(getattr(error, "orig", error)):
                raise failure from error
            raise

    def is_unmade(self) -> bool:
        """Whether the first transaction has yet to create the embedded store, which is thus known to be empty."""
        return not self.url and not Cluster(self.home).data.exists()

    def start(self) -> None:
        """Start the server and migrate now, so that the first call does not wait for it."""
        with self.begin():
            pass

    def maintain(self, *statements: str) -> None:
        """Run statements that cannot be in a transaction. Reads queue behind one that waits, so none waits long."""
        with self.begin() as tx, tx.not_yet_begun() as driver:
            driver.execute("SET lock_timeout = '2s'")  # Autovacuum gives way after one.
            try:
                for statement in statements:
                    driver.execute(statement.encode())
            finally:
                driver.execute(_SESSION.encode())

    def close(self) -> None:
        self._engine.dispose()

    def _connect(self) -> psycopg.Connection[Any]:
        connection = self._open_external(self.url) if self.url else self._open_embedded()
        connection.execute(_SESSION.encode())
        connection.commit()
        set_json_dumps(msgspec.json.encode, connection)
        set_json_loads(msgspec.json.decode, connection)
        return connection

    def _open_external(self, url: str) -> psycopg.Connection[Any]:
        connect = partial(self._open, external.parameters(url))
        connection = connect()
        try:
            external.require_own_session(connection, connect)
            external.find_pgvector(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _open_embedded(self) -> psycopg.Connection[Any]:
        keeper.renew(self.home, self._exit_after())
        try:
            connection = self._open(embedded.connection_params(self.home) | {"connect_timeout": "2"})
        except psycopg.OperationalError:
            embedded.start(self.home)
            connection = self._open(embedded.connection_params(self.home))
            keeper.renew(self.home, self._exit_after())
        keeper.ensure_running(self.home)
        return connection

    def _open(self, params: dict[str, Any]) -> psycopg.Connection[Any]:
        # Only `Tx.prepared` prepares a statement: a generic plan cannot drop a filter that was not given.
        params = {**params, "application_name": "memcore", "client_encoding": "utf8"}
        return psycopg.connect(**params, prepare_threshold=sys.maxsize)

    def _translate(self, error: BaseException) -> MemcoreError | None:
        reason = " ".join(str(error).partition("\n")[0].split())
        is_lost = "closed the connection" in reason or "connection is lost" in reason  # The second is the rollback's.
        if not self.url and is_lost and (crash := embedded.crash(self.home)):
            return crash
        if isinstance(error, psycopg.errors.DiskFull):
            return DiskFull()
        if isinstance(error, psycopg.errors.LockNotAvailable | psycopg.errors.DeadlockDetected):
            return Busy()
        # Postgres has no error code for a quota or a limit on file size.
        if isinstance(error, psycopg.InternalError) and reason.startswith(("could not write", "could not extend")):
            return DatabaseUnavailable(f"The database {reason}. Check the free space and any quota, then try again.")
        if isinstance(error, psycopg.errors.InsufficientPrivilege) and "create extension" in reason:
            return DatabaseUnavailable("pgvector is not enabled. Have an administrator run: CREATE EXTENSION vector;")
        if "vector" in reason and isinstance(error, psycopg.errors.FeatureNotSupported | psycopg.errors.UndefinedFile):
            return DatabaseUnavailable("That Postgres has no pgvector. Install it on the server, and try again.")
        if isinstance(error, psycopg.errors.DuplicateTable):
            return DatabaseUnavailable(f"That database is in other use ({reason}). Give Memory Core an empty one.")
        if isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
            return DatabaseUnavailable("That database is read-only. Give MEMCORE_DATABASE_URL one that takes writes.")
        if self.url and isinstance(error, psycopg.errors.InsufficientPrivilege | psycopg.errors.InvalidSchemaName):
            return DatabaseUnavailable(
                f"The user in MEMCORE_DATABASE_URL lacks a right: {reason}. Connect as the owner of the database and "
                "its tables or, for an empty one, have an administrator run: ALTER DATABASE name OWNER TO user;"
            )
        if isinstance(error, psycopg.OperationalError | psycopg.errors.InsufficientPrivilege):
            remedy = "Check MEMCORE_DATABASE_URL and that the server is running" if self.url else "Try again"
            return DatabaseUnavailable(f"The database is not available: {reason}. {remedy}.")
        return None

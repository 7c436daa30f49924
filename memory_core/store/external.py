"""The address of a Postgres that we do not run, and what its connections need."""

from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qs

import psycopg
from psycopg.conninfo import conninfo_to_dict

from memory_core.base.errors import DatabaseUnavailable
from memory_core.base.text import quote

Connection = psycopg.Connection[Any]

# A machine that sleeps or loses its network closes nothing. Without these, the other end would wait for it for hours:
# we for an answer, and the server with our locks held.
_DEFAULTS = {
    "connect_timeout": 5,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}
_POOLED = (
    "MEMCORE_DATABASE_URL is for a pooler in transaction mode, which loses the settings of our connections. "
    "Give the server's direct address, or that of a pooler in session mode"
)


def parameters(url: str) -> dict[str, Any]:
    scheme, separator, rest = url.partition("://")
    try:
        return _DEFAULTS | conninfo_to_dict(scheme.partition("+")[0] + separator + rest if separator else url)
    except psycopg.ProgrammingError:
        raise DatabaseUnavailable(_what_is_wrong(rest)) from None  # The driver's message would repeat the password.


def _what_is_wrong(address: str) -> str:
    known = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
    unknown = parse_qs(address.rpartition("@")[2].partition("?")[2]).keys() - known
    if "pgbouncer" in unknown:
        return f"{_POOLED}, without the parameter `pgbouncer`."
    if unknown:
        return (
            f"MEMCORE_DATABASE_URL has the parameter {quote(min(unknown), 60)}, which is another driver's. Remove it."
        )
    return (
        "MEMCORE_DATABASE_URL is not a Postgres address. Write it as postgresql://user:password@host:5432/name, "
        "with special characters percent-encoded."
    )


def require_own_session(connection: Connection, connect: Callable[[], Connection]) -> None:
    """A pooler in transaction mode gives one connection's server process to another, or gives it a different one."""
    if (own := _server_process(connection)) == connection.info.backend_pid:  # A pooler announces an invented one.
        return
    with connect() as other:
        if _server_process(other) == own or _server_process(connection) != own:
            raise DatabaseUnavailable(f"{_POOLED}.")


def _server_process(connection: Connection) -> int:
    with connection.transaction():
        [(process,)] = connection.execute("SELECT pg_backend_pid()")
    return int(process)


def find_pgvector(connection: Connection) -> None:
    """Put its schema on the search path: last, so that our tables are not made there."""
    found = connection.execute(
        """SELECT extnamespace::regnamespace::text, has_schema_privilege(extnamespace, 'USAGE'), quote_ident(current_user),
                  set_config('search_path', current_setting('search_path') || ', ' || extnamespace::regnamespace, false)
           FROM pg_extension WHERE extname = 'vector'"""
    )
    for schema, usable, user, _ in found:
        if not usable:
            raise DatabaseUnavailable(
                "pgvector is in a schema that the database user may not use. "
                f"Have an administrator run: GRANT USAGE ON SCHEMA {schema} TO {user};"
            )

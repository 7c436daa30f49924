"""Brings a database up to this release's schema."""

import secrets
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import psycopg
import sqlalchemy

import migrations
from memory_core.base.errors import DatabaseUnavailable
from memory_core.store import archive, lineage, tombstones
from memory_core.store.transaction import Tx

_FOLDER = Path(migrations.__file__).parent
# Read from the file names, so that a store that is up to date never pays for importing Alembic.
REVISIONS = sorted(path.name[1:5] for path in (_FOLDER / "versions").glob("r*.py"))


def current(tx: Tx) -> str | None:
    if not tx.value("SELECT to_regclass('alembic_version')"):
        return None
    revision: str | None = tx.value("SELECT version_num FROM alembic_version")
    return revision


def store_ids(tx: Tx) -> list[str]:
    """Empty if `migrate` is due. Its one round trip brings all the facts, and leaves no snapshot and no lock."""
    query = "SELECT name, value FROM facts, alembic_version WHERE version_num = %(revision)s"
    with suppress(psycopg.errors.UndefinedTable, psycopg.errors.UndefinedColumn), tx.not_yet_begun():
        tx.first_facts = dict(tx.prepared(query, revision=REVISIONS[-1]))
        return tx.first_facts.get(archive.STORE_IDS, "").split()
    return []


def require_known(revision: str | None, what: str) -> None:
    if revision and revision not in REVISIONS:
        raise DatabaseUnavailable(
            f"{what} was written by a newer release of Memory Core (schema {revision}; this one knows up to "
            f"{REVISIONS[-1]}). Upgrade Memory Core. Nothing was changed."
        )


def migrate(tx: Tx, home: Path, machine: str | None) -> None:
    tx.lock("schema", "history", "memories", "vectors")
    # Another process may have migrated while this one waited; a new statement sees that only after a catalogue read.
    tx.run("SELECT 1 FROM pg_class LIMIT 1")
    revision = current(tx)
    require_known(revision, "This database")
    if revision != REVISIONS[-1]:
        _bring_up_to_date(tx, home, machine, revision)
    if not lineage.ids(tx):
        lineage.set_ids(tx, [secrets.token_hex(8)])
        tombstones.add(tx, tombstones.journal(home))


def _bring_up_to_date(tx: Tx, home: Path, machine: str | None, revision: str | None) -> None:
    if revision:
        now, path = datetime.now(UTC), home / "backups" / f"before-migration-{revision}.zip"
        if path.is_file():  # It may be another store's.
            path = path.with_stem(f"{path.stem}-{now:%Y%m%d-%H%M%S}")
        archive.write(tx, path, archive.describe(tx, revision, machine, now))
    elif tx.value("SHOW server_encoding") != "UTF8" or int(tx.value("SHOW server_version_num")) < 150000:
        raise DatabaseUnavailable("Memory Core needs Postgres 15 or later, and a database created with ENCODING UTF8.")
    upgrade(tx, REVISIONS[-1])


def upgrade(tx: Tx, revision: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": tx.connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    try:
        command.upgrade(config, revision)
    except (sqlalchemy.exc.DataError, sqlalchemy.exc.IntegrityError) as error:
        # Only the first line, since the others quote the user's data.
        reason = str(error.orig).partition("\n")[0]
        raise DatabaseUnavailable(
            f"The store could not be brought to schema {revision}: {reason}. Nothing was changed. "
            "Go back to the release that you had, and report this."
        ) from error

"""Notices when a home meets another store than the one it had, and says how to get the earlier one back.

A store has a random id, and takes on the ids of the backups restored into it. The home keeps one id in a file.
"""

import shlex
import subprocess
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import datetime
from pathlib import Path
from typing import Any

import psycopg
from msgspec import Struct

from memory_core.base import notices
from memory_core.base.errors import MemcoreError
from memory_core.store import archive
from memory_core.store.transaction import Tx

_UNKNOWN = "unknown"
"""Stands for a store that was replaced before stores had ids."""
_KEY_COLUMNS = {"projects": 6, "memories": 1}
"""Where a backup without a store id, which is of schema 0001, has keys that were drawn at random."""

_quiet = ContextVar("quiet", default=False)


class _Backup(Struct):
    path: Path
    written_at: datetime
    ids: list[str]


def ids(tx: Tx) -> list[str]:
    return (tx.fact(archive.STORE_IDS) or "").split()


def set_ids(tx: Tx, new: list[str]) -> None:
    tx.set_fact(archive.STORE_IDS, " ".join(dict.fromkeys(new)))


@contextmanager
def quietly() -> Iterator[None]:
    """For a call that settles the matter, or reports it in its own way."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


class Lineage:
    def __init__(self, home: Path) -> None:
        self._file, self._backups = home / "store-id", home / "backups"
        self._notices: dict[tuple[object, ...], str] = {}

    def check(self, tx: Tx, store_ids: list[str]) -> None:
        """Before a transaction's first statement. It asks the database nothing, unless the store is new to this process."""
        if (known := self._known()) in store_ids:
            return
        if not known:
            with tx.not_yet_begun() as driver, suppress(MemcoreError):  # Reads must work on a full disk.
                self.accept(_UNKNOWN if self._earlier_backups(driver, store_ids) else store_ids[0])
        if self.is_new(store_ids) and not _quiet.get():
            with tx.not_yet_begun() as driver:
                notices.add(self.notice(driver, store_ids))

    def is_new(self, store_ids: list[str]) -> bool:
        return self._known() not in ("", *store_ids)

    def accept(self, store_id: str) -> None:
        with archive.replacing(self._file) as file:
            file.write(store_id.encode())

    def notice(self, driver: psycopg.Connection[Any], store_ids: list[str]) -> str:
        state = (self._known(), *store_ids, *sorted(self._backups.glob("*.zip")))
        if not (text := self._notices.get(state)):
            text = self._advice(self._earlier_backups(driver, store_ids))
            self._notices = {state: text}
        return text

    def _advice(self, earlier: list[_Backup]) -> str:
        opening = "Warning: this store is new. It is not the one that Memory Core used before, so earlier memories may be missing."
        closing = "To go on without the earlier store, run `memcore db accept`."
        if not earlier:
            return (
                f"{opening} There is no backup of the earlier one in {self._backups}. If you have one elsewhere, run "
                f"`memcore db restore PATH`; if the wrong database is in use, correct MEMCORE_DATABASE_URL. {closing}"
            )
        known = self._known()
        latest = max(earlier, key=lambda backup: (known in backup.ids, not backup.ids, backup.written_at, backup.path))
        path = subprocess.list2cmdline([latest.path]) if sys.platform == "win32" else shlex.quote(str(latest.path))
        return (
            f"{opening} To bring back the backup of {latest.written_at.astimezone():%Y-%m-%d %H:%M} and keep what was "
            f"added since, run `memcore db restore {path}`. {closing} Until then, no earlier backup is removed."
        )

    def _known(self) -> str:
        try:
            return self._file.read_text(encoding="ascii", errors="replace").strip()
        except FileNotFoundError:
            return ""

    def _earlier_backups(self, driver: psycopg.Connection[Any], store_ids: list[str]) -> list[_Backup]:
        """The home's readable backups of other stores, but for those that the user has replaced by a restore."""
        found = []
        for path in set(self._backups.glob("*.zip")) - set(self._backups.glob("before-restore-*.zip")):
            with suppress(OSError, zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError):
                with zipfile.ZipFile(path) as backup:
                    manifest = archive.manifest(backup)
                    ours = set(manifest.store) & set(store_ids) if manifest.store else _shares_keys(driver, backup)
                if not ours:
                    found.append(_Backup(path, manifest.written_at, manifest.store))
        return found


def _shares_keys(driver: psycopg.Connection[Any], backup: zipfile.ZipFile) -> bool:
    """True too for a backup with no project and no memory, which has nothing to miss."""
    keys = [
        int(row.split(b"\t")[column])
        for table, column in _KEY_COLUMNS.items()
        for row in backup.read(table).splitlines()
    ]
    query = """SELECT 1 FROM (SELECT key FROM projects UNION ALL SELECT key FROM memories UNION ALL SELECT key FROM forgotten)
               known WHERE key = ANY(%s::bigint[]) LIMIT 1"""
    return not keys or driver.execute(query, [keys]).fetchone() is not None

"""Reads another program's SQLite database while it is in use, without holding that program up."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ingest.sources.reader import Transcript, UnknownFormat

_BUSY_SECONDS = 1
_FOREIGN = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_NOTADB)
"""The first is what a missing table or column gives."""


def describe(source: str, home: Path, path: Path) -> Transcript | None:
    """The database as one transcript, without opening it. None if there is none."""
    if not path.is_file():
        return None
    files = _written(path)
    size, modified = sum(size for size, _ in files), max((time for _, time in files), default=0) / 1e9
    return Transcript(source, home, str(path), f"{home}:{os.path.relpath(path, home)}", size, modified, str(files))


def _written(path: Path) -> list[tuple[int, int]]:
    """The size and mtime of the database and its log. Not the ctime, which a mere reader may change."""
    files = []
    for suffix in ("", "-wal"):
        with suppress(FileNotFoundError):
            if (status := os.stat(f"{path.resolve()}{suffix}")).st_size:
                files.append((status.st_size, status.st_mtime_ns))
    return files


def read_only(path: Path) -> str:
    """The URI options that read all that is committed, and leave no log behind. Without a log, no lock is taken."""
    real = path.resolve()
    if not os.path.exists(f"{real}-wal"):
        return "mode=ro" if os.path.exists(f"{real}-journal") else "mode=ro&immutable=1"
    # A reader rewrites the -shm file unless readonly_shm is set, which works only if that file exists.
    return f"mode=ro&readonly_shm={os.path.exists(f'{real}-shm'):d}"


@contextmanager
def snapshot(path: Path | str) -> Iterator[sqlite3.Connection]:
    """One consistent view. Fetch a piece's rows in it, and leave it before yielding: the log cannot shrink meanwhile.

    Raises:
        UnknownFormat: It is no database, or lacks a table or a column that a query names.
        OSError: It is locked or damaged, or was rewritten meanwhile. The next read tries again.
    """
    path = Path(path).resolve(strict=True)
    before, options = _written(path)[:1], read_only(path)
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{options}", uri=True, timeout=_BUSY_SECONDS)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            database.execute("BEGIN")
            yield database
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) in _FOREIGN:
            raise UnknownFormat(str(error)) from error
        raise OSError(errno.EIO, str(error), str(path)) from error
    if "immutable" in options and _written(path)[:1] != before:
        raise OSError(errno.EAGAIN, "it changed while it was read", str(path))

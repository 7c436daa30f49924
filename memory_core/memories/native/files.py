"""What is found in the clients' own memory files, and how such a file is read without changing it."""

import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from ingest.masking import redact
from memory_core.memories.native.statements import Statement

MAX_BYTES = 8 << 20
FindingKind = Literal["preference", "fact", "failed_attempt"]


class Origin(Struct, frozen=True):
    """What tells a finding's project. With none of these, it is the user's own and has no project."""

    cwd: str | None = None
    client: str = ""
    sessions: tuple[str, ...] = ()
    claude_folder: str | None = None
    """The name of a folder in Claude Code's `projects/`."""


class Finding(Struct):
    statement: Statement
    kind: FindingKind
    path: Path
    at: datetime
    origin: Origin


def read(path: Path, problems: list[str]) -> str:
    """A file's text, masked whole, since a secret or a private span can cross paragraphs."""
    try:
        if path.stat().st_size <= MAX_BYTES:
            return redact(path.read_text(encoding="utf-8-sig"))
        problems.append(f"{path} is over the limit of {MAX_BYTES >> 20} MB. Split it.")
    except UnicodeDecodeError:
        problems.append(f"{path} is not UTF-8 text. Save it again as UTF-8.")
    except OSError as error:
        problems.append(f"{path}: {error.strerror}. Check the path and its permissions.")
    return ""


def dated(path: Path, stated: str | int | None = None) -> datetime:
    """The time that a file states, else when it was last written."""
    with suppress(ValueError, OverflowError, OSError, TypeError):
        at = datetime.fromtimestamp(stated, UTC) if isinstance(stated, int) else datetime.fromisoformat(stated or "")
        if 2000 <= at.year <= 2200:
            return at
    return datetime.fromtimestamp(path.stat().st_mtime, UTC)


def rows(database: Path, table: str, problems: list[str]) -> list[dict[str, Any]]:
    """Reads a copy: even a read-only connection would leave a -shm file beside a database in WAL mode."""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            copy = shutil.copyfile(database, Path(scratch, "copy"))
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{database.resolve()}-wal", f"{copy}-wal")
            with closing(sqlite3.connect(copy)) as connection:
                connection.row_factory = sqlite3.Row
                return [dict(row) for row in connection.execute(f"SELECT * FROM {table}")]
    except (OSError, sqlite3.Error) as error:
        problems.append(f"{database} cannot be read as Codex's memories ({error}). Close Codex and try again.")
        return []

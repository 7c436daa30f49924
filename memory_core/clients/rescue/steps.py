"""A plan: for each thread, the files and rows to write. Making one changes nothing."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from memory_core.clients.rescue.databases import RowChange
from memory_core.clients.rescue.homes import Home
from memory_core.clients.rescue.rollouts import Rewrite, Segment
from memory_core.clients.rescue.threads import Thread


class FileChange(Struct):
    source: Segment
    target: Path
    edit: Rewrite
    seen: tuple[int, int]
    """The source's size and time when the plan was made."""


class ThreadStep(Struct):
    thread: Thread
    """As it was found, which for a copy is in the source home."""
    home: Home
    """The home to write to."""
    action: Literal["retag", "copy", "reindex"]
    summary: str
    files: list[FileChange] = []
    rows: list[RowChange] = []
    size: int = 0
    """The size of the thread's files. If only rows are written, a rollback tells by it whether the thread was used since."""
    new_databases: dict[str, str] = {}
    """Each database that must first be created, with the one whose schema it takes."""


class Plan(Struct):
    command: str
    steps: list[ThreadStep] = []
    refused: dict[str, str] = {}
    warnings: dict[str, dict[str, None]] = {}
    """Each warning, with the threads that it is about as an ordered set."""
    unchanged: int = 0
    threads: dict[str, Thread] = {}
    """Every thread that the plan may speak of."""
    unlisted: set[str] = set()
    """Those that Codex's list will still leave out. A warning says why."""

    def warn(self, thread_id: str, warning: str) -> None:
        self.warnings.setdefault(warning, {})[thread_id] = None


def signature(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns

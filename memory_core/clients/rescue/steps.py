"""A plan: for each thread, the files and rows to write. Making one changes nothing."""

from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from memory_core.clients.rescue.databases import RowChange
from memory_core.clients.rescue.homes import Home
from memory_core.clients.rescue.rollouts import Edit, Segment


class FileChange(Struct):
    source: Segment
    target: Path
    edit: Edit
    seen: tuple[int, int]
    """The source's size and time when the plan was made."""


class Step(Struct):
    thread: str
    home: Home
    action: Literal["retag", "copy", "reindex"]
    summary: str
    provider_before: str | None
    segments: list[str]
    files: list[FileChange] = field(default_factory=list)
    rows: list[RowChange] = field(default_factory=list)
    size: int = 0
    """Of the thread's files. Where none is written, this tells a rollback whether it has been used since."""
    new_databases: dict[str, str] = field(default_factory=dict)
    """Each database that must first be created, with the one whose schema it takes."""


class Plan(Struct):
    command: str
    steps: list[Step] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    warnings: dict[str, dict[str, None]] = field(default_factory=dict)
    """Each warning, with the threads that it is about as an ordered set."""
    unchanged: int = 0

    def warn(self, thread_id: str, warning: str) -> None:
        self.warnings.setdefault(warning, {})[thread_id] = None


def signature(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns

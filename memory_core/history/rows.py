"""The rows of turns, calls and usage, and how a batch of them is merged into its table."""

from collections.abc import Iterable
from datetime import datetime
from typing import ClassVar, Generic, TypeVar

import msgspec
from msgspec import Struct, structs

from ingest.records import Commit, Intent, Move, Rename, Step, Ticket
from memory_core.store.transaction import Tx, ints


class KeyedRow(Struct, gc=False):
    """Its fields are named for columns of its table, which may have more."""

    table: ClassVar[str]

    key: int


class HistoryRow(KeyedRow):
    session_id: int
    at: datetime
    reader: int
    """The version of the reader that wrote it."""


class TurnRow(HistoryRow):
    table = "turns"

    id: int
    seq: int
    role: str
    text: str
    parts: list[int]
    final: bool
    undone: bool
    model: str | None
    branch: str | None
    segment: int | None
    ordinal: int | None
    kind: str | None
    context: str | None
    approved: bool | None


class CallRow(HistoryRow):
    table = "calls"

    id: int
    turn_id: int | None
    tool: str
    origin: str
    command: str | None
    suite: str | None
    paths: list[str] | None
    plan: list[Step] | None
    ok: bool | None = None
    exit_code: int | None = None
    passed: bool | None = None
    summary: str | None = None
    commits: list[Commit] | None = None
    moves: list[Move] | None = None
    tickets: list[Ticket] | None = None
    intent: Intent | None = None
    ended_at: datetime | None = None
    renames: list[Rename] | None = None
    description: str | None = None
    folder: str | None = None
    """Where the command started, from its worktree's root if it is in the project."""
    error: str | None = None
    """The lines that name a failure, also of a test run, or a misuse that the exit status hid."""

    @property
    def changed(self) -> list[str]:
        """The paths that it did change: an edit stands though the tests after it failed."""
        return self.paths if self.paths and (self.ok or self.passed is not None) else []


class UsageRow(HistoryRow):
    table = "usage"

    turn_id: int | None
    model: str | None
    input: int
    cache_read: int
    cache_write: int
    output: int
    placeholder: bool


R = TypeVar("R", bound=KeyedRow)


def load(tx: Tx, kind: type[R], condition: str, **params: object) -> list[R]:
    """Rows of a table, which the condition knows as `r`."""
    fields = kind.__struct_fields__
    rows = tx.tuples(f"SELECT r.{', r.'.join(fields)} FROM {kind.table} r {condition}", **params)
    return msgspec.convert([dict(zip(fields, row, strict=True)) for row in rows], list[kind])  # type: ignore[valid-type]


class Merge(dict[int, R], Generic[R]):
    """Rows by key: first the stored ones, which the caller then changes and adds to."""

    def __init__(self, tx: Tx, kind: type[R], keys: Iterable[int]) -> None:
        self.tx, self.kind = tx, kind
        self.stored = {row.key: row for row in load(tx, kind, "WHERE key = ANY(%(keys)s::bigint[])", keys=ints(keys))}
        super().__init__({key: structs.replace(row) for key, row in self.stored.items()})

    def added(self) -> list[R]:
        return [row for key, row in self.items() if key not in self.stored]

    def changed(self) -> list[tuple[R, R]]:
        """Each changed row as it was and as it is."""
        return [(old, self[key]) for key, old in self.stored.items() if old != self[key]]

    def save(self) -> list[R]:
        """Write the new and changed rows. Returns them, with the old versions of the changed."""
        changed = self.changed()
        updated, added = [new for _, new in changed], self.added()
        self.tx.update(self.kind.table, updated)
        self.tx.insert(self.kind.table, added)
        return updated + added + [old for old, _ in changed]

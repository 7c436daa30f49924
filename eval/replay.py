"""Plays a staged history forward in a throwaway home: transcripts and clones hold only what existed at each moment."""

import json
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from eval.past import MAIN, Past
from eval.sandbox import Sandbox, sandbox
from eval.staged import History

_UUID_LENGTH = 36


@dataclass(frozen=True)
class Record:
    line: bytes
    at: datetime
    """A record without a time, or with an earlier one, has that of the record before it."""
    identity: str | None
    branch: str


@dataclass(frozen=True)
class Session:
    path: Path
    cwd: Path
    records: list[Record]
    first: Record
    """The first of its own: a resumed session's file begins with copies of older records."""

    @property
    def id(self) -> str:
        return self.path.stem[-_UUID_LENGTH:]

    @property
    def last(self) -> Record:
        return self.records[-1]

    def last_before(self, at: datetime) -> Record:
        return next((record for record in reversed(self.records) if record.at < at), self.first)


def _read(path: Path) -> tuple[Path | None, list[Record]]:
    lines, parsed = path.read_bytes().splitlines(keepends=True), []
    for line in lines:
        try:
            parsed.append(json.loads(line))
        except ValueError:
            parsed.append({})
    places = [row["payload"] if row.get("type") == "session_meta" else row for row in parsed]
    branches = [place.get("gitBranch") or (place.get("git") or {}).get("branch") for place in places]
    times = [datetime.fromisoformat(row["timestamp"]) if row.get("timestamp") else None for row in parsed]
    if not (at := next(filter(None, times), None)):
        return None, []
    branch, records = next(filter(None, branches), MAIN), []
    for line, row, time, named in zip(lines, parsed, times, branches, strict=True):
        at, branch = max(at, time or at), named or branch
        records.append(Record(line, at, row.get("uuid"), MAIN if branch == "HEAD" else branch))
    return next((Path(place["cwd"]) for place in places if place.get("cwd")), None), records


def sessions(history: History) -> list[Session]:
    """In the order of their start."""
    files = {path: _read(path) for paths in history.transcripts.values() for path in paths}
    dated = [(records[-1].at, path, cwd, records) for path, (cwd, records) in files.items() if cwd]
    found, seen = [], set[str | None]()
    for _, path, cwd, records in sorted(dated):
        own = (record for record in records if record.identity not in seen)
        resumed = any(record.identity and record.identity in seen for record in records)
        first = next((record for record in own if record.identity), records[-1]) if resumed else records[0]
        found.append(Session(path, cwd, records, first))
        seen |= {record.identity for record in records}
    return sorted(found, key=lambda session: session.first.at)


class Replay:
    def __init__(self, history: History, home: Path, box: Sandbox) -> None:
        self.history, self.home, self.box = history, home, box
        self.past, self.sessions = Past(history.checkout), sessions(history)
        self._unwritten = {session.path: deque(session.records) for session in self.sessions}
        self._branches: set[str] = set()

    def advance(self, at: datetime, session: Session, branch: str) -> Path:
        """Moves on to just before `at`, and gives the session's clone, on `branch`. Nothing is ingested yet."""
        self.write_until(at)
        folder = self.home / self._root(session.cwd).relative_to(self.history.home)
        self.past.check_out(folder, branch, self._branches, at)
        return folder

    def write_until(self, at: datetime) -> None:
        """Moves the clock and the transcripts on, and leaves the clones as they are."""
        self.box.now = at
        for begun in self.sessions:
            if begun.first.at < at:
                self._write(begun, at)

    def _root(self, cwd: Path) -> Path:
        """A session in a worktree or a second clone gets a clone of its own."""
        checkout = self.history.checkout
        if cwd.is_relative_to(checkout):
            return cwd if "worktrees/" in cwd.relative_to(checkout).as_posix() else checkout
        return cwd if cwd.is_relative_to(self.history.home) and not checkout.is_relative_to(cwd) else checkout

    def _write(self, session: Session, at: datetime) -> None:
        unwritten, due = self._unwritten[session.path], []
        while unwritten and unwritten[0].at < at:
            due.append(unwritten.popleft())
        if due:
            self._branches |= {record.branch for record in due}
            copy = self.home / session.path.relative_to(self.history.home)
            copy.parent.mkdir(parents=True, exist_ok=True)
            with copy.open("ab") as file:
                file.writelines(record.line.replace(bytes(self.history.home), bytes(self.home)) for record in due)


@contextmanager
def replayed(history: History) -> Iterator[Replay]:
    with tempfile.TemporaryDirectory(prefix="memcore-replay-") as folder:
        home = Path(folder).resolve()
        with sandbox(model=False, home=home) as box:
            yield Replay(history, home, box)

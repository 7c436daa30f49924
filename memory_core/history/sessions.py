"""The sessions that a batch of records belongs to."""

import os
from collections.abc import Iterable
from datetime import datetime

from msgspec import field, structs

from ingest.activity import shell
from ingest.records import Call, SessionFacts, key_of
from ingest.sources.discovery import reader_of
from memory_core.history.rows import KeyedRow, load
from memory_core.projects import identity
from memory_core.projects.exclusions import Exclusions
from memory_core.projects.repository import Repository
from memory_core.store import tombstones
from memory_core.store.transaction import Tx, ints


class SessionRow(KeyedRow):
    table = "sessions"

    id: int
    source: str
    name: str
    parent: str | None = None
    copied_from: list[str] = field(default_factory=list)
    project_id: int | None = None
    cwd: str = ""
    checkout: str = ""
    title: str | None = None
    last_seq: int = 0
    first_at: datetime | None = None
    last_at: datetime | None = None
    reader: int = 0
    """The version of the newest reader that has read it, up to `read_until`."""
    read_until: datetime | None = None

    @property
    def our_reader(self) -> int:
        return reader_of(self.source).version


def session_key(source: str, name: str) -> int:
    return key_of(f"session {source} {name}")


def title_key(session: int) -> int:
    """Once any turn of a session is forgotten, so are its titles, which may repeat that turn."""
    return key_of(f"title {session}")


class Places:
    """Folders and their projects, worked out once in a run."""

    def __init__(self, machine: str, exclusions: Exclusions) -> None:
        self.machine, self.exclusions = machine, exclusions
        self._repositories: dict[tuple[str, str | None], Repository] = {}
        self._projects: dict[tuple[str, str | None, bool, str | None], int] = {}
        self._excluded: dict[tuple[str, str | None], bool] = {}

    def repository(self, cwd: str, remote: str | None) -> Repository:
        if (cwd, remote) not in self._repositories:
            self._repositories[cwd, remote] = identity.repository_at(cwd, remote)
        return self._repositories[cwd, remote]

    def excluded(self, cwd: str | None, remote: str | None = None) -> bool:
        if not cwd or not self.exclusions.globs:
            return False
        if (cwd, remote) not in self._excluded:
            repository = self.repository(cwd, remote)
            self._excluded[cwd, remote] = self.exclusions.cover(cwd, repository.root, repository.remote) or (
                not (repository.is_git or repository.remote) and self.exclusions.cover_repository_of(cwd)
            )
        return self._excluded[cwd, remote]

    def keeps_out(self, call: Call, session: SessionRow) -> bool:
        """Whether a call ran in an excluded folder, or reached into one."""
        if not self.exclusions.globs:
            return False
        named = shell.places(call.command, call.cwd) if call.command else ()
        paths = (shell.join(path, session.checkout) for path in (call.cwd, *(call.paths or ()), *named))
        return any(map(self.excluded, paths))

    def project_id(self, tx: Tx, session: SessionFacts) -> int:
        key = session.cwd, session.remote, session.in_git, session.worktree_of
        if key not in self._projects:
            self._projects[key] = self._register(tx, session)
        return self._projects[key]

    def _register(self, tx: Tx, session: SessionFacts) -> int:
        here = self.repository(session.cwd, session.remote)
        origin = self.repository(session.worktree_of, None) if session.worktree_of and not here.is_git else here
        project = identity.register(tx, self.machine, origin)
        if origin is not here:  # Subagents' transcripts name only the worktree.
            identity.link(tx, self.machine, here, project)
        # Where the folder still exists, the disk knows better than the transcript.
        if session.in_git and not os.path.isdir(session.cwd):
            tx.run("UPDATE projects SET is_whole = true WHERE id = %(id)s", id=project.id)
        return project.id


class Sessions:
    """Stored and new sessions, changed in memory and saved at the end. Excluded ones are absent."""

    def __init__(self, tx: Tx, places: Places, announced: list[SessionFacts], names: Iterable[tuple[str, str]]) -> None:
        self.tx, self.places = tx, places
        keys = {session_key(*name) for name in {*names, *((record.source, record.id) for record in announced)}}
        self.by_id: dict[int, SessionRow] = {}
        self.by_name: dict[tuple[str, str], SessionRow] = {}
        self._stored: dict[int, SessionRow] = {}
        self._load("key = ANY(%(keys)s::bigint[])", keys)
        refused = {
            (s.source, s.id) for s in announced if places.excluded(s.cwd, s.remote) or places.excluded(s.worktree_of)
        }
        refused |= {name for name, row in self.by_name.items() if places.excluded(row.cwd)}
        # A subagent goes with its parent.
        parents = {(s.source, s.id): session_key(s.source, s.parent or s.id) for s in announced}
        gone = tombstones.among(tx, {*keys, *parents.values()})
        refused |= {name for name, parent in parents.items() if parent in gone or session_key(*name) in gone}
        new = {(s.source, s.id) for s in announced if s.cwd or not s.copied_from} - refused - self.by_name.keys()
        self._new_ids = iter(tx.reserve_ids("sessions", len(new)))
        # Shorter folders first, so that a subfolder which is gone finds the project above it.
        for record in sorted(announced, key=lambda record: (not record.cwd, len(record.cwd), not record.worktree_of)):
            if (record.source, record.id) not in refused:
                self._merge(record)
        for name in refused:
            self.by_name.pop(name, None)

    def include(self, ids: Iterable[int]) -> None:
        if missing := set(ids) - self.by_id.keys():
            self._load("id = ANY(%(keys)s::int[])", missing, writable=False)

    def _load(self, condition: str, keys: Iterable[int], *, writable: bool = True) -> None:
        for row in load(self.tx, SessionRow, f"WHERE {condition}", keys=ints(keys)):
            self.by_id[row.id] = row
            self._stored[row.id] = structs.replace(row)
            if writable:
                self.by_name[row.source, row.name] = row

    def _merge(self, record: SessionFacts) -> None:
        row = self.by_name.get((record.source, record.id))
        if row is None:
            if record.copied_from and not record.cwd:  # More about a session that was kept out.
                return
            key, row_id = session_key(record.source, record.id), next(self._new_ids)
            row = SessionRow(key=key, id=row_id, source=record.source, name=record.id)
            self.by_name[record.source, record.id] = self.by_id[row_id] = row
        if row.reader > row.our_reader:
            return
        if record.cwd and row.reader < row.our_reader:
            row.reader = row.our_reader
            if record.cwd != row.cwd or not self._is_settled(row):
                row.cwd = ""
        row.parent = row.parent or record.parent
        if record.copied_from and record.copied_from not in row.copied_from:
            row.copied_from = [*row.copied_from, record.copied_from]
        if record.cwd and not row.cwd:
            row.cwd, row.project_id = record.cwd, self.places.project_id(self.tx, record)
            row.checkout = self.places.repository(record.cwd, record.remote).checkout

    def _is_settled(self, row: SessionRow) -> bool:
        """Whether it was placed by more than its path, which may have held another repository since."""
        if os.path.isdir(row.cwd):
            return True
        project = identity.get(self.tx, row.project_id) if row.project_id else None
        return bool(project and (project.remote or project.root_commit))

    def unmasked_forks(self) -> list[tuple[SessionRow, SessionRow]]:
        """Sessions with stored turns that only now turn out to be forks, each with its original."""
        return [
            (row, original)
            for row in self.by_name.values()
            if row.copied_from and row.last_seq and not self._stored[row.id].copied_from
            if (original := self.by_name.get((row.source, row.copied_from[0])))
        ]

    def save(self) -> None:
        self.tx.update("sessions", [self.by_id[old.id] for old in self._stored.values() if old != self.by_id[old.id]])
        self.tx.insert("sessions", [row for row in self.by_id.values() if row.id not in self._stored])

"""The threads of a home, as its files and its index show them, and why Codex hides some."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from ingest.sources.codex.files import NAMES_FILE
from ingest.sources.codex.files import find as find_rollouts
from memory_core.base.errors import MemcoreError, NotFound
from memory_core.clients.rescue import databases
from memory_core.clients.rescue.databases import CodexRow
from memory_core.clients.rescue.homes import Home
from memory_core.clients.rescue.rollouts import Base, Segment, line_digests, read_header

_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Thread(Struct, dict=True):
    id: str
    home: Home
    segments: list[Segment]
    """Oldest first. A revert starts a new one."""
    rows: dict[Path, CodexRow | None]
    """Its row in each state database."""

    @property
    def row(self) -> CodexRow | None:
        return next(filter(None, self.rows.values()), None)

    @property
    def current(self) -> Segment:
        return self.segments[-1]

    @property
    def segment_ids(self) -> list[str]:
        return [segment.id for segment in self.segments]

    @property
    def bases(self) -> list[Base]:
        return [segment.base for segment in self.segments if segment.base]

    @property
    def provider(self) -> str | None:
        return self.current.meta.get("model_provider")

    @property
    def cwd(self) -> str:
        return str(self.current.meta.get("cwd", ""))

    @property
    def origins(self) -> list[str]:
        """The threads that it was forked from or started by."""
        meta = self.segments[0].meta
        found = [meta.get("forked_from_id"), meta.get("parent_thread_id")]
        match meta.get("source"):
            case {"subagent": {"thread_spawn": {"parent_thread_id": spawner}}}:
                found.append(spawner)
        return [str(origin) for origin in found if origin]

    @property
    def is_subagent(self) -> bool:
        return isinstance(source := self.current.meta.get("source"), dict) and "subagent" in source

    @property
    def is_headless(self) -> bool:
        return self.current.meta.get("source") == "exec"

    @property
    def archived(self) -> bool:
        return self.current.path.parts[len(self.home.path.parts)] == "archived_sessions"

    @property
    def modified(self) -> float:
        return max(segment.path.stat().st_mtime for segment in self.segments)

    @property
    def size(self) -> int:
        return sum(segment.path.stat().st_size for segment in self.segments)

    @cached_property
    def hidden(self) -> list[str]:
        """Why Codex's default list leaves it out, or cannot resume it."""
        if self.current.bare:
            return ["its format is too old for Codex to list; `bridge` continues it"]
        if self.is_subagent:
            return ["it is a subagent's, which Codex never lists"]
        wanted, rows = self.home.provider, list(filter(None, self.rows.values()))
        providers = {segment.meta.get("model_provider") or wanted for segment in self.segments}
        providers.update(row["model_provider"] for row in rows)
        others = sorted(map(str, providers - {wanted}))
        reasons = {
            f"its provider is {', '.join(others)}, not {wanted}; `retag` fixes it": bool(others),
            "the index has no row for it; `reindex` fixes it": None in self.rows.values(),
            "the index points elsewhere; `reindex` fixes it": any(not self.is_at(row["rollout_path"]) for row in rows),
            "its preview is empty; `reindex` fixes it": any(row.get("preview") == "" for row in rows),
            "it is archived": self.archived,
            "it is from `codex exec`": self.is_headless,
        }
        return [reason for reason, holds in reasons.items() if holds]

    def digests_up_to(self, base: Base) -> list[bytes]:
        return line_digests(self.segments[self.segment_ids.index(base.rollout)].path, base.end)

    def is_at(self, indexed: str) -> bool:
        return _resolved(indexed) in (self.current.plain_path, self.current.path)


def _resolved(indexed: str) -> Path:
    return Path(os.path.realpath(indexed.removeprefix("\\\\?\\")))


class Inventory(Struct):
    home: Home
    threads: dict[str, Thread] = {}
    columns: dict[Path, set[str]] = {}
    problems: list[str] = []

    def owner_of(self, rollout: str) -> Thread | None:
        return next((thread for thread in self.threads.values() if rollout in thread.segment_ids), None)

    def require_known_schema(self) -> None:
        for database, present in self.columns.items():
            self.home.require_inside(database)
            if missing := databases.REQUIRED_COLUMNS - present:
                raise MemcoreError(
                    f"The threads table of {database} lacks the columns {', '.join(sorted(missing))}, so this Codex "
                    "is not one that we know. Upgrade Memory Core. Nothing was changed."
                )


def scan(home: Home) -> Inventory:
    inventory, rows = Inventory(home), {}
    for database in home.databases("state"):
        with databases.reading(database) as connection:
            inventory.columns[database] = set(databases.columns(connection, "threads"))
            if inventory.columns[database] >= databases.REQUIRED_COLUMNS:
                rows[database] = {row["id"]: row for row in databases.select(connection, "threads", {})}
            else:
                inventory.problems.append(f"{database} has a schema that we do not know, so nothing will be written.")
    indexed = {_resolved(row["rollout_path"]) for found in rows.values() for row in found.values()}
    for thread_id, segments in _segments(home, indexed, inventory.problems).items():
        its_rows = {database: found.get(thread_id) for database, found in rows.items()}
        inventory.threads[thread_id] = Thread(thread_id, home, segments, its_rows)
    if orphans := {thread_id for found in rows.values() for thread_id in found} - inventory.threads.keys():
        inventory.problems.append(f"{len(orphans):,} index rows have no file in this home; restore them from another.")
    return inventory


def _segments(home: Home, indexed: set[Path], problems: list[str]) -> dict[str, list[Segment]]:
    errors: list[OSError] = []
    found: dict[str, dict[str, Segment]] = defaultdict(dict)
    for name, rollout in find_rollouts(home.path, errors):
        if rollout == NAMES_FILE:
            continue
        if stat.S_ISLNK(mode := _mode(name)):
            problems.append(f"{name} is a link, so it is left alone.")
        elif (segment := read_header(Path(name)) if stat.S_ISREG(mode) else None) and _ID.fullmatch(segment.meta["id"]):
            # Of two files of one rollout, Codex has been appending to the one that its index names.
            if rollout not in found[segment.meta["id"]] or segment.plain_path in indexed:
                found[segment.meta["id"]][rollout] = segment
        else:
            problems.append(f"{name} has no readable header, so it is left alone.")
    problems += [f"{error.filename}: {error.strerror}" for error in errors]
    return {i: sorted(segments.values(), key=lambda s: (s.id != i, s.id)) for i, segments in found.items()}


def _mode(name: str) -> int:
    try:
        return os.lstat(name).st_mode
    except OSError:
        return 0


def choose(threads: Sequence[Thread], prefixes: Sequence[str]) -> list[Thread]:
    """Every copy of each thread that an id, or a unique start of one, names."""
    chosen: dict[tuple[str, Home], Thread] = {}
    for prefix in prefixes:
        matching = [thread for thread in threads if prefix and thread.id.startswith(prefix.lower())]
        ids = sorted({thread.id for thread in matching})
        if not ids:
            raise NotFound(
                f"No thread's id starts with {prefix[:60]!r}.",
                for_callers="`memcore codex list` gives the ids; --home adds a home.",
            )
        if len(ids) > 1:
            raise MemcoreError(f"{prefix!r} starts several ids: {', '.join(ids[:6])}. Give more of it.")
        chosen |= {(thread.id, thread.home): thread for thread in matching}
    return list(chosen.values())

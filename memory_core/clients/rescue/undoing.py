"""Takes a write back, on request or after a failure. Every step can be repeated, so an interrupted undo is simply run again."""

import os
from collections import defaultdict
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from ingest.sources.codex.files import rollout_id
from memory_core.base.errors import MemcoreError
from memory_core.clients.rescue import databases, homes, journal, locks, rollouts, threads
from memory_core.clients.rescue.databases import RowChange
from memory_core.clients.rescue.journal import Backup, Entry, FileEntry, Journal
from memory_core.clients.rescue.planning import Options, Planner
from memory_core.clients.rescue.rollouts import Rewrite, Segment, Survey
from memory_core.clients.rescue.threads import Thread
from memory_core.core import Core


class AlreadyUndone(MemcoreError):
    pass


class Undo(Struct):
    entry: Entry
    thread: Thread | None
    how: Literal["restore", "retag", "keep"]
    """`restore` puts the old bytes back. A thread that was used since is retagged back, or kept if it was not retagged."""


class _Home:
    def __init__(self, path: str) -> None:
        self.home = homes.load(Path(path))
        self.threads = threads.scan(self.home).threads

    @cached_property
    def _bases(self) -> dict[str, list[tuple[str, int]]]:
        """For each rollout, the threads that continue from it, and from which byte."""
        bases = defaultdict(list)
        for thread in self.threads.values():
            for base in thread.bases:
                bases[base.rollout].append((thread.id, base.end))
        return bases

    @cached_property
    def _displayed(self) -> dict[str, int]:
        """How far into each rollout Codex has read for display."""
        offsets: dict[str, int] = defaultdict(int)
        for database in self.home.databases("thread_history"):
            with databases.reading(database) as connection:
                for row in databases.select(connection, "thread_history_projection_state", {}):
                    offsets[row["thread_id"]] = max(offsets[row["thread_id"]], row.get("next_rollout_byte_offset", 0))
        return offsets

    def is_as_we_left_it(self, entry: Entry, leaving: set[str]) -> bool:
        """Whether its files are unchanged, and nothing that stays points at bytes which undoing would take away."""
        thread = self.threads.get(entry.thread)
        if thread and not set(thread.segment_ids) <= set(entry.segments):
            return False
        if not entry.files:
            return thread is None or thread.size == entry.size
        written = [file for file in entry.files if file.after]
        paths = {file.path for file in entry.files}
        if written and thread and entry.action == "copy" and any(str(s.path) not in paths for s in thread.segments):
            return False  # Codex has moved it.
        return all(self._can_undo(file, leaving) for file in written)

    def _can_undo(self, file: FileEntry, leaving: set[str]) -> bool:
        digest, rollout = journal.digest(Path(file.path)), rollout_id(file.path)
        if digest != file.after:
            return digest == file.before
        offsets = [offset for other, offset in self._bases[rollout] if other not in leaving]
        if file.before is None:
            return not offsets
        return not any(file.size_before < offset <= file.size_after for offset in [*offsets, self._displayed[rollout]])


def _can_go_back(entry: Entry, folder: Path) -> bool:
    """Whether the old bytes are still there: in the backup or, for a copy, in the home that it came from."""
    return all(
        journal.digest(folder / file.before) == file.before if file.before else os.path.exists(file.source)
        for file in entry.files
        if file.after
    )


def plan(backup: Backup, folder: Path) -> list[Undo]:
    found = {path: _Home(path) for path in {entry.home for entry in backup.entries}}
    leaving = {entry.thread for entry in backup.entries if entry.action == "copy" and _can_go_back(entry, folder)}
    while staying := {
        e.thread for e in backup.entries if e.thread in leaving and not found[e.home].is_as_we_left_it(e, leaving)
    }:
        leaving -= staying  # A copy that stays keeps its ancestors.
    undos = []
    for entry in backup.entries:
        home, thread = found[entry.home], found[entry.home].threads.get(entry.thread)
        whole = entry.thread in leaving or (
            entry.action != "copy" and home.is_as_we_left_it(entry, leaving) and _can_go_back(entry, folder)
        )
        undos.append(Undo(entry, thread, "restore" if whole else "retag" if entry.action == "retag" else "keep"))
    return undos


def roll_back(core: Core, name: str | None, *, apply: bool, force_active: bool = False) -> tuple[Backup, list[Undo]]:
    with core.lock("rescue"):
        saved = Journal(core.settings.home)
        backup = saved.find(name)
        if backup.state == "undone":
            raise AlreadyUndone(f"The backup {backup.id} is already rolled back.")
        for later in (other for other in saved.all() if other.id > backup.id and other.state == "applied"):
            if {(e.home, e.thread) for e in later.entries} & {(e.home, e.thread) for e in backup.entries}:
                raise MemcoreError(
                    f"The later {later.command} {later.id} changed the same threads. Roll that back first."
                )
        undos, planner = plan(backup, saved.folder(backup)), Planner("rollback", Options(force_active=force_active))
        for undo in undos:
            if undo.thread and undo.how == "retag":
                planner.require_idle(undo.thread)
            for segment, edit in _edits_back(undo):  # A refusal must come before anything is written.
                rollouts.dry_run(segment, edit)
        return backup, _undo(saved, backup) if apply else undos


def recover(core: Core) -> list[Backup]:
    """Undo whatever a failure or a kill left half done. The caller holds the rescue lock."""
    saved = Journal(core.settings.home)
    for backup in (unfinished := saved.unfinished()):
        _undo(saved, backup)
    return unfinished


def _undo(saved: Journal, backup: Backup) -> list[Undo]:
    locks.allow_many()
    in_use = locks.open_rollouts()
    homes_by_path = {path: homes.load(Path(path)) for path in {entry.home for entry in backup.entries}}
    with ExitStack() as held:
        for entry in backup.entries:
            home = homes_by_path[entry.home]
            try:
                held.enter_context(locks.holding(home, entry.thread))
                for database in {change.database for change in entry.rows}:
                    home.require_inside(Path(database))
                if in_use & {str(home.require_inside(Path(file.path))) for file in entry.files}:
                    raise homes.Refusal("A running program has its file open. Close Codex, and try again.")
            except homes.Refusal as refusal:
                raise MemcoreError(f"Cannot undo {backup.id} for the thread {entry.thread}. {refusal}") from None
        undos, backup.state = plan(backup, saved.folder(backup)), "undoing"
        with suppress(MemcoreError):  # On a full disk, removing the staged files is what makes room.
            saved.save(backup)
        for undo in undos:
            _undo_files(undo, saved.folder(backup))
        _undo_rows(undos)
    backup.state = "undone"
    saved.save(backup)
    return undos


def _undo_files(undo: Undo, folder: Path) -> None:
    for file in undo.entry.files:
        journal.staged(Path(file.path)).unlink(missing_ok=True)
        if undo.how == "restore" and file.after and journal.digest(Path(file.path)) == file.after:
            _put_back(file, folder)
    for segment, edit in _edits_back(undo):
        assert undo.thread
        staged, survey = journal.staged(undo.thread.home.require_inside(segment.path)), Survey()
        lines = rollouts.rewritten(segment, edit, survey)
        journal.write_like(staged, lines, segment.path, compress=segment.path.suffix == ".zst")
        if survey.changes:
            os.replace(staged, segment.path)
        else:
            staged.unlink()


def _edits_back(undo: Undo) -> list[tuple[Segment, Rewrite]]:
    if not (undo.how == "retag" and undo.thread and (provider := undo.entry.provider_before)):
        return []
    model = next((c.before["model"] for c in undo.entry.rows if c.before and c.before.get("model")), None)
    return [(each, Rewrite(provider, model, is_current=each is undo.thread.current)) for each in undo.thread.segments]


def _put_back(file: FileEntry, folder: Path) -> None:
    path = Path(file.path)
    if file.before is None:
        journal.copy(path, folder / path.name)  # Its source may have been rewritten since, so it is kept.
        journal.sync_folders([folder])
        path.unlink()
    else:
        journal.copy(folder / file.before, journal.staged(path))
        os.replace(journal.staged(path), path)


def _tags_only(change: RowChange, entry: Entry) -> RowChange:
    """A thread that was used since keeps its row and its path, which lead to the later turns."""
    before = change.before
    if before is None:
        before = {"model_provider": entry.provider_before} if entry.provider_before else {}
    return structs.replace(change, before={name: before[name] for name in before.keys() & {"model_provider", "model"}})


def _undo_rows(undos: list[Undo]) -> None:
    rows: dict[str, list[RowChange]] = defaultdict(list)
    for undo in undos:
        if undo.how == "keep":
            continue
        for change in undo.entry.rows:
            rows[change.database].append(_tags_only(change, undo.entry) if undo.how == "retag" else change)
    for database, changes in rows.items():
        journal.staged(Path(database)).unlink(missing_ok=True)
        if os.path.exists(database):
            databases.write(Path(database), changes, undo=True)

"""Carries a plan out: lock, back up, stage every new file, and only then put them in place and write the rows."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

from memory_core.clients.rescue import databases, journal, locks, rollouts, undoing
from memory_core.clients.rescue.databases import RowChange
from memory_core.clients.rescue.homes import Refusal
from memory_core.clients.rescue.journal import Backup, Entry, FileEntry, Journal
from memory_core.clients.rescue.steps import FileChange, Plan, ThreadStep, signature
from memory_core.core import Core

Progress = Callable[[int, int], None]


def apply(
    core: Core, make_plan: Callable[[], Plan], progress: Progress = lambda done, total: None
) -> tuple[Plan, Backup | None]:
    """Returns the plan as it was carried out, and its backup. After a failure the old state is back."""
    saved = Journal(core.settings.home)
    with core.lock("rescue"):
        undoing.recover(core)
        plan = make_plan()
        backup = Backup(core.now().strftime(journal.ID_FORMAT), plan.command, core.now(), "applying")
        try:
            with ExitStack() as held:
                _lock(plan, held)
                if plan.steps:
                    _carry_out(plan.steps, saved, backup, progress)
        except BaseException:
            undoing.recover(core)
            raise
    return plan, backup if plan.steps else None


def _lock(plan: Plan, held: ExitStack) -> None:
    locks.allow_many()
    for step in list(plan.steps):
        try:
            held.enter_context(locks.holding(step.home, step.thread.id))
            _require_unchanged(step.files)
        except Refusal as refusal:
            if step.action == "copy":  # Others may descend from it.
                raise
            plan.steps.remove(step)
            plan.refused[step.thread.id] = str(refusal)


def _require_unchanged(files: Iterable[FileChange]) -> None:
    for change in files:
        if not change.source.path.exists() or signature(change.source.path) != change.seen:
            raise Refusal(f"{change.source.path} changed just now. Close Codex, and try again.")


def _carry_out(steps: list[ThreadStep], saved: Journal, backup: Backup, progress: Progress) -> None:
    folder = saved.folder(backup)
    backup.entries = [_entry(step) for step in steps]
    saved.save(backup)
    rows: dict[str, list[RowChange]] = defaultdict(list)
    for change in (change for step in steps for change in step.rows):
        rows[change.database].append(change)
    for number, database in enumerate(filter(os.path.exists, rows)):
        databases.copy(Path(database), folder / f"{number}-{Path(database).name}")
    for done, (step, entry) in enumerate(zip(steps, backup.entries, strict=True)):
        for file, recorded in zip(step.files, entry.files, strict=True):
            _stage(file, recorded, folder)
        progress(done + 1, len(steps))
    saved.save(backup)
    _commit(steps, rows)
    backup.state = "applied"
    saved.save(backup)


def _entry(step: ThreadStep) -> Entry:
    thread, files = step.thread, [FileEntry(str(file.target), str(file.source.path)) for file in step.files]
    provider = None if step.action == "copy" else thread.provider
    return Entry(thread.id, str(step.home.path), step.action, provider, thread.segment_ids, files, step.rows, step.size)


def _stage(change: FileChange, entry: FileEntry, folder: Path) -> None:
    source, staged = change.source.path, journal.staged(change.target)
    if source == change.target:
        entry.before, entry.size_before = journal.digest(source), sum(map(len, rollouts.lines(source)))
        journal.copy(source, folder / str(entry.before))
    lines = rollouts.rewritten(change.source, change.edit, survey := rollouts.Survey())
    journal.write_like(staged, lines, source, compress=source.suffix == ".zst")
    entry.after, entry.size_after = journal.digest(staged), survey.size


def _commit(steps: list[ThreadStep], rows: dict[str, list[RowChange]]) -> None:
    files = [change for step in steps for change in step.files]
    for change in files:
        _require_unchanged([change])
        os.replace(journal.staged(change.target), change.target)
    journal.sync_folders(change.target.parent for change in files)
    for new, model in {new: model for step in steps for new, model in step.new_databases.items()}.items():
        (staged := journal.staged(Path(new))).parent.mkdir(parents=True, exist_ok=True)
        staged.unlink(missing_ok=True)
        databases.create_like(Path(model), staged)
        if not os.path.exists(new):
            os.replace(staged, new)
    for database, changes in rows.items():
        databases.write(Path(database), changes)

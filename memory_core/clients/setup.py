"""Setup and uninstall. The plans parse every file and change none, so a refusal comes before the first write."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from filelock import FileLock

from memory_core.base import environment
from memory_core.clients import changes, ledger
from memory_core.clients.installation import saved_environment
from memory_core.clients.ledger import ActionRecord, FileRecord, Ledger, Part

Plan = dict[str, list[str]]
"""The steps, under the label of each part that has any."""


def plan(home: Path, parts: Sequence[Part]) -> Plan:
    record, steps = ledger.load(home), {}
    for part in parts:
        found = [changes.adding(part.name, target, record.files.get(target.path)) for target in part.targets]
        lines = [str(change) for change in found if change.needed]
        if part.action and (lines or record.actions.get(part.name) != ActionRecord(part.action, finished=True)):
            lines += part.action.describe()
        if lines:
            steps[part.label] = lines
    return steps


def apply(home: Path, parts: Sequence[Part]) -> None:
    with FileLock(home / "locks" / "setup"):
        record = ledger.load(home)
        ledger.write_private(environment.file_in(home), saved_environment())
        for part in parts:
            _add(home, record, part)


def _add(home: Path, record: Ledger, part: Part) -> None:
    def note(touched: FileRecord) -> None:
        record.files[touched.target.path] = touched
        ledger.save(home, record)

    record.labels[part.name] = part.label
    changed = False
    for target in part.targets:
        work_out = partial(changes.adding, part.name, target, record.files.get(target.path))
        changed |= changes.make(home, work_out, note).needed
    earlier = record.actions.get(part.name)
    if part.action and (changed or earlier != ActionRecord(part.action, finished=True)):
        if earlier:
            earlier.action.undo()
        record.actions[part.name] = ActionRecord(part.action)
        ledger.save(home, record)
        part.action.do()
        record.actions[part.name].finished = True
        ledger.save(home, record)


def plan_removal(home: Path, names: Sequence[str]) -> Plan:
    """For the named parts or, without names, for all."""
    record, steps = ledger.load(home), {}
    for name in _chosen(record, names):
        lines = record.actions[name].action.describe(undo=True) if name in record.actions else []
        found = [changes.removing(home, touched) for touched in record.files.values() if touched.part == name]
        if lines := lines + [str(change) for change in found if change.needed]:
            steps[record.labels[name]] = lines
    return steps


def remove(home: Path, names: Sequence[str]) -> list[str]:
    """Returns the warnings."""
    warnings, folders = [], []
    with FileLock(home / "locks" / "setup"):
        record = ledger.load(home)
        for name in _chosen(record, names):
            if acted := record.actions.pop(name, None):
                warnings += acted.action.undo()
            for touched in [touched for touched in record.files.values() if touched.part == name]:
                changes.make(home, partial(changes.removing, home, touched))
                folders += record.files.pop(touched.target.path).folders
            del record.labels[name]
            ledger.save(home, record)
    changes.remove_empty(folders)
    return warnings


def _chosen(record: Ledger, names: Sequence[str]) -> list[str]:
    return [name for name in record.labels if name in names or not names]

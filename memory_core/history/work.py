"""What a run of tool calls amounts to: files changed, test results, failures and the open plan."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import PureWindowsPath
from typing import Literal

from msgspec import Struct

from ingest.activity.coverage import Unsettled
from ingest.records import Step
from memory_core.history.rows import CallRow, load
from memory_core.store.transaction import Tx

CHANGED = "(r.paths IS NOT NULL AND (r.ok OR r.passed IS NOT NULL))"
NOTABLE = f"({CHANGED} OR r.suite IS NOT NULL OR r.commits IS NOT NULL OR r.plan IS NOT NULL)"
"""Selects the calls that changed a file, ran tests, committed or planned."""

_DONE = {"completed", "done", "deleted", "cancelled", "canceled"}


class Fact(Struct, kw_only=True):
    at: datetime
    turn: int | None


class ChangedFile(Fact):
    path: str
    edits: int


class TestResult(Fact):
    suite: str
    state: Literal["green", "fixed", "red", "broken"]
    """`fixed` went from red to green, `broken` from green to red."""
    summary: str
    runs: int

    @property
    def passed(self) -> bool:
        return self.state in ("green", "fixed")


class OpenStep(Fact):
    text: str
    started: bool


def live_calls(tx: Tx, condition: str, **params: object) -> list[CallRow]:
    """Calls in order of time, without those of undone turns."""
    joined = f"LEFT JOIN turns t ON t.id = r.turn_id WHERE t.undone IS NOT TRUE AND {condition} ORDER BY r.at, r.id"
    return load(tx, CallRow, joined, **params)


def relative(path: str, checkout: str) -> str:
    inside = checkout and path.startswith(checkout) and path[len(checkout) : len(checkout) + 1] in ("/", "\\")
    return path[len(checkout) + 1 :] if inside else path


def changed_files(calls: Iterable[CallRow], checkouts: dict[int, str]) -> list[ChangedFile]:
    """Each file with its last edit, the most edited first."""
    files: dict[str, ChangedFile] = {}
    for call in calls:
        for full in call.changed:
            path = relative(full, checkouts[call.session_id])
            edits = files[path].edits + 1 if path in files else 1
            files[path] = ChangedFile(path, edits, at=call.at, turn=call.turn_id)
    return sorted(files.values(), key=lambda file: -file.edits)


def in_project(files: Iterable[ChangedFile]) -> list[ChangedFile]:
    """Agents also write plans and scratch files outside it. Those keep their root, in either system's form."""
    return [file for file in files if not PureWindowsPath(file.path).root]


def is_document(path: str) -> bool:
    return path.lower().endswith(".md")


def test_results(calls: Sequence[CallRow]) -> list[TestResult]:
    """Where each suite ended up, oldest first. A green run of a wider suite settles the narrower ones in it."""
    results: dict[str, TestResult] = {}
    unsettled = Unsettled(call.suite for call in calls if call.suite and call.passed)
    for call in calls:
        if call.suite and call.passed is not None:
            before = results.pop(call.suite, None)
            covered = unsettled.settle(call.suite) if call.passed else []
            earlier = [*(results.pop(suite) for suite in covered if suite != call.suite), *filter(None, [before])]
            unsettled.add(call.suite)
            state: Literal["green", "fixed", "red", "broken"]
            if call.passed:
                state = "green" if all(result.state == "green" for result in earlier) else "fixed"
            else:
                state = "broken" if before and before.state != "red" else "red"
            runs = sum(result.runs for result in earlier) + 1
            results[call.suite] = TestResult(call.suite, state, call.summary or "", runs, at=call.at, turn=call.turn_id)
    return list(results.values())


def left_behind(failed: datetime, passes: Iterable[datetime], files: Iterable[ChangedFile]) -> bool:
    """Both an edit and a passing run came after a failed one. Names alone cannot tell that `make test` covers it."""
    return any(at > failed for at in passes) and any(file.at > failed for file in in_project(files))


def open_steps(calls: Sequence[CallRow]) -> list[OpenStep]:
    """The unfinished items of one session's plan."""
    plan: dict[str, tuple[Step, CallRow]] = {}
    for call in calls:
        if call.plan is None or call.ok is False:
            continue
        if not any(step.id for step in call.plan):
            plan = {str(-number): (step, call) for number, step in enumerate(call.plan)}
        for step in call.plan:
            if step.id:
                old = plan[step.id][0] if step.id in plan else step
                plan[step.id] = Step(step.text or old.text, step.status or old.status), call
    return [
        OpenStep(step.text, step.status == "in_progress", at=call.at, turn=call.turn_id)
        for step, call in plan.values()
        if step.text and step.status not in _DONE
    ]

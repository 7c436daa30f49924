"""The test results and failed commands in a pack."""

from collections.abc import Iterator
from itertools import islice

from ingest.sources.known import SOURCES
from memory_core.base.days import Calendar
from memory_core.base.text import line, quote
from memory_core.history import work
from memory_core.history.rows import CallRow
from memory_core.projects.notes.store import Note
from memory_core.projects.workspace import Workspace
from memory_core.recall.handoff import labels, recent, runs
from memory_core.recall.handoff.items import Item
from memory_core.recall.handoff.recent import RecentSession

_TESTS, _FAILURES = 20, 2


def items(
    sessions: list[RecentSession], recorded: list[Note], workspace: Workspace | None, calendar: Calendar
) -> list[Item]:
    """`sessions` come latest first, with their calls."""
    return [*islice(_tests(sessions, recorded, workspace, calendar), _TESTS), *_failures(sessions, calendar)]


def _tests(
    sessions: list[RecentSession], recorded: list[Note], workspace: Workspace | None, calendar: Calendar
) -> Iterator[Item]:
    """The last run, then what is still red; this branch and worktree first."""
    root, branch = (workspace.root, workspace.branch) if workspace else (None, None)
    checkouts = {session.id: session.checkout for session in sessions}
    calls = [call for session in sessions if not session.elsewhere for call in session.calls]

    def is_here(run: runs.Run) -> bool:
        return not run.elsewhere and (not branch or run.branch in (branch, None, "HEAD"))

    def edited(among: list[CallRow]) -> list[str]:
        return [file.path for file in work.in_project(work.changed_files(among, checkouts))]

    found = [*runs.seen(sessions), *(runs.recorded(note, root) for note in recorded)]
    found.sort(key=lambda run: (is_here(run), run.ended), reverse=True)
    for run in runs.worth_telling(found, work.changed_files(calls, checkouts)):
        before = edited([call for call in calls if call.at <= run.ended])
        label = labels.of_test(run, before, edited([call for call in calls if call.at > run.ended]), workspace)
        remark = f"{label.name}: {label.reason}"
        if not is_here(run) and run.branch not in (branch, None, "HEAD"):
            remark = f"on {line(run.branch or '', 60)}, not this branch"
        if not run.source.startswith("observed in"):
            remark = f"{run.source}; {remark}"
        yield Item("test", run.text, run.citation, run.source, calendar.day(run.ended), *label, remark)


def _failures(sessions: list[RecentSession], calendar: Calendar) -> Iterator[Item]:
    """Those of the last session that edited anything: an earlier one's were left behind."""
    for session in [session for session in sessions if any(call.changed for call in session.calls)][:1] or sessions[:1]:
        for call in recent.unresolved_failures(session.calls)[:_FAILURES]:
            text = f"`{line(call.command or '', 140)}`: {quote(call.summary or f'exit code {call.exit_code}', 180)}"
            source, cited = f"observed in {SOURCES[session.source].label}", call.turn_id and f"turn {call.turn_id}"
            yield Item("failure", text, cited or None, source, calendar.day(call.at), reason="no later run passed")

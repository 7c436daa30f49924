"""Test runs, whether seen in a transcript or recorded as a note, and which of them a handoff tells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from ingest.activity import suites
from ingest.activity.coverage import Unsettled
from ingest.sources.known import SOURCES
from memory_core.base.text import line
from memory_core.cards.phrases import test_outcome
from memory_core.history import work
from memory_core.history.rows import CallRow
from memory_core.projects.notes.render import author
from memory_core.projects.notes.store import Note
from memory_core.projects.repository import locate
from memory_core.recall.handoff.recent import RecentSession


@dataclass(kw_only=True)
class Run:
    suite: str
    passed: bool
    began: datetime
    ended: datetime
    branch: str | None
    elsewhere: bool
    observed: bool
    text: str
    citation: str | None
    source: str
    untracked: Sequence[str] = ()


def seen(sessions: list[RecentSession]) -> Iterator[Run]:
    """Where each suite ended up, in each place that was lately worked in."""
    by_id = {session.id: session for session in sessions}
    for place in dict.fromkeys((session.elsewhere, session.branch) for session in sessions):
        there = [session for session in sessions if (session.elsewhere, session.branch) == place]
        calls = sorted((call for session in there for call in session.calls), key=lambda call: call.at)
        by_run = {(call.suite, call.at): call for call in calls}
        for result in work.test_results(calls):
            call = by_run[result.suite, result.at]
            session = by_id[call.session_id]
            yield Run(
                suite=result.suite,
                passed=result.passed,
                began=call.at,
                ended=call.ended_at or call.at,
                branch=session.branch,
                elsewhere=session.elsewhere or _left_its_checkout(call, session),
                observed=True,
                text=test_outcome(result),
                citation=f"turn {result.turn}" if result.turn else None,
                source="a script's run" if session.scripted else f"observed in {SOURCES[session.source].label}",
            )


def _left_its_checkout(call: CallRow, session: RecentSession) -> bool:
    """A suite has one name in all of a repository's worktrees, so only the command shows a `cd` to another."""
    places = (
        locate(run.folder)
        for run in suites.find_runs(call.command or "", session.checkout)
        if run.folder != session.checkout
    )
    return any(
        place.is_git and place.checkout != session.checkout and place.root == locate(session.checkout).root
        for place in places
    )


def recorded(note: Note, root: str | None) -> Run:
    assert note.test
    return Run(
        suite=suites.runs_tests(note.test.command) or note.test.command,
        passed=note.test.passed,
        began=note.test.began or note.created_at,
        ended=note.created_at,
        branch=note.branch,
        elsewhere=root is not None and note.test.checkout != root,
        observed=note.test.observed,
        text=line(note.content, 700),
        citation=f"note {note.id}",
        source=author(note),
        untracked=note.test.untracked,
    )


def worth_telling(runs: list[Run], edited: list[work.ChangedFile]) -> list[Run]:
    """The first run, and each failure that no run ahead of it has repeated, settled or left behind."""
    standing: dict[str, Run] = {}
    unsettled = Unsettled(run.suite for run in runs if run.passed)
    for run in reversed(runs):
        for suite in [run.suite, *(unsettled.settle(run.suite) if run.passed else ())]:
            standing.pop(suite, None)
        standing[run.suite] = run
        unsettled.add(run.suite)

    def still_fails(run: Run) -> bool:
        there = (each for each in runs if (each.elsewhere, each.branch) == (run.elsewhere, run.branch))
        return not (run.passed or work.left_behind(run.ended, (each.ended for each in there if each.passed), edited))

    return [run for run in reversed(standing.values()) if run is runs[0] or still_fails(run)]

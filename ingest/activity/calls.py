"""Turns a tool call and its result into activity: commands, test runs, commits and changed files."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Protocol

from ingest.activity import changes, commits, failures, shell, suites, verdicts
from ingest.masking import redact
from ingest.records import Call, Commit, Rename, Result, Run, Step

MAX_COMMAND = 4_000
MAX_DESCRIPTION = 300
_OUTPUT_ENDS = 8_000
_OWN_READ = re.compile(r"\bmemcore(?:\.exe)?[\"']?\s+(?!test\b)[a-z-]")
_OWN_WRITE = re.compile(r"(memcore\s+(?:remember|memory\s+(?:add|edit))\s).+", re.DOTALL)


class Activity(Protocol):
    """A stored call, with the fields that `finish` fills in."""

    command: str | None
    folder: str | None
    suite: str | None
    renames: list[Rename] | None
    error: str | None
    paths: list[str] | None
    plan: list[Step] | None
    ok: bool | None
    exit_code: int | None
    passed: bool | None
    summary: str | None
    commits: list[Commit] | None
    ended_at: datetime | None


def set_command(call: Call, command: str, cwd: str, description: object = None) -> None:
    # The text of `memcore remember` and the like is cut, so that forgetting that note or memory leaves no copy here.
    call.command = redact(_OWN_WRITE.sub(r"\1…", command) if "memcore" in command else command)[:MAX_COMMAND]
    call.cwd, call.runs = redact(cwd), suites.find_runs(command, cwd) or None
    call.folder = call.cwd
    if isinstance(description, str) and not ("memcore" in command and _OWN_READ.search(command)):
        call.description = redact(description).strip()[:MAX_DESCRIPTION] or None
    if changes.may_change(command):
        _set_changes(call, shell.commands(command, cwd))


def _set_changes(call: Call | Activity, steps: list[shell.Command]) -> None:
    found = changes.find_changes(steps)
    call.paths, call.renames = found.paths or None, found.renames or None


def suite_of(runs: Iterable[Run], from_root: Callable[[str], str]) -> str | None:
    name = suites.suite_name(Run(run.suite, from_root(run.folder)) for run in runs)
    return name and name[:MAX_COMMAND]


def make_step(text: object, status: object, task: str | None = None) -> Step:
    return Step(redact(str(text or "")), redact(str(status or "")), task)


def absolute(path: str, cwd: str) -> str:
    return redact(shell.join(path, cwd))


def trim_output(output: str) -> str:
    """The two ends of long output, where runners and git say what happened, cut between lines."""
    if len(output) <= 2 * _OUTPUT_ENDS:
        return output
    return output[:_OUTPUT_ENDS].rpartition("\n")[0] + "\n" + output[-_OUTPUT_ENDS:].partition("\n")[2]


def finish(call: Activity, result: Result, from_root: Callable[[str], str]) -> None:
    """Record how a call ended. A client may report that twice; the first report stands.

    `from_root` gives a folder as seen from its worktree.
    """
    if result.follow_up and call.ok is not None and call.command and not call.summary:
        _read_output(call, call.command, result.output, from_root)
    if result.follow_up and result.ok is None:
        return
    if call.ok is not None:
        return
    if result.unfinished:  # Git may have printed its line while the rest of the command still runs.
        call.commits = _joined(call.commits, commits.printed(call.command or "", result.output))
        return
    call.ok, call.exit_code, call.ended_at = result.ok, result.exit_code, result.at
    call.paths = result.paths or call.paths
    if call.plan and result.task:
        call.plan = [Step(call.plan[0].text, call.plan[0].status, result.task)]
    if call.command is None:
        return
    _read_output(call, call.command, result.output, from_root)
    if result.sha or commits.makes_commit(call.command):
        call.commits = _joined(call.commits, commits.find_commits(call.command, result.output, result.ok, result.sha))


def _read_output(call: Activity, command: str, output: str, from_root: Callable[[str], str]) -> None:
    """Fill in how the tests went, and what went wrong."""
    if not call.suite and verdicts.reports_tests(output):
        runs = suites.scripted_runs(command, call.folder or "")
        call.suite = suite_of(runs, from_root)
    if call.suite:
        call.passed, call.summary = verdicts.judge_tests(output, suites.runners_exit(command, call.ok))
        if call.paths and not call.ok and call.passed is not None:
            _set_changes(call, suites.before_tests(command, call.folder or ""))
    if "memcore" in command and _OWN_READ.search(command):
        return  # The output of `memcore` itself is never stored.
    if call.ok is False or call.passed is False or call.summary == verdicts.REFUSED:
        call.error = failures.excerpt(output) or None
    else:
        call.error = failures.hidden_misuse(command, output)
    if call.error and not call.summary:
        call.summary = call.error


def _joined(earlier: list[Commit] | None, found: list[Commit]) -> list[Commit] | None:
    known = earlier or []
    return [*known, *(commit for commit in found if commit not in known and (commit.sha or not known))] or None

"""Turns a tool call and its result into activity: commands, test runs, commits and changed files."""

import re
from datetime import datetime
from typing import Protocol

from ingest.activity import commits, shell, suites, verdicts
from ingest.masking import redact
from ingest.records import Call, Commit, Result, Step

MAX_COMMAND = 4_000
_OUTPUT_ENDS = 8_000
_OWN_READ = re.compile(r"\bmemcore(?:\.exe)?[\"']?\s+(?!test\b)[a-z-]")
_OWN_WRITE = re.compile(r"(memcore\s+(?:remember|memory\s+(?:add|edit))\s).+", re.DOTALL)


class Activity(Protocol):
    """A stored call, with the fields that `finish` fills in."""

    command: str | None
    suite: str | None
    paths: list[str] | None
    plan: list[Step] | None
    ok: bool | None
    exit_code: int | None
    passed: bool | None
    summary: str | None
    commits: list[Commit] | None
    ended_at: datetime | None


def set_command(call: Call, command: str, cwd: str) -> None:
    # The text of `memcore remember` and the like is cut, so that forgetting that note or memory leaves no copy here.
    call.command = redact(_OWN_WRITE.sub(r"\1…", command) if "memcore" in command else command)[:MAX_COMMAND]
    call.cwd, call.runs = redact(cwd), suites.find_runs(command, cwd) or None


def make_step(text: object, status: object, task: str | None = None) -> Step:
    return Step(redact(str(text or "")), redact(str(status or "")), task)


def absolute(path: str, cwd: str) -> str:
    return redact(shell.join(path, cwd))


def trim_output(output: str) -> str:
    """The two ends of long output, where runners and git say what happened, cut between lines."""
    if len(output) <= 2 * _OUTPUT_ENDS:
        return output
    return output[:_OUTPUT_ENDS].rpartition("\n")[0] + "\n" + output[-_OUTPUT_ENDS:].partition("\n")[2]


def finish(call: Activity, result: Result) -> None:
    """Record how a call ended. A client may report that twice; the first report stands."""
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
    if call.suite:
        call.passed, call.summary = verdicts.judge_tests(result.output, suites.runners_exit(call.command, result.ok))
    # The output of `memcore` itself is never stored.
    if result.ok is False and not call.summary and not _OWN_READ.search(call.command):
        call.summary = shell.failure_excerpt(result.output)
    if result.sha or commits.makes_commit(call.command):
        call.commits = _joined(call.commits, commits.find_commits(call.command, result.output, result.ok, result.sha))


def _joined(earlier: list[Commit] | None, found: list[Commit]) -> list[Commit] | None:
    known = earlier or []
    return [*known, *(commit for commit in found if commit not in known and (commit.sha or not known))] or None

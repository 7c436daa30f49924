"""Turns a tool call and its result into activity: commands, test runs, commits and changed files."""

import ntpath
import posixpath
import re
from typing import Protocol

from ingest import shell
from ingest.records import Call, Commit, Result, Step
from ingest.redaction import redact

MAX_COMMAND = 4_000
_OUTPUT_ENDS = 8_000
_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\")


class Activity(Protocol):
    """A call as it is stored, with room for its outcome."""

    command: str | None
    suite: str | None
    paths: list[str] | None
    plan: list[Step] | None
    ok: bool | None
    exit_code: int | None
    passed: bool | None
    summary: str | None
    commits: list[Commit] | None


def set_command(call: Call, command: str, cwd: str) -> None:
    call.command = redact(command)[:MAX_COMMAND]
    suite = shell.runs_tests(command)
    # A suite is the same whether its path was given in full or from the working directory.
    call.suite = suite and redact(suite.replace(f" {cwd}/", " ") if cwd else suite)[:MAX_COMMAND]


def make_step(text: object, status: object, task: str | None = None) -> Step:
    return Step(redact(str(text or "")), redact(str(status or "")), task)


def absolute(path: str, cwd: str) -> str:
    """The path as the transcript's machine meant it, which may be another system than this one."""
    flavour = ntpath if _WINDOWS_PATH.match(cwd) or _WINDOWS_PATH.match(path) else posixpath
    return redact(flavour.normpath(flavour.join(cwd, path)))


def trim_output(output: str) -> str:
    """The two ends of long output, where runners and git say what happened, cut between lines."""
    if len(output) <= 2 * _OUTPUT_ENDS:
        return output
    return output[:_OUTPUT_ENDS].rpartition("\n")[0] + "\n" + output[-_OUTPUT_ENDS:].partition("\n")[2]


def finish(call: Activity, result: Result) -> None:
    """Record how a call ended. A client may report that twice; the first report stands."""
    if call.ok is not None:
        return
    call.ok, call.exit_code = result.ok, result.exit_code
    call.paths = result.paths or call.paths
    if call.plan and result.task:
        call.plan = [Step(call.plan[0].text, call.plan[0].status, result.task)]
    if call.command is None:
        return
    if call.suite:
        call.passed, call.summary = shell.judge_tests(result.output, result.ok)
    if result.ok is False and not call.summary:
        call.summary = shell.failure_excerpt(result.output)
    if result.sha or shell.makes_commit(call.command):
        call.commits = _commits(call.command, result) or None


def _commits(command: str, result: Result) -> list[Commit]:
    found = [Commit(sha, subject) for sha, subject in shell.find_commits(command, result.output)]
    if result.sha and not any(commit.sha for commit in found):
        return [Commit(redact(result.sha), found[0].subject if found else "")]
    # Without git's own line, only a command that succeeded shows that a commit was made.
    return [commit for commit in found if commit.sha or result.ok]

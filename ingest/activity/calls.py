"""Turns a tool call and its result into activity: commands, test runs, commits and changed files."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Protocol

from ingest.activity import changes, commits, failures, shell, suites, tickets, verdicts
from ingest.masking import redact
from ingest.records import Call, Commit, Intent, Move, Rename, Result, Run, Step, Ticket

MAX_COMMAND = 4_000
MAX_DESCRIPTION = 300
STOPPED = "cancelled, refused or interrupted"
"""The summary of such a command."""
_OUTPUT_ENDS = 8_000
_PATCHED = re.compile(r"^\*\*\* (?:(?:Update|Add|Delete) File|Move to): (.+)$", re.MULTILINE)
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
    moves: list[Move] | None
    tickets: list[Ticket] | None
    intent: Intent | None
    ended_at: datetime | None


def set_command(call: Call, command: str, cwd: str, description: object = None) -> None:
    # The text of `memcore remember` and the like is cut, so that forgetting that note or memory leaves no copy here.
    masked = redact(_OWN_WRITE.sub(r"\1…", command) if "memcore" in command else command)
    call.command, call.intent = masked[:MAX_COMMAND], _intent(masked, cwd)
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


def _intent(command: str, cwd: str) -> Intent | None:
    if not (("git" in command and commits.VERBS.search(command)) or tickets.PROGRAMS.search(command)):
        return None
    steps = shell.commands(command, redact(cwd))
    attempts, moves = commits.read_line(command, steps)
    submissions = tickets.read_line(steps)
    return Intent(attempts, moves, submissions) if attempts or moves or submissions else None


def set_tracker_call(call: Call, given: object) -> None:
    if isinstance(given, dict) and (submissions := tickets.read_tool(call.tool, given)):
        call.intent = Intent(submissions=submissions)


def make_step(text: object, status: object, task: str | None = None) -> Step:
    return Step(redact(str(text or "")), redact(str(status or "")), task)


def absolute(path: str, cwd: str) -> str:
    return redact(shell.join(path, cwd))


def patched(patch: str, cwd: str) -> list[str]:
    return [absolute(path.strip(), cwd) for path in _PATCHED.findall(patch)]


def trim_output(output: str) -> str:
    """The two ends of long output, where runners and git say what happened, cut between lines."""
    if len(output) <= 2 * _OUTPUT_ENDS:
        return output
    return output[:_OUTPUT_ENDS].rpartition("\n")[0] + "\n" + output[-_OUTPUT_ENDS:].partition("\n")[2]


def finish(call: Activity, result: Result, from_root: Callable[[str], str]) -> None:
    """Record how a call ended. A client may report that twice; the first report stands.

    `from_root` gives a folder as seen from its worktree.
    """
    if result.link:
        if all(ticket.url != result.link.url for ticket in call.tickets or ()):
            call.tickets = [*(call.tickets or ()), result.link]
        return
    if result.follow_up and call.ok is not None and call.command and not call.summary:
        _read_output(call, call.command, result.output, from_root)
    if result.follow_up and result.ok is None:
        return
    if call.ok is not None:
        return
    if result.unfinished:  # Git may have printed its line while the rest of the command still runs.
        if call.intent:
            call.commits = _joined(call.commits, commits.printed(call.intent.attempts, result.output))
            _add_tickets(call, tickets.outcome(call.intent.submissions, result.output, None))
        return
    call.ok, call.exit_code, call.ended_at = result.ok, result.exit_code, result.at
    call.paths = result.paths or call.paths
    if call.plan and result.task:
        call.plan = [Step(call.plan[0].text, call.plan[0].status, result.task)]
    if result.is_last and (call.intent or result.sha):
        _settle(call, call.intent or Intent(), result)
    if call.command is None:
        return
    if call.summary == STOPPED and result.ok is not None:
        call.summary = None
    _read_output(call, call.command, result.output, from_root)
    if result.stopped and not call.summary:
        call.summary = STOPPED


def _settle(call: Activity, intent: Intent, result: Result) -> None:
    """Leaves in the intent only the attempts of which the output says nothing."""
    made, unsure = commits.outcome(intent.attempts, result.output, result.ok, result.sha)
    call.commits = _joined(call.commits, made)
    call.moves = commits.moves_made(intent.moves, result.output, result.ok) or None
    _add_tickets(call, tickets.outcome(intent.submissions, result.output, result.ok))
    call.intent = Intent(unsure) if unsure else None


def _add_tickets(call: Activity, found: list[Ticket]) -> None:
    known = call.tickets or []
    call.tickets = [*known, *(ticket for ticket in found if ticket not in known)] or None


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
    hashes = {commit.sha[:7] for commit in known if commit.sha}
    return [*known, *(commit for commit in found if not known or (commit.sha and commit.sha[:7] not in hashes))] or None

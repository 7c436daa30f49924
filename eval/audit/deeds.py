"""The commits, pull requests and test runs that commands, their output and git's log show."""

import re
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from eval.audit.transcripts import Call

_QUOTED = re.compile(
    r"""<<-?\s*['"]?(\w+)['"]?(.*?)\n.*?^\s*\1\b|'[^']*'|"(?:\\.|[^"\\$]|\$(?!\(cat))*\"""", re.S | re.M
)
_START = (
    r"(?:^|[;&|(]|\b(?:do|then|time|env|timeout \S+|exec|rtk(?: test)?|npx|bunx(?: --bun)?) | -- )\s*(?:\w+=\S* +)*"
)
_COMMITS = re.compile(_START + r"git (?:-[Cc] \S+ |--\S+ )*(commit|merge|cherry-pick|revert|pull)(?![\w-])", re.M)
_PULL = re.compile(_START + r"gh pr (create|merge|review)\b(?: +(\d+))?", re.M)
_TESTS = re.compile(
    _START + r"(?:(?:go|cargo|bun|playwright|make) test|pytest|jest|vitest|gotestsum"
    r"|(?:mise|npm|pnpm|yarn|bun)(?: --?\S+(?: \S+)?)*(?: run)? test(?::\S+)?)(?![\w./-])",
    re.M,
)
_RUNS_A_TASK = re.compile(_START + r"(?:mise|npm|pnpm|yarn|bun|make|just)\b", re.M)
_VERDICT = re.compile(
    r"(?m)^(?:\[\S+\] )?(?:(?:ok|FAIL)\s+\S+\s+(?:[\d.]+s|\(cached\))|Ran \d+ tests? across|Tests: .*\d+ total"
    r"|test result: |DONE \d+ tests)"
)
_TROUBLE = re.compile(r"nothing (added )?to commit|no changes added|fatal:|script failed")
_UNWATCHED_SECONDS = 120
"""How long a command whose end the transcript lacks is taken to have run."""
ACTIONS = {"create": "opened", "merge": "merged", "review": "reviewed"}


@dataclass(frozen=True)
class Deed:
    names: frozenset[str]
    """A stored fact is this deed if it bears any of these."""
    call: Call
    required: bool


@dataclass(frozen=True)
class Logged:
    sha: str
    times: tuple[int, int]
    """When it was authored, which a rebase keeps, and when committed, which an amendment renews."""
    is_merge: bool
    subject: str


def _code(call: Call) -> str:
    """The command without its strings and here-documents."""
    return _QUOTED.sub(lambda found: f"_{found[2] or ''}", call.command)


def git_log(checkout: Path) -> list[Logged]:
    command = ["git", "log", "--all", "--format=%H%x00%at%x00%ct%x00%P%x00%s"]
    log = subprocess.run(command, cwd=checkout, capture_output=True, check=True).stdout.decode(errors="replace")
    rows = (line.split("\0") for line in log.split("\n") if line)
    return [Logged(sha, (int(at), int(ct)), " " in parents, subject) for sha, at, ct, parents, subject in rows]


def commit_names(sha: str | None, subject: str | None) -> frozenset[str]:
    return frozenset(name for name in ((sha or "")[:7], (subject or "").strip()) if name)


def _made(call: Call, verbs: list[str], log: list[Logged]) -> Iterator[frozenset[str]]:
    """By git's own announcement; else by a log, printed or asked for, that has the command's message or its merge."""
    announced = re.findall(r"(?m)^\[[^\]\n]+ ([0-9a-f]{7,})\] (.*)", call.output)
    yield from (commit_names(sha, subject) for sha, subject in announced)
    if not verbs or call.refused:
        return
    subjects = {subject.strip() for _, subject in announced}
    began = int(call.at.timestamp())
    ended = call.ended.timestamp() if call.ended and not call.running else began + _UNWATCHED_SECONDS
    during = [commit for commit in log if any(began <= time <= ended for time in commit.times)]
    listed = re.findall(r"(?m)^([0-9a-f]{7,}) (?:\(.*?\) )?(.+)", call.output)
    for sha, subject in [*((commit.sha, commit.subject) for commit in during), *listed]:
        if subject not in subjects and re.search(rf"(?m)(?:^|['\"]){re.escape(subject)}(?:$|['\"])", call.command):
            subjects.add(subject)
            yield commit_names(sha, subject)
    merges = [commit for commit in during if commit.is_merge and commit.subject not in subjects]
    if merges and ("Merge made by" in call.output or ("commit" in verbs and not subjects)):
        yield commit_names(merges[0].sha, merges[0].subject)
    elif "Merge made by" in call.output:
        yield frozenset({call.at.isoformat()})


def commits(calls: Iterable[Call], log: list[Logged]) -> list[Deed]:
    """A commit and its amendments are one deed. One that a script made, or that nothing confirms, is not required."""
    deeds: list[Deed] = []
    for call in calls:
        verbs = _COMMITS.findall(code := _code(call))
        made = [Deed(names, call, call.required and bool(verbs)) for names in _made(call, verbs, log)]
        if not made and "commit" in verbs and call.ended and not call.failed and not _TROUBLE.search(call.output):
            made = [Deed(frozenset({call.at.isoformat()}), call, required=False)]
        for deed in made:
            if "--amend" in code and (earlier := _amended(deed, deeds)):
                deeds[deeds.index(earlier)] = replace(earlier, names=earlier.names | deed.names)
            elif all(deed.names != known.names for known in deeds):  # An attempt and its retry may show one commit.
                deeds.append(deed)
    return deeds


def _amended(amendment: Deed, deeds: list[Deed]) -> Deed | None:
    """The last commit with the same subject, or else the session's last."""
    namesakes = [deed for deed in deeds if deed.names & amendment.names]
    earlier = namesakes or [deed for deed in deeds if deed.call.file == amendment.call.file]
    return earlier[-1] if earlier else None


def pull_requests(calls: Iterable[Call]) -> Iterator[Deed]:
    for call in calls:
        for verb, given in _PULL.findall(_code(call)):
            printed = re.findall(r"/pull/(\d+)", call.output)
            if (given or printed) and call.ended and not call.failed and "already exists" not in call.output:
                certain = "--auto" not in call.command  # It may only schedule the merge.
                yield Deed(frozenset({f"{ACTIONS[verb]} {given or printed[-1]}"}), call, call.required and certain)


def test_runs(calls: Iterable[Call]) -> Iterator[Deed]:
    """A call that was refused or never answered may be stored as a run, but need not be. So may a commit hook's run."""
    for call in calls:
        code = _code(call)
        if "--listTests" in code:
            continue
        if _TESTS.search(code) or (_RUNS_A_TASK.search(code) and _VERDICT.search(call.output)):
            yield Deed(frozenset({call.at.isoformat()}), call, call.required and call.ended is not None)
        elif _COMMITS.search(code) and _VERDICT.search(call.output):
            yield Deed(frozenset({call.at.isoformat()}), call, required=False)

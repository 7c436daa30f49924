"""Which commits a shell command asks for, which of them it made, and where else it took HEAD."""

import re
from datetime import datetime
from itertools import pairwise

from msgspec import structs

from ingest.activity import shell
from ingest.masking import redact
from ingest.records import Attempt, Commit, Move

VERBS = re.compile(r"\s(?:commit|revert|cherry-pick|merge|pull|reset|checkout|switch)(?![\w/-])")
"""A line without one of these words need not be parsed."""

_COMMIT_LINE = re.compile(
    r"^\[([^\s\]]{1,200}(?: [^\]\n]{1,60}?)?) ([0-9a-f]{7,64})\] (.*)(?:\n(?: Author: .*\n)? Date: (.*))?", re.M
)
_LOG_LINE = re.compile(r"^(?:\* )?([0-9a-f]{7,64}) (.*)", re.M)
_TOTALS = re.compile(r"^ ?(?:\d+ files? changed|(?:create|delete) mode \d{6} )", re.M)
_PRINTS_TOTALS = re.compile(r"\b(?:diff|show|log|pull|merge|stash)\b|--(?:short)?stat")
_MERGE_MADE = re.compile(r"^Merge made by ", re.M)
_PROXY_OK = re.compile(r"^ok ✓.*\s*\Z", re.M)
_PROXY_FAILED = re.compile(r"^FAILED: ", re.M)
"""`rtk git` prints one of these in place of git's line, and exits with 0 either way."""
_NOW_AT = re.compile(r"^HEAD is now at ([0-9a-f]{7,64}) ", re.M)
_QUIET = re.compile(r"--quiet$|-[asnv]*q")
_SILENCED = re.compile(r"commit\b[^\n|;]{0,500}?(?<!2)> ?/dev/null")
_NO_COMMIT = re.compile(
    r"^(?:(?:ok \()?nothing (?:added )?to commit|no changes added to commit|Aborting commit|Author identity unknown"
    r"|fatal: not a git repo|无文件要提交|нечего коммитить)",
    re.M,
)
_MAKES_NONE = {"--dry-run", "--help", "-h", "--abort", "--quit", "--no-commit", "--squash", "--ff-only", "--rebase"}
_REVISION = re.compile(r"(?:HEAD|@)(?:~\d{0,4}|\^)+|[0-9a-f]{7,64}")


def read_line(command: str, steps: list[shell.Command]) -> tuple[list[Attempt], list[Move]]:
    """The commits that a masked line asks for, and its resets and changes of branch."""
    attempts: list[Attempt] = []
    moves: list[Move] = []
    piped_messages = _piped_messages(command)
    for at, step in enumerate(steps):
        words = shell.git_words(step.words)
        if not words:
            continue
        if _commits(words):
            merges = words[0] in ("merge", "pull")
            commit = Commit(
                None, _subject(words, piped_messages), "--amend" in words, merges, folder=shell.git_folder(step)
            )
            attempts.append(
                Attempt(
                    commit,
                    quiet=any(map(_QUIET.match, words)) or bool(_SILENCED.search(command)),
                    decides=decides_status(steps, at),
                    before_status=step.then == "&&" and any(s.words[:2] == ["git", "status"] for s in steps[at:]),
                    owns_totals=not _PRINTS_TOTALS.search(" ".join(w for s in steps for w in s.words if " " not in w)),
                )
            )
        elif (target := _target(words)) is not None:
            moves.append(Move(target, shell.git_folder(step), len(attempts)))
    return attempts, moves


def decides_status(steps: list[shell.Command], at: int) -> bool:
    """Whether the line would have failed had this step failed."""
    if steps[-1].then == "&" or (at and steps[at - 1].then == "||"):
        return False
    after = [step.then for step in steps[at:-1]]
    return after[:1] != ["|"] and set(after) <= {"&&", "|"}


def _commits(words: list[str]) -> bool:
    copies = words[0] in ("revert", "cherry-pick") and "-n" not in words
    return (copies or words[0] in ("commit", "merge", "pull")) and _MAKES_NONE.isdisjoint(words)


def _target(words: list[str]) -> str | None:
    """The revision that a reset goes to, or "" for a change of branch. None if HEAD stays, or takes its past along."""
    named = [word for word in words[1:] if not word.startswith("-")]
    if len(named) != 1 or "--" in words:
        return None
    if words[0] == "reset":
        is_revision = _REVISION.fullmatch(named[0]) or not {"--hard", "--soft", "--mixed", "--keep"}.isdisjoint(words)
        return named[0] if is_revision and named[0] != "HEAD" else None
    switches = words[0] == "switch" or (words[0] == "checkout" and not re.search(r"\.[a-z]*$", named[0]))
    return "" if switches and {"-b", "-B", "-c", "-C", "--create"}.isdisjoint(words) else None


def _piped_messages(command: str) -> list[str]:
    """The first line of each heredoc that is given to `git commit -F -`."""
    return re.findall(r"commit\b[^\n]{0,300}?(?:-[aqsnv]*F ?|--file[= ])(?:-|/dev/stdin)[^\n]*\n\s*([^\n]*)", command)


def _subject(words: list[str], piped_messages: list[str]) -> str:
    """The first line of the message, if the command spells it out."""
    for word, following in pairwise([*words, ""]) if words[0] in ("commit", "merge") else ():
        if option := re.fullmatch(r"(?:-[aqsnv]*m|--message=?)(.*)", word, re.S):
            message = option[1] or following
            if message.startswith("$(cat") and "<<" in message:
                message = message.partition("\n")[2]
            elif re.fullmatch(r"\$(?:\w+|[({].*[)}])", message):
                return ""
            return redact(message).strip().partition("\n")[0].strip()
        if piped_messages and re.match(r"(?:-[aqsnv]*F|--file=?)(?:-|/dev/stdin)", word + following):
            return piped_messages.pop(0).strip()
    return ""


def printed(attempts: list[Attempt], output: str) -> list[Commit]:
    """The commits that git itself announced."""
    return [commit for _, commit in _announced(attempts, shell.ends(output))]


def _announced(attempts: list[Attempt], text: str) -> list[tuple[Attempt, Commit]]:
    """Each of git's lines with the step that printed it: the one with its subject, or else the next that may have."""
    found = []
    loud = [attempt for attempt in attempts if not attempt.commit.merges and not attempt.quiet] or attempts
    waiting = list(loud)
    for where, sha, title, date in _COMMIT_LINE.findall(text) if attempts else ():
        subject = redact(title).strip()
        fitting = [a for a in waiting if a.commit.subject and subject.startswith(a.commit.subject)]
        fitting = fitting or [a for a in waiting if not a.commit.subject] or waiting
        attempt = fitting[0] if fitting else loud[-1]  # A cherry-pick or a loop prints several.
        waiting = [other for other in waiting if other is not attempt]
        branch = None if "HEAD" in where.split() else redact(re.split(r"[ （]", where)[0])
        found.append(
            (
                attempt,
                structs.replace(attempt.commit, sha=sha, subject=subject, branch=branch, authored=_unix_time(date)),
            )
        )
    return found


def _unix_time(date: str) -> int | None:
    try:
        return int(datetime.strptime(date.strip(), "%a %b %d %H:%M:%S %Y %z").timestamp())
    except ValueError:
        return None


def outcome(
    attempts: list[Attempt], output: str, exit_ok: bool | None, sha: str | None = None
) -> tuple[list[Commit], list[Attempt]]:
    """The commits that were made, and the attempts of which only the repository can tell.

    `sha` is one that the client itself saw being made.
    """
    text = shell.ends(output)
    announced = _announced(attempts, text)
    refusal, merges = _NO_COMMIT.search(text), len(_MERGE_MADE.findall(text))
    made: list[Commit] = []
    unsure: list[Attempt] = []
    for attempt in attempts:
        commit = attempt.commit
        # A later `git status` prints a refusal's words too, but after `&&` it runs only if the commit worked.
        refused = None if attempt.before_status else refusal
        if own := [line for author, line in announced if author is attempt]:
            made += own
        elif commit.merges and merges:
            merges -= 1
            made.append(commit)
        elif logged := _logged(commit.subject, text[: refused.start()] if refused else text):
            made.append(structs.replace(commit, sha=logged))
        elif sha and not announced and attempt is attempts[-1] and not commit.merges:
            made.append(structs.replace(commit, sha=redact(sha)))
        elif not refused and not commit.merges and _shows_success(attempt, text, exit_ok, alone=len(attempts) == 1):
            made.append(commit)
        elif commit.subject or commit.merges:
            unsure.append(attempt)
    if sha and not attempts:
        made.append(Commit(redact(sha), ""))
    return made, unsure


def _logged(subject: str, text: str) -> str | None:
    """The hash that a later `git log --oneline` shows for this subject."""
    return next(
        (sha for sha, rest in _LOG_LINE.findall(text) if subject and redact(rest).strip().endswith(subject)), None
    )


def _shows_success(attempt: Attempt, text: str, exit_ok: bool | None, *, alone: bool) -> bool:
    # Cut off by `tail`, git's line may be gone while the totals under it are left.
    if alone and attempt.owns_totals and _TOTALS.search(text):
        return True
    if not exit_ok or _PROXY_FAILED.search(text):
        return False
    return attempt.decides and (attempt.quiet or bool(_PROXY_OK.search(text)))


def moves_made(moves: list[Move], output: str, exit_ok: bool | None) -> list[Move]:
    """A reset to a name, such as `origin/main`, gets the hash that git printed for it."""
    reached = iter(_NOW_AT.findall(output))
    made = []
    for move in moves:
        sha = next(reached, None) if move.to else None
        if sha or exit_ok:
            made.append(structs.replace(move, to=sha) if sha and not _REVISION.fullmatch(move.to) else move)
    return made

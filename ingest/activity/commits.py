"""Which commits a shell command made."""

import re
from itertools import pairwise

from ingest.activity import shell
from ingest.masking import redact
from ingest.records import Commit

_COMMIT_LINE = re.compile(r"^\[[^\s\]]{1,200}(?: [^\]\n]{1,60}?)? ([0-9a-f]{7,64})\] (.*)", re.M)
_LOG_LINE = re.compile(r"^(?:\* )?([0-9a-f]{7,64}) (.*)", re.M)
_TOTALS = re.compile(r"^ ?(?:\d+ files? changed|(?:create|delete) mode \d{6} )", re.M)
_QUIET = re.compile(r"--quiet$|-[asnv]*q")
_SILENCED = re.compile(r"commit\b[^\n|;]{0,500}?(?<!2)> ?/dev/null")
_NO_COMMIT = re.compile(
    r"^(?:nothing (?:added )?to commit|no changes added to commit|Aborting commit|Author identity unknown"
    r"|fatal: not a git repo|无文件要提交|нечего коммитить)",
    re.M,
)


def _commits(step: shell.Command) -> bool:
    words = shell.git_words(step.words) or [""]
    verb_commits = words[0] == "commit" or (words[0] in ("revert", "cherry-pick") and "-n" not in words)
    return verb_commits and {"--dry-run", "--help", "-h", "--abort", "--quit", "--no-commit"}.isdisjoint(words)


def _committing(command: str) -> list[list[str]]:
    if "git" not in command or not ("commit" in command or "revert" in command or "cherry-pick" in command):
        return []
    return [shell.git_words(step.words) for step in shell.commands(command) if _commits(step)]


def makes_commit(command: str) -> bool:
    """Whether `command` asks git for a new commit."""
    return any(_committing(command))


def commit_subject(command: str) -> str | None:
    """The first line of the message that `command` gives to `git commit`."""
    words = next((words for words in _committing(command) if words[0] == "commit"), [])
    for word, following in pairwise([*words, ""]):
        if option := re.fullmatch(r"(?:-[aqsnv]*m|--message=?)(.*)", word, re.S):
            message = option[1] or following
            if message.startswith("$(cat") and "<<" in message:
                message = message.partition("\n")[2]
            elif re.fullmatch(r"\$(?:\w+|[({].*[)}])", message):
                return None
        elif re.fullmatch(r"-[aqsnv]*F-|--file=?-", word if word.endswith("-") else word + following):
            message = command.partition("commit")[2].partition("<<")[2].partition("\n")[2]
        else:
            continue
        return redact(message).strip().partition("\n")[0].strip() or None
    return None


def printed(command: str, output: str) -> list[Commit]:
    """The commits that git itself announced."""
    amends = ["--amend" in words for words in _committing(command)]
    lines = _COMMIT_LINE.findall(shell.ends(output)) if amends else []
    # If there are more or fewer lines than commit commands, pair them from the end.
    amends = ([False] * len(lines) + amends)[len(amends) :]
    return [Commit(made, redact(title).strip(), flag) for (made, title), flag in zip(lines, amends, strict=True)]


def find_commits(command: str, output: str, exit_ok: bool | None, sha: str | None = None) -> list[Commit]:
    """The commits that `command` made. `sha` is one that the client itself saw being made."""
    if announced := printed(command, output):
        return announced
    text, subject = shell.ends(output), commit_subject(command) or ""
    # A later `git status` prints a refusal's words too, but after `&&` it runs only if the commit worked.
    refusal = None if re.search(r"&&\s*git status", command.partition("commit")[2]) else _NO_COMMIT.search(text)
    logged = _LOG_LINE.finditer(text, 0, refusal.start() if refusal else len(text))
    sha = next((line[1] for line in logged if subject and redact(line[2]).strip().endswith(subject)), sha)
    # Cut off by `tail`, git's line may be gone while the totals under it are left.
    totals = _TOTALS.search(text) and not re.search(
        r"\b(?:diff|show|log|pull|stash)\b|--(?:short)?stat", command.replace(subject, "")
    )
    if sha or (not refusal and (totals or (exit_ok and _success_shows_commit(command)))):
        amends = any("--amend" in words for words in _committing(command)[:1])
        return [Commit(sha and redact(sha), subject, amends)]
    return []


def _success_shows_commit(command: str) -> bool:
    """Whether git was told to print no line, and the command would have failed had the commit failed."""
    steps = shell.commands(command)
    at = next((at for at, step in enumerate(steps) if _commits(step)), None)
    if at is None or steps[-1].then == "&" or (at and steps[at - 1].then == "||"):
        return False
    quiet = any(map(_QUIET.match, steps[at].words)) or _SILENCED.search(command)
    after = [step.then for step in steps[at:-1]]
    return bool(quiet) and after[:1] != ["|"] and set(after) <= {"&&", "|"}

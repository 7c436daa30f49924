"""Runs git, read-only. A machine without git gets None for every question."""

import os
import shlex
import subprocess
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from ingest.masking import redact
from memory_core.base.text import printable, quote

_TIMEOUT = 10
_SETTINGS = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
"""Where the user's settings are, and so which repositories they trust."""
_LOG_FORMAT = "--format=%H,%at,%ct,%P,%s"


def git(folder: str, *arguments: str, stdin: str = "") -> str | None:
    """What the command printed, or None if it failed."""
    done = _run(folder, *arguments, stdin=stdin)
    return done.stdout if done and done.returncode == 0 else None


class Refusal(Struct):
    cause: str
    remedy: str


def refusal(checkout: str) -> Refusal | None:
    """Why git will not read the repository in this folder. None if it does, or if either of the two is missing."""
    if not os.path.exists(os.path.join(checkout, ".git")):
        return None
    if not (done := _run(checkout, "rev-parse", "--git-dir")) or done.returncode == 0:
        return None
    if "safe.directory" in done.stderr:
        command = f"git config --global --add safe.directory {shlex.quote(Path(checkout).as_posix())}"
        return Refusal("it belongs to another user", f"If its owner is trusted, `{printable(command)}` allows it.")
    return Refusal(quote(redact(done.stderr), 200), "Mend that, so that `git status` works there.")


def _run(folder: str, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str] | None:
    # A hook or a test runner may have pointed git at another repository.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or name in _SETTINGS}
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false"]
    try:
        return subprocess.run(
            [*command, "-C", folder, *arguments],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=env | {"LC_ALL": "C", "GIT_NO_LAZY_FETCH": "1"},
            timeout=_TIMEOUT,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None


def lacks(folder: str, commit: str) -> bool:
    """True only if git says that the repository has no such commit, on any branch or none."""
    return (git(folder, "cat-file", "--batch-check", stdin=commit + "\n") or "").endswith(" missing\n")


class Logged(Struct, gc=False):
    sha: str
    authored: int
    committed: int
    is_merge: bool
    unmasked_subject: str

    @property
    def subject(self) -> str:
        return redact(self.unmasked_subject)


def commits_since(folder: str, since: datetime) -> list[Logged]:
    """The commits of every branch, and those that only a reflog still holds, newest first."""
    log = git(folder, "log", "--all", "--reflog", "-z", f"--since={since.isoformat()}", _LOG_FORMAT, "--")
    return _logged(log or "")


def _logged(log: str) -> list[Logged]:
    rows = (row.split(",", 4) for row in log.split("\0") if row)
    return [
        Logged(sha, int(authored or 0), int(committed or 0), " " in parents, subject)
        for sha, authored, committed, parents, subject in rows
    ]


def commits_between(folder: str, old: str, new: str) -> list[Logged] | None:
    """Those that `new` has and `old` lacks, newest first. None if git does not know both."""
    log = git(folder, "log", "-z", _LOG_FORMAT, "--end-of-options", f"{old}..{new}", "--")
    return None if log is None else _logged(log)


def root_commit(folder: str) -> str | None:
    roots = git(folder, "rev-list", "--max-parents=0", "--first-parent", "HEAD")
    return roots.split()[-1] if roots else None

"""A staged history's repository as it stood at earlier times, by its commits' times."""

import os
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

MAIN = "main"
_MERGED_BRANCH = re.compile(r"Merge pull request #\d+ from [^/\s]+/(\S+)")


def git(folder: Path, *arguments: str, feed: str = "", at: datetime | None = None) -> str:
    dated = {"GIT_COMMITTER_DATE": at.isoformat()} if at else {}
    command = ["git", "-c", "user.name=replay", "-c", "user.email=replay@example.com", *arguments]
    return subprocess.check_output(
        command, cwd=folder, input=feed, env=os.environ | dated, encoding="utf-8", errors="replace"
    )


@dataclass(frozen=True)
class Commit:
    sha: str
    time: int
    parents: list[str]
    message: str


class Past:
    def __init__(self, checkout: Path) -> None:
        self.checkout = checkout
        self.commits: dict[str, Commit] = {}
        self._tips: dict[str, str] = {}
        self._files: dict[str, dict[str, str]] = {}
        for entry in git(checkout, "log", "--all", "-z", "--format=%H,%ct,%P,%B").split("\0")[:-1]:
            sha, time, parents, message = entry.split(",", 3)
            self.commits[sha] = commit = Commit(sha, int(time), parents.split(), message)
            if (merged := _MERGED_BRANCH.match(message)) and len(commit.parents) == 2 and merged[1] != MAIN:
                self._tips.setdefault(merged[1], commit.parents[1])  # Most branches are deleted once merged.
        for prefix, depth in (("refs/heads", 2), ("refs/remotes/origin", 3)):
            for row in git(
                checkout, "for-each-ref", f"--format=%(refname:lstrip={depth}) %(objectname)", prefix
            ).splitlines():
                branch, sha = row.split()
                self._tips[branch] = sha
        self._tips.setdefault(MAIN, git(checkout, "rev-parse", "HEAD").strip())

    def tip(self, branch: str, at: datetime) -> Commit:
        """Main stands in for a branch of which git has no trace, and the first commit for the time before it."""
        commit = self.commits[self._tips.get(branch, self._tips[MAIN])]
        while commit.time > at.timestamp() and commit.parents:
            commit = self.commits[commit.parents[0]]
        return commit

    def ancestry(self, tip: Commit) -> list[Commit]:
        found, waiting = {}, [tip.sha]
        while waiting:
            if (sha := waiting.pop()) not in found:
                found[sha] = self.commits[sha]
                waiting += found[sha].parents
        return list(found.values())

    def files(self, commit: Commit) -> dict[str, str]:
        """Each path with the id of its content."""
        if commit.sha not in self._files:
            rows = (row.split("\t", 1) for row in git(self.checkout, "ls-tree", "-rz", commit.sha).split("\0")[:-1])
            self._files[commit.sha] = {path: entry.split()[2] for entry, path in rows}
        return self._files[commit.sha]

    def check_out(self, folder: Path, branch: str, others: Iterable[str], at: datetime) -> None:
        """Makes or moves a clone that borrows the objects. A file that it writes gets its commit's time."""
        if not (folder / ".git").exists():
            self._clone(folder)
        tip, began = self.tip(branch, at), folder / ".git/replay-began"
        began.touch()
        git(folder, "checkout", "-qf", "-B", branch, tip.sha, at=at)
        refs = {f"refs/heads/{name}": name for name in {MAIN, *others} - {branch} if name in self._tips}
        refs[f"refs/remotes/origin/{MAIN}"] = MAIN
        updates = "".join(f"update {ref} {self.tip(name, at).sha}\n" for ref, name in refs.items())
        git(folder, "update-ref", "--stdin", feed=updates, at=at)
        since = began.stat().st_mtime_ns
        for name in self.files(tip):
            if (folder / name).is_file() and (folder / name).stat().st_mtime_ns >= since:
                os.utime(folder / name, (tip.time, tip.time))
        lost = [name for name, sha in self.files(tip).items() if sha in self._lost]
        git(folder, "update-index", "-q", "--refresh", "--assume-unchanged", "--", *lost)

    @cached_property
    def _lost(self) -> list[str]:
        """The contents that a partial copy of a repository lacks. A clone has an empty file for each."""
        objects = git(self.checkout, "rev-list", "--all", "--objects", "--quiet", "--missing=print")
        return [row.removeprefix("?") for row in objects.split()]

    def _clone(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        git(folder, "init", "-q", "-b", MAIN)
        (folder / ".git/objects/info/alternates").write_text(f"{self.checkout}/.git/objects\n", encoding="utf-8")
        empty = git(folder, "hash-object", "-w", "--stdin").strip()
        git(folder, "update-ref", "--stdin", feed="".join(f"create refs/replace/{sha} {empty}\n" for sha in self._lost))
        (folder / ".git/info/exclude").write_text("*worktrees/\n", encoding="utf-8")
        remote = git(self.checkout, "config", "--default", "https://example.com/replay", "remote.origin.url")
        git(folder, "remote", "add", "origin", remote.strip())
        git(folder, "symbolic-ref", "refs/remotes/origin/HEAD", f"refs/remotes/origin/{MAIN}")

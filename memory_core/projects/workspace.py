"""A project's folder as it is now: its files and, if there is git, its history."""

import hashlib
import os
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Literal

from ingest.redaction import redact
from memory_core.projects.git import git

_RECENT_COMMITS = 300
_MAX_WALKED = 30_000
_MAX_HASHED = 16 << 20
_GENERATED = re.compile(
    r"(?:^|/)(?:\.git|\.?venv|node_modules|__pycache__|\.\w+_cache|\.tox|\.hypothesis|\.gradle|\.claude|target|build|dist"
    r"|htmlcov|coverage|\.coverage|\.DS_Store)(?:/|$)"
)


@dataclass(frozen=True)
class Commit:
    sha: str
    time: int
    subject: str
    reverts: list[str]


@dataclass
class GitStatus:
    branch: str | None = None
    head: str | None = None
    dirty: list[str] = field(default_factory=list)
    untracked: set[str] = field(default_factory=set)


class Workspace:
    """Looks once. Paths are relative to `root`, with forward slashes."""

    def __init__(self, root: str) -> None:
        self.root = root
        # Git takes a moment on a large tree, so it runs while the caller reads the database.
        pool = ThreadPoolExecutor(3)
        self._status = pool.submit(git, root, "status", "--porcelain=v2", "--branch", "-z", "--no-renames", "-uall")
        self._log = pool.submit(git, root, "log", f"-{_RECENT_COMMITS}", "-z", "--format=%H %ct %B", "HEAD", "--")
        self._tracked = pool.submit(git, root, "ls-files", "-z")
        pool.shutdown(wait=False)

    @cached_property
    def status(self) -> GitStatus | None:
        """None without git, or outside a repository."""
        if (printed := self._status.result()) is None or not os.path.exists(os.path.join(self.root, ".git")):
            return None
        status = GitStatus()
        for entry in filter(None, printed.split("\0")):
            if entry.startswith("# branch.oid ") and not entry.endswith("(initial)"):
                status.head = entry.split()[2]
            elif entry.startswith("# branch.head ") and not entry.endswith("(detached)"):
                status.branch = redact(entry.split(" ", 2)[2])
            elif entry[0] in "1u":
                status.dirty.append(entry.split(" ", 8 if entry[0] == "1" else 10)[-1])
            elif entry[0] == "?" and not _GENERATED.search(entry[2:]):
                status.dirty.append(entry[2:])
                status.untracked.add(entry[2:])
        return status

    @cached_property
    def commits(self) -> list[Commit]:
        """The latest of this branch, newest first."""
        found = []
        for entry in filter(None, (self._log.result() or "").split("\0")) if self.status else ():
            sha, time, message = [*entry.split(" ", 2), ""][:3]
            reverts = re.findall(r"This reverts commit ([0-9a-f]{7,64})", message)
            found.append(Commit(sha, int(time), redact(message.partition("\n")[0]), reverts))
        return found

    def standing(self, sha: str) -> Literal["present", "reverted", "elsewhere", "unknown"]:
        """Whether a commit is in effect on this branch."""
        if not (self.status and re.fullmatch(r"[0-9a-f]{4,64}", sha)):
            return "unknown"
        for commit in self.commits:
            if (
                any(r.startswith(sha) or sha.startswith(r) for r in commit.reverts)
                and self.standing(commit.sha) == "present"
            ):
                return "reverted"
            if commit.sha.startswith(sha):
                return "present"
        if git(self.root, "cat-file", "-e", sha + "^{commit}") is None:
            return "unknown"
        if git(self.root, "merge-base", "--is-ancestor", sha, "HEAD") is None:
            return "elsewhere"
        reverted = git(self.root, "log", "-1", "--format=%H", f"--grep=This reverts commit {sha}", f"{sha}..HEAD", "--")
        return "reverted" if reverted and self.standing(reverted.strip()) == "present" else "present"

    @cached_property
    def files(self) -> list[str] | None:
        """What is tracked or new and not ignored. None if, without git, there is too much to walk."""
        if self.status:
            return [*filter(None, (self._tracked.result() or "").split("\0")), *self.status.untracked]
        found: list[str] = []
        for seen, (folder, folders, names) in enumerate(os.walk(self.root)):
            folders[:] = [name for name in folders if not _GENERATED.search(name)]
            prefix = os.path.relpath(folder, self.root).replace(os.sep, "/") + "/"
            found += [prefix.removeprefix("./") + name for name in names if not _GENERATED.search(name)]
            if len(found) + seen > _MAX_WALKED:
                return None
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for path in self.files or ():
            names[path.rpartition("/")[2]].append(path)
        return names

    def resolve(self, name: str) -> str | None:
        """The file or folder that a path, or the end of just one path, names."""
        if os.path.lexists(self.path(name)):
            return name
        ending = [path for path in self._by_name.get(name.rpartition("/")[2], ()) if path.endswith("/" + name)]
        return ending[0] if len(ending) == 1 else None

    def has_namesake(self, name: str) -> bool:
        return name in self._by_name

    def path(self, name: str) -> str:
        return os.path.join(self.root, name)

    def modified(self, name: str) -> float | None:
        try:
            return os.lstat(self.path(name)).st_mtime
        except (OSError, ValueError):
            return None

    def fingerprint(self, name: str) -> str | None:
        """Equal for equal content, whatever the line ends. None if the file is missing."""
        path = self.path(name)
        try:
            if not os.path.isfile(path) or os.path.getsize(path) > _MAX_HASHED:
                return "folder" if os.path.isdir(path) else f"{os.stat(path).st_size} bytes at {os.stat(path).st_mtime}"
            with open(path, "rb") as file:
                return hashlib.sha256(file.read().replace(b"\r\n", b"\n")).hexdigest()[:24]
        except (OSError, ValueError):
            return None

    @cached_property
    def _times(self) -> list[tuple[float, str]]:
        """When each file was last written, latest first. A deleted one has its folder's time."""
        times, prefix = [], os.path.join(self.root, "")
        for name in self.files or ():
            try:
                times.append((os.lstat(prefix + name).st_mtime, name))
            except OSError:
                times.append((self._folder_time(name), name))
        return sorted(times, reverse=True)

    def changed_after(self, at: datetime) -> list[str] | None:
        """The files written or deleted since; None if that cannot be told."""
        if self.files is None:
            return None
        since = at.timestamp() + 0.001  # Transcripts cut their times to the millisecond.
        changed = [name for time, name in self._times if time > since]
        if self.status and not changed:
            deleted = git(
                self.root,
                "diff",
                "--name-only",
                "-z",
                "--no-renames",
                "--diff-filter=D",
                f"HEAD@{{{int(since) - 1} +0000}}",
                "--",
            )
            changed = [name for name in (deleted or "").split("\0") if name and self._folder_time(name) > since]
        elif not changed:  # Without git, only its folder's time shows that a file was deleted.
            folders = {name.rpartition("/")[0] for name in self.files}
            changed = [f"{folder or '.'}/" for folder in folders if (self.modified(folder) or 0) > since]
        return changed

    def _folder_time(self, name: str) -> float:
        """When the nearest folder above that still exists last gained or lost an entry."""
        folder = name.rpartition("/")[0]
        return self.modified(folder) or (self._folder_time(folder) if folder else 0)

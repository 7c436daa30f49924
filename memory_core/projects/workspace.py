"""A project's folder as it is now: its files and, if there is git, its history."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Literal

from ingest.masking import redact
from memory_core.projects.git import git

_RECENT_COMMITS = 300
_TICK = 0.001  # Transcripts cut their times to the millisecond.
_MAX_WALKED = 30_000
_MAX_HASHED = 16 << 20
_GENERATED = re.compile(
    r"(?:^|/)(?:\.git|\.?venv|node_modules|__pycache__|\.\w+_cache|\.tox|\.hypothesis|\.gradle|\.claude|target|build|dist"
    r"|htmlcov|coverage|\.coverage|\.DS_Store)(?:/|$)"
)

Standing = Literal["present", "reverted", "elsewhere", "unknown"]


@dataclass(frozen=True)
class Commit:
    sha: str
    time: int
    unmasked_subject: str
    reverts: list[str]

    @property
    def subject(self) -> str:
        return redact(self.unmasked_subject)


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
        self._tracked = pool.submit(git, root, "ls-files", "-z", "--stage")
        pool.shutdown(wait=False)
        self._standings: dict[str, Standing] = {}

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

    @property
    def branch(self) -> str | None:
        return self.status.branch if self.status else None

    @cached_property
    def commits(self) -> list[Commit]:
        """The latest of this branch, newest first."""
        found = []
        for entry in filter(None, (self._log.result() or "").split("\0")) if self.status else ():
            sha, time, message = [*entry.split(" ", 2), ""][:3]
            reverts = re.findall(r"This reverts commit ([0-9a-f]{7,64})", message)
            found.append(Commit(sha, int(time), message.partition("\n")[0], reverts))
        return found

    def standing(self, sha: str) -> Standing:
        """Whether a commit is in effect on this branch."""
        if sha not in self._standings:
            logged = self._logged_standing(sha)
            self._standings[sha] = "reverted" if logged == "present" and self._is_undone(sha) else logged
        return self._standings[sha]

    def _is_undone(self, sha: str) -> bool:
        """Whether each file that it changed is back as it was: not every revert says so in its message."""
        fields = (git(self.root, "diff-tree", "-r", "-z", "--no-commit-id", sha) or "").split("\0")
        changes = [(path, *entry.split()[2:4]) for entry, path in zip(fields[::2], fields[1::2], strict=False)]
        undone = [self._blobs.get(path, "0" * len(old)) == old for path, old, new in changes if old != new]
        return bool(undone) and all(undone)

    @cached_property
    def _blobs(self) -> dict[str, str]:
        """Each tracked file's staged content, by its id."""
        return {path: blob for blob, path in re.findall(r"\d+ (\w+) \d\t([^\0]+)", self._tracked.result() or "")}

    def _logged_standing(self, sha: str) -> Standing:
        if not (self.status and re.fullmatch(r"[0-9a-f]{4,64}", sha)):
            return "unknown"
        for commit in self.commits:
            if (
                any(r.startswith(sha) or sha.startswith(r) for r in commit.reverts)
                and self._logged_standing(commit.sha) == "present"
            ):
                return "reverted"
            if commit.sha.startswith(sha):
                return "present"
        if git(self.root, "cat-file", "-e", sha + "^{commit}") is None:
            return "unknown"
        if git(self.root, "merge-base", "--is-ancestor", sha, "HEAD") is None:
            return "elsewhere"
        reverted = git(self.root, "log", "-1", "--format=%H", f"--grep=This reverts commit {sha}", f"{sha}..HEAD", "--")
        return "reverted" if reverted and self._logged_standing(reverted.strip()) == "present" else "present"

    @cached_property
    def files(self) -> list[str] | None:
        """What is tracked or new and not ignored. None if, without git, there is too much to walk."""
        if self.status:
            return [*self._blobs, *self.status.untracked]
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
        """When a file was last written. None if it is missing."""
        try:
            stat = os.lstat(self.path(name))
        except (OSError, ValueError):
            return None
        return max(stat.st_mtime, stat.st_ctime) if self.status and name in self.status.dirty else stat.st_mtime

    def changed_at(self, name: str) -> float:
        """For a missing file, when the nearest folder above it last changed."""
        return self.modified(name) or self._folder_time(name)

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
    def _times(self) -> list[tuple[float, float, str]]:
        """When each file's content was written, and when it was put in place: `mv` and `cp -p` keep the first."""
        times, prefix = [], os.path.join(self.root, "")
        for name in self.files or ():
            try:
                stat = os.lstat(prefix + name)
                times.append((stat.st_mtime, stat.st_ctime, name))
            except OSError:
                times.append((self._folder_time(name), 0, name))
        return times

    def changed_after(
        self, at: datetime, once_there: Iterable[str] = (), but: Collection[str] = ()
    ) -> list[str] | None:
        """The files written, moved or deleted since; None if that cannot be told.

        Git knows nothing of a deleted file that it never tracked, so `once_there` names those that may have been.
        """
        if self.files is None:
            return None
        since = at.timestamp() + _TICK
        if written := [(time, name) for time, _, name in self._times if time > since and name not in but]:
            return [name for _, name in sorted(written, reverse=True)]
        placed = {name for _, time, name in self._times if time > since}
        if not self.status:  # Only its folder's time shows that a file was deleted or moved.
            folders = {name.rpartition("/")[0] for name in self.files}
            return [f"{folder or '.'}/" for folder in sorted(folders) if (self.modified(folder) or 0) > since]
        then = f"HEAD@{{{int(since) - 1} +0000}}"
        differing = git(self.root, "diff-index", "--cached", "--name-only", "-z", then, "--") or ""
        suspects = dict.fromkeys(filter(None, [*differing.split("\0"), *self.status.dirty, *once_there]))
        return [n for n in suspects if n not in but and (n in placed or self._went_or_changed_inside(n, at))]

    @cached_property
    def _moves(self) -> list[tuple[str, str, str]]:
        """When HEAD moved, to which commit and by which command, oldest first."""
        reflog = git(self.root, "reflog", f"-{_RECENT_COMMITS}", "--date=unix", "--format=%gd %H %gs") or ""
        return re.findall(r"^HEAD@\{(\d+)\} (\w+) (\w+)", reflog, re.MULTILINE)[::-1]

    def only_switched(self, at: datetime, names: list[str], edited: list[str]) -> set[str]:
        """Those of these files that git rewrote in a switch of branch since, and that are now as they were then.

        `edited` are known to have been edited before `at`, so a later commit of them is no change.
        """
        moves = self._moves
        past = sum(int(time) < int(at.timestamp()) for time, _, _ in moves)
        switch = next((number for number in range(past, len(moves)) if moves[number][2] == "checkout"), None)
        if not past or switch is None or self.status is None:
            return set()
        then, left = moves[past - 1][1], moves[switch - 1][1]
        committed = git(self.root, "diff-tree", "-r", "--name-only", "-z", then, left, "--")
        differing = git(self.root, "diff-index", "--cached", "--name-only", "-z", left, "--")
        if committed is None or differing is None:
            return set()
        unseen = set(committed.split("\0")) - set(edited)
        return (set(names) & self._blobs.keys()) - unseen - set(differing.split("\0")) - set(self.status.dirty)

    def tracked_written_after(self, at: datetime) -> list[str]:
        return [name for time, _, name in self._times if time > at.timestamp() + _TICK and name in self._blobs]

    def _went_or_changed_inside(self, name: str, at: datetime) -> bool:
        if not os.path.lexists(self.path(name)):
            return self._folder_time(name) > at.timestamp() + _TICK
        is_submodule = os.path.exists(os.path.join(self.path(name), ".git"))
        return is_submodule and bool(Workspace(self.path(name)).changed_after(at))

    def _folder_time(self, name: str) -> float:
        """When the nearest folder above that still exists last gained or lost an entry."""
        folder = name.rpartition("/")[0]
        return self.modified(folder) or (self._folder_time(folder) if folder else 0)

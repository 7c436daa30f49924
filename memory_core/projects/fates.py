"""What became of commits: merged (also by squash or rebase), still open on a branch, reverted or dropped.

However many commits are asked about, at most four git processes run, and one that lists the branches.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from typing import Literal, NamedTuple

from memory_core.projects.git import git

State = Literal["merged", "open", "reverted", "dropped", "unknown"]

_TRUNKS = ("main", "master", "trunk", "develop")
_LOGGED = 2_000
_CLOCK_SLACK = 300
_FORMAT = "--format=%x00%H %P%x01%ct%x01%B%x01"
_ENTRY = re.compile(r"\0([0-9a-f ]+)\x01(\d+)\x01([^\0\x01]*)\x01([^\0]*)")
_PLAIN = ("--no-renames", "--no-abbrev", "--no-color", "--no-ext-diff", "--no-textconv")
_PLACE = re.compile(r"^refs/(?:heads|remotes/[^/]+)/")
_RAW = re.compile(r"^:\d+ \d+ (\w+) (\w+) \w+\t(.+)$", re.MULTILINE)


class Made(NamedTuple):
    """A commit as a transcript showed it."""

    sha: str | None
    subject: str
    at: datetime


class Fate(NamedTuple):
    state: State
    sha: str | None = None
    """Its hash now, which a rebase or an amend changes. None once it is squashed."""
    here: bool = False
    """That very commit is in the history of HEAD."""
    direct: bool = False
    """It is on the trunk's own line, and did not come in by a merge or a squash."""


@dataclass
class _Commit:
    sha: str
    parents: list[str]
    time: int
    message: str
    changes: dict[str, tuple[str, str]]
    """Each file's content before and after, by id."""
    patch: str = field(repr=False)


def _commits(printed: str) -> list[_Commit]:
    found = []
    for hashes, time, message, diff in _ENTRY.findall(printed):
        sha, *parents = hashes.split()
        changes = {path: (old, new) for old, new, path in _RAW.findall(diff) if old != new}
        found.append(_Commit(sha, parents, int(time), message, changes, diff))
    return found


@dataclass(init=False, unsafe_hash=True)
class Branches:
    """A repository's branches. The trunk is the one that work is merged into."""

    _listed: str

    def __init__(self, root: str) -> None:
        listed = git(root, "for-each-ref", "--format=%(refname) %(objectname) %(symref)", "refs/heads", "refs/remotes")
        self._listed = listed or ""
        refs = {name: (sha, target) for name, sha, target in (row.split(" ") for row in self._listed.splitlines())}
        self.tips = {_PLACE.sub("", name): sha for name, (sha, _) in reversed(refs.items())}
        """A local branch goes before a remote one of its name."""
        default = _PLACE.sub("", refs.get("refs/remotes/origin/HEAD", ("", ""))[1])
        self.trunk = next((name for name in (default, *_TRUNKS) if name in self.tips), None)
        copies = (f"refs/{place}/{self.trunk}" for place in ("remotes/upstream", "remotes/origin", "heads"))
        self.trunk_tips = list(dict.fromkeys(refs[name][0] for name in copies if name in refs))


class Fates:
    """`of` tells the fate of each of the commits given."""

    def __init__(self, root: str, head: str, branches: Branches, made: Sequence[Made]) -> None:
        self._root, self._tips = root, branches.trunk_tips
        self._fates: dict[Made, Fate] = {}
        self._trunk: list[_Commit] = []
        self.git_failed = False
        if made:
            self._start = int(min(commit.at for commit in made).timestamp()) - _CLOCK_SLACK
            self._since = f"--since={self._start} +0000"
            self._judge(head, made)

    def has_merge_of(self, branch: str, since: datetime) -> bool:
        """Whether a merge commit of the trunk names the branch, which may be gone."""
        name = re.escape(branch)
        names_it = re.compile(rf"Merge (?:pull request #\d+ from [^/]+/{name}$|branch '{name}')", re.MULTILINE)
        return any(commit.time >= int(since.timestamp()) and names_it.match(commit.message) for commit in self._trunk)

    def of(self, commit: Made) -> Fate:
        return self._fates[commit]

    def _log(self, *arguments: str, stdin: str = "") -> list[_Commit]:
        printed = git(self._root, "-c", "core.quotePath=false", "log", _FORMAT, *_PLAIN, *arguments, "--", stdin=stdin)
        if printed is None:
            self.git_failed = True
        return _commits(printed or "")

    def _judge(self, head: str, made: Sequence[Made]) -> None:
        stretch = f"-{_LOGGED}", self._since, "--date-order"
        with ThreadPoolExecutor(1) as pool:
            of_trunk_and_head = pool.submit(self._log, *stretch, "--raw", *self._tips, head)
            logged, changes = self._log(*stretch, "--branches", "--remotes", head), of_trunk_and_head.result()
        in_trunk, in_head = _ancestors(self._tips, logged), _ancestors([head], logged)
        living = {commit: _find(commit, logged, in_trunk | in_head) for commit in made}
        wanted = {living[commit] or commit.sha for commit in made if living[commit] not in in_trunk}
        wanted |= _tips_above(wanted, logged)  # What was squashed may include later commits that no session made.
        asked = "".join(f"{sha}\n" for sha in wanted if sha and re.fullmatch(r"[0-9a-f]{4,64}", sha))
        shown = self._log("--no-walk", "--ignore-missing", "--raw", "-U0", "--stdin", stdin=asked) if asked else []
        self._trunk = trunk = [commit for commit in changes if commit.sha in in_trunk]
        landed = _ancestors(self._landed(shown, trunk), [*shown, *logged])
        direct = _ancestors(self._tips, [replace(commit, parents=commit.parents[:1]) for commit in logged])
        for commit in made:
            sha = living[commit]
            original = next((other.sha for other in shown if other.sha.startswith(sha or commit.sha or "?")), None)
            line = in_head if sha in in_head else in_trunk
            if sha in line and _is_reverted(sha, [other for other in changes if other.sha in line]):
                fate = Fate("reverted", sha)
            elif sha in in_trunk:
                fate = Fate("merged", sha, sha in in_head, sha in direct)
            elif original in landed or _is_listed(commit, trunk):
                fate = Fate("merged")
            elif sha:
                fate = Fate("open", sha, sha in in_head)
            elif original and len(logged) < _LOGGED and not self._predates(original, shown):
                fate = Fate("dropped")
            else:
                fate = Fate("unknown")
            self._fates[commit] = fate

    def _predates(self, sha: str, shown: list[_Commit]) -> bool:
        """Whether its date lies before the stretch that was searched, as with a wrong clock."""
        return any(commit.sha == sha and commit.time < self._start for commit in shown)

    def _landed(self, commits: list[_Commit], trunk: list[_Commit]) -> list[str]:
        """Those whose changes the trunk has under another hash.

        A file has landed if the trunk once had it in just that state, or has gained the same lines.
        """
        states = {(path, new) for commit in trunk for path, (_, new) in commit.changes.items()}
        touched = {path for path, _ in states}
        possible = [commit for commit in commits if commit.changes and touched >= commit.changes.keys()]
        doubtful = {
            c.sha: [path for path, (_, new) in c.changes.items() if (path, new) not in states] for c in possible
        }
        paths = sorted({path for paths in doubtful.values() for path in paths})
        gained = self._gained(paths) if paths else {}
        landed = []
        for commit in possible:
            lines = _changed_lines(commit.patch)
            if all(lines[path] and _telling(lines[path]) <= gained[path] for path in doubtful[commit.sha]):
                landed.append(commit.sha)
        return landed

    def _gained(self, paths: list[str]) -> dict[str, set[str]]:
        asked = "\n".join([*self._tips, "--", *(f":(literal){path}" for path in paths), ""])
        trunk = self._log(f"-{_LOGGED}", self._since, "-U0", "--stdin", stdin=asked)
        return _changed_lines("\n".join(commit.patch for commit in trunk))


_remembered = lru_cache(8)(Fates)


def judge(root: str, head: str, branches: Branches, made: Sequence[Made]) -> Fates:
    """Git is asked again only once HEAD or a branch has moved, or if it had failed."""
    fates = _remembered(root, head, branches, tuple(made))
    if fates.git_failed:
        _remembered.cache_clear()
    return fates


def _changed_lines(patch: str) -> dict[str, set[str]]:
    """For each file, the lines added and removed, with their signs."""
    lines: dict[str, set[str]] = defaultdict(set)
    for part in patch.split("\ndiff --git ")[1:]:
        header, _, hunks = part.partition("\n@@")
        if named := re.search(r"^(?:\+\+\+ b|--- a)/(.+?)\t?$", header, re.MULTILINE):
            lines[named[1]].update(row.rstrip() for row in hunks.split("\n") if row[:1] in "+-" and row[1:].strip())
    return lines


def _telling(lines: set[str]) -> set[str]:
    """The added lines, if any: a line that one commit of a branch adds and the next removes is in no squash."""
    return {row for row in lines if row.startswith("+")} or lines


def _tips_above(hashes: set[str | None], commits: list[_Commit]) -> set[str]:
    above, tips = set(hashes), set[str]()
    for commit in reversed(commits):
        if commit.parents and commit.parents[0] in above:
            above.add(commit.sha)
            tips = tips - {commit.parents[0]} | {commit.sha}
    return tips


def _ancestors(tips: list[str], commits: list[_Commit]) -> set[str]:
    parents = {commit.sha: commit.parents for commit in commits}
    found, waiting = set(), list(tips)
    while waiting:
        if (sha := waiting.pop()) not in found:
            found.add(sha)
            waiting += parents.get(sha, ())
    return found


def _later(made: Made, commits: list[_Commit]) -> list[_Commit]:
    since = made.at.timestamp() - _CLOCK_SLACK
    return [commit for commit in commits if commit.time >= since]


def _find(made: Made, logged: list[_Commit], preferred: set[str]) -> str | None:
    """The commit itself, if a branch has it, or else the one of that subject that took its place."""
    if same := [commit.sha for commit in logged if made.sha and commit.sha.startswith(made.sha)]:
        return same[0]
    subject = made.subject
    namesakes = [c.sha for c in _later(made, logged) if subject and c.message.partition("\n")[0] == subject]
    return next((sha for sha in namesakes if sha in preferred), namesakes[0] if namesakes else None)


def _is_listed(made: Made, trunk: list[_Commit]) -> bool:
    """A forge lists the subjects of what it squashes, which tells even of commits that this clone no longer has."""
    listed = re.compile(rf"^(?:\* {re.escape(made.subject)}|{re.escape(made.subject)} \(#\d+\))$", re.MULTILINE)
    return any(listed.search(commit.message) for commit in _later(made, trunk) if made.subject in commit.message)


def _is_reverted(sha: str, history: list[_Commit]) -> bool:
    """A later commit says so and still stands, or each file that it changed is back as it was."""
    now: dict[str, str] = {}
    for commit in history:
        if commit.sha == sha:
            return bool(commit.changes) and all(now.get(path) == old for path, (old, _) in commit.changes.items())
        if f"This reverts commit {sha}" in commit.message and not _is_reverted(commit.sha, history):
            return True
        for path, (_, new) in commit.changes.items():
            now.setdefault(path, new)
    return False

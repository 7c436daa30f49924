"""What the sessions of a vanished folder did, and whether a repository on this disk bears that out."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from msgspec import convert

from ingest.activity import shell
from ingest.masking import redact
from ingest.records import Commit, Ticket
from memory_core.projects.git import git
from memory_core.projects.repository import Repository, normalise_remote, within
from memory_core.store.transaction import Tx, ints

_SHARED_BRANCHES = {"HEAD", "main", "master", "trunk", "dev", "develop", "development", "staging", "next", "gh-pages"}
_SHA = re.compile(r"[0-9a-f]{7,64}")
_PULL_REQUEST = re.compile(r"(https?://.+?)/(?:pull|pulls|pull-requests|-/merge_requests)/\d+")
_MERGE = re.compile(r"^\w+ \d+ \w+ (\w+):Merge (?:pull request #\d+ from [^/\s]+/|branch ')([^\s']+)", re.MULTILINE)
_OTHER_FOLDER = re.compile(r"""(?:\b(?:cd|pushd)|\bgit\s+-C)\s+["']?([^\s;&|"')]+)""")
_OTHER_REPOSITORY = re.compile(r"\s(?:--repo|-R)\b|GH_REPO=|\bapi\s+\S*repos/")


@dataclass
class Span:
    first: datetime
    last: datetime

    def holds(self, time: int) -> bool:
        return int(self.first.timestamp()) <= time <= self.last.timestamp()


@dataclass
class Traces:
    commits: set[tuple[str, str]] = field(default_factory=set)
    """The hash and subject of each commit that was made in the folder."""
    remotes: set[str] = field(default_factory=set)
    """Where pull requests were opened from the folder."""
    branches: dict[str, Span] = field(default_factory=dict)
    """When each task's branch was first and last worked on."""

    def add(self, other: "Traces") -> None:
        self.commits |= other.commits
        self.remotes |= other.remotes
        for branch, span in other.branches.items():
            self.branches[branch] = min(span, self.branches.get(branch, span), key=lambda span: span.first)


def traces_of(tx: Tx, project_ids: Iterable[int]) -> dict[int, Traces]:
    traces: dict[int, Traces] = defaultdict(Traces)
    ids = ints(project_ids)
    in_git = set()
    for row in tx.rows(
        """SELECT project_id, branch, min(at) AS first, max(s.last_at) AS last
           FROM sessions s JOIN turns t ON session_id = s.id
           WHERE project_id = ANY(%(ids)s::int[]) AND branch NOT IN ('', 'HEAD') GROUP BY 1, 2""",
        ids=ids,
    ):
        in_git.add(row.project_id)
        if row.branch not in _SHARED_BRANCHES:
            traces[row.project_id].branches[row.branch] = Span(row.first, row.last or row.first)
    for row in tx.rows(
        """SELECT project_id, s.cwd, command, commits, tickets FROM sessions s JOIN calls ON session_id = s.id
           WHERE project_id = ANY(%(ids)s::int[]) AND (commits IS NOT NULL OR tickets IS NOT NULL)""",
        ids=ids,
    ):
        if row.project_id in in_git:
            found = traces[row.project_id]
            found.commits |= _made_in(row.cwd, convert(row.commits or [], list[Commit]), row.command or "")
            found.remotes |= _opened_from(row.cwd, convert(row.tickets or [], list[Ticket]), row.command or "")
    return traces


def _made_in(folder: str, commits: list[Commit], command: str) -> set[tuple[str, str]]:
    """Only a commit stored by an older reader does not say where git ran."""
    return {
        (commit.sha, commit.subject)
        for commit in commits
        if commit.sha and _SHA.fullmatch(commit.sha) and not commit.repository
        if _stays_in(folder, [commit.folder] if commit.folder else _OTHER_FOLDER.findall(command))
    }


def _opened_from(folder: str, tickets: list[Ticket], command: str) -> set[str]:
    """A tool that is no shell, or a command that names a repository, can open a pull request anywhere."""
    if not command or _OTHER_REPOSITORY.search(command) or not _stays_in(folder, _OTHER_FOLDER.findall(command)):
        return set()
    addresses = (_PULL_REQUEST.match(ticket.url or "") for ticket in tickets if ticket.action == "opened")
    return {normalise_remote(address[1]) for address in addresses if address}


def _stays_in(folder: str, places: list[str]) -> bool:
    return all(place[0] not in "~$" and within(shell.join(place, folder), folder) is not None for place in places)


class Witness:
    """A repository on this disk. Git is asked about all strays at once, and only if there is need."""

    def __init__(self, repository: Repository, sought: Traces) -> None:
        self.repository, self._sought = repository, sought

    @cached_property
    def _commits(self) -> set[tuple[str, str]]:
        arguments = "log", "--no-walk", "--ignore-missing", "--format=%H %s", "--stdin"
        printed = (
            git(self.repository.checkout, *arguments, stdin="".join(f"{sha}\n" for sha, _ in self._sought.commits))
            or ""
        )
        lines = (line.partition(" ") for line in printed.splitlines())
        return {(sha[:7], _opening(redact(subject))) for sha, _, subject in lines}

    def has_any(self, commits: set[tuple[str, str]]) -> bool:
        """A short hash alone could match by chance, so the subject must too."""
        return any((sha[:7], _opening(subject)) in self._commits for sha, subject in commits)

    @cached_property
    def tips(self) -> dict[str, int]:
        """When each branch got its latest commit, be it local, remote, or merged and deleted."""
        arguments = "for-each-ref", "--format=%(committerdate:unix) %(refname)", "refs/heads", "refs/remotes"
        printed = git(self.repository.checkout, *arguments) or ""
        present = {name: int(at) for at, name in re.findall(r"(\d+) refs/(?:heads|remotes/[^/]+)/(.+)", printed)}
        return self._merged_tips() | present

    def _merged_tips(self) -> dict[str, int]:
        since = min(span.first for span in self._sought.branches.values())
        arguments = "log", "--branches", "--remotes", f"--since={since.isoformat()}", "--format=%H %ct %P:%s"
        printed = git(self.repository.checkout, *arguments) or ""
        times = dict(re.findall(r"^(\w+) (\d+)", printed, re.MULTILINE))
        return {branch: int(times.get(tip, 0)) for tip, branch in _MERGE.findall(printed)}


def _opening(subject: str) -> str:
    """Stored subjects may be cut short."""
    return subject.strip()[:40]

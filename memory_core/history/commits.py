"""Completes what a transcript tells of commits and pull requests from the repositories, with one `git log` for each."""

import os
from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec import structs

from ingest.activity import tickets
from ingest.records import Commit
from ingest.sources.discovery import reader_of
from ingest.sources.reader import Reader
from memory_core.history.rows import CallRow
from memory_core.history.sessions import Places, SessionRow
from memory_core.projects.git import Logged, commits_since, git
from memory_core.projects.repository import Repository, within

_SLACK = timedelta(seconds=2)
"""Git rounds its times down to a second."""


def complete(places: Places, owned: Iterable[tuple[SessionRow, CallRow]]) -> None:
    """Fill in hashes and repositories, and settle the attempts that the output left open."""
    calls = [(session, call) for session, call in owned if call.commits or call.intent or call.tickets]
    if calls:
        repositories = _Repositories(places, min(call.at for _, call in calls) - _SLACK)
        for session, call in calls:
            repositories.complete_commits(session, call)
            repositories.complete_tickets(session, call)


class _Repositories:
    def __init__(self, places: Places, since: datetime) -> None:
        self._places, self._since = places, since
        self._logs: dict[str, list[Logged]] = {}
        self._remotes: dict[str, int] = {}

    def complete_commits(self, session: SessionRow, call: CallRow) -> None:
        made = [self._completed(session, call, commit) for commit in call.commits or ()]
        if call.intent:
            for attempt in call.intent.attempts:
                if not call.ended_at and not attempt.commit.subject:
                    continue
                commit = self._completed(session, call, attempt.commit)
                if commit.sha and not any(commit.sha.startswith(other.sha) for other in made if other.sha):
                    made.append(commit)
            if call.ok is not None:
                call.intent = None
        call.commits = made or None

    def _completed(self, session: SessionRow, call: CallRow, commit: Commit) -> Commit:
        own = self._places.repository(session.cwd, None)
        folder = commit.folder or session.cwd
        here = self._places.repository(folder, None) if os.path.isdir(folder) else None
        if here and here.is_git:
            elsewhere = None if here.root == own.root else here.root
        else:
            inside = any(within(folder, root) is not None for root in (session.checkout, session.cwd) if root)
            here, elsewhere = own, None if inside and "$" not in folder else folder
        # A folder that is gone may have been a worktree of the session's repository.
        if (not commit.sha or not commit.subject or (elsewhere and here is own)) and (
            logged := _match(commit, call, self._log(here), reader_of(session.source).unseen_run)
        ):
            commit = structs.replace(commit, sha=commit.sha or logged.sha, subject=logged.subject)
            elsewhere = None if here is own else elsewhere
        return structs.replace(commit, repository=elsewhere)

    def _log(self, repository: Repository) -> list[Logged]:
        if repository.is_git and repository.root not in self._logs:
            self._logs[repository.root] = commits_since(repository.checkout, self._since)
        return self._logs.get(repository.root, [])

    def complete_tickets(self, session: SessionRow, call: CallRow) -> None:
        """`gh pr merge 7` prints no address. With one remote there is no doubt about it."""
        own = self._places.repository(session.cwd, None)
        if not (own.remote and own.remote.startswith("github.com/")) or "cd " in (call.command or ""):
            return
        if any(ticket.number and not ticket.url for ticket in call.tickets or ()):
            if own.root not in self._remotes:
                self._remotes[own.root] = len((git(own.checkout, "remote") or "").split())
            if self._remotes[own.root] == 1:
                call.tickets = [
                    structs.replace(ticket, url=ticket.url or tickets.address_in(own.remote, ticket))
                    for ticket in call.tickets or ()
                ]


def _match(commit: Commit, call: CallRow, log: list[Logged], unseen_run: timedelta) -> Logged | None:
    """The commit with this hash, or else the one like it that was made while the call ran."""
    if commit.sha:
        return next((logged for logged in log if logged.sha.startswith(commit.sha)), None)
    run = unseen_run if commit.subject else Reader.unseen_run  # Time alone is evidence only for a moment.
    first, last = (call.at - _SLACK).timestamp(), ((call.ended_at or call.at + run) + _SLACK).timestamp()
    during = [logged for logged in log if first <= logged.committed <= last]
    if commit.subject:
        # A rebase leaves only a copy, which keeps the time of writing.
        copies = [logged for logged in log if first <= logged.authored <= last]
        return next((logged for logged in during + copies if logged.subject == commit.subject), None)
    if commit.merges:
        during = [logged for logged in during if logged.is_merge and logged.subject.startswith("Merge ")]
        # The server's own merge of a pull request may arrive by a pull in the same second.
        during = [logged for logged in during if not logged.subject.startswith("Merge pull request")]
    elif commit.amends:
        during = [logged for logged in during if logged.authored < logged.committed]
    return during[0] if len(during) == 1 else None

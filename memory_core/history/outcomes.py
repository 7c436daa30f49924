"""The commits, pull requests and issues that a run of tool calls leaves behind."""

import re
from collections import defaultdict
from collections.abc import Iterable

from ingest.records import Action, Commit, Move, Ticket, TicketKind
from memory_core.history.rows import CallRow
from memory_core.history.work import Fact

RELEVANT = "(r.commits IS NOT NULL OR r.moves IS NOT NULL OR r.tickets IS NOT NULL)"
"""Selects the calls that `commits` and `tickets` need."""


class MadeCommit(Fact):
    sha: str | None
    subject: str
    session: int = 0
    branch: str | None = None
    merges: bool = False
    repository: str | None = None
    """The folder of the repository that it was made in, if that is not the session's."""
    reset: bool = False
    """A later `git reset` took it off its branch."""


class TicketEvent(Fact):
    kind: TicketKind
    action: Action
    number: int | None
    title: str
    url: str | None
    branch: str | None
    session: int


def commits(calls: Iterable[CallRow]) -> list[MadeCommit]:
    """Each commit once, in its last form, oldest first."""
    history = _History()
    for call in calls:
        moves = list(call.moves or ())
        for number, commit in enumerate(call.commits or ()):
            while moves and moves[0].after <= number:
                history.move(call, moves.pop(0))
            history.commit(call, commit)
        for move in moves:
            history.move(call, move)
    return list(history.made.values())


class _History:
    def __init__(self) -> None:
        self.made: dict[int, MadeCommit] = {}
        self._count = 0
        self._hashes: set[str] = set()
        self._under_head: dict[tuple[int, str], list[int]] = defaultdict(list)
        """For each session and folder, the commits made there since it last changed branch."""
        self._with_subject: dict[tuple[str | None, str], int] = {}
        self._written: dict[int, tuple[float, float]] = {}
        """For each commit, the times between which its first form was made."""

    def commit(self, call: CallRow, commit: Commit) -> None:
        if commit.sha:
            if commit.sha[:7] in self._hashes:  # A `git log` after a failed attempt may show an earlier commit.
                return
            self._hashes.add(commit.sha[:7])
        chain, subject = self._under_head[call.session_id, commit.folder], commit.subject
        branch, merges = commit.branch, commit.merges or subject.startswith(("Merge branch ", "Merge remote-tracking "))
        if chain and branch and (top := self.made.get(chain[-1])) and top.branch not in (None, branch):
            chain.clear()
        if commit.amends:
            earlier = self._amended(commit, chain)
            if earlier in chain:
                chain.remove(earlier)
            if replaced := self.made.pop(earlier, None):
                subject, branch, merges = subject or replaced.subject, branch or replaced.branch, replaced.merges
        self._count += 1
        self.made[self._count] = MadeCommit(
            commit.sha, subject, call.session_id, branch, merges, commit.repository, at=call.at, turn=call.turn_id
        )
        chain.append(self._count)
        self._with_subject[commit.repository, subject] = self._count
        ran = call.at.timestamp() - 1, (call.ended_at or call.at).timestamp() + 1  # Git rounds to a second.
        self._written[self._count] = (commit.authored, commit.authored) if commit.authored else ran

    def _amended(self, commit: Commit, chain: list[int]) -> int:
        """An amend keeps the time of writing, which tells its commit wherever a rebase or a checkout has put HEAD."""
        namesake = self._with_subject.get((commit.repository, commit.subject), 0)
        if commit.authored:
            fitting = [
                number
                for number, made in self.made.items()
                if made.repository == commit.repository
                and self._written[number][0] <= commit.authored <= self._written[number][1]
            ]
            if fitting:
                return namesake if namesake in fitting else fitting[-1]
            if not commit.branch:  # A rebase may have stopped at any commit.
                return namesake
        return chain[-1] if chain else namesake

    def move(self, call: CallRow, move: Move) -> None:
        chain = self._under_head[call.session_id, move.folder]
        chain[:] = [number for number in chain if number in self.made]
        if re.fullmatch(r"(?:HEAD|@)[~^\d]+", move.to):
            back = sum(int(digits or 1) for digits in re.findall(r"[~^](\d*)", move.to))
            kept = max(len(chain) - back, 0)
        else:
            hashes = [(self.made[number].sha or "")[:7] for number in chain]
            if not move.to or move.to[:7] not in hashes:  # They may or may not lie under the new HEAD.
                chain.clear()
                return
            kept = hashes.index(move.to[:7]) + 1
        for number in chain[kept:]:
            self.made[number].reset = True
        del chain[kept:]


def tickets(calls: Iterable[CallRow]) -> list[TicketEvent]:
    """What was done to each pull request and issue, oldest first, with all that any of the calls knows of it."""
    events = [(call, ticket) for call in calls for ticket in call.tickets or ()]
    namesakes: dict[tuple[TicketKind, int | str | None], list[Ticket]] = defaultdict(list)
    for _, ticket in events:
        for name in (ticket.number, ticket.branch):
            if name:
                namesakes[ticket.kind, name].append(ticket)
    found: dict[object, TicketEvent] = {}
    for call, ticket in events:
        same = [ticket, *(t for t in namesakes[ticket.kind, ticket.number or ticket.branch] if _agree(t, ticket))]
        if ticket.action == "linked" and any(other.action != "linked" for other in same):
            continue
        event = TicketEvent(
            ticket.kind,
            ticket.action,
            next((other.number for other in same if other.number), None),
            next((other.title for other in same if other.title), ""),
            next((other.url for other in same if other.url), None),
            next((other.branch for other in same if other.branch), None),
            call.session_id,
            at=call.at,
            turn=call.turn_id,
        )
        found.setdefault((event.action, (event.url or "").lower() or event.number or call.key), event)
    return list(found.values())


def _agree(one: Ticket, other: Ticket) -> bool:
    return not (one.url and other.url) or one.url.lower() == other.url.lower()

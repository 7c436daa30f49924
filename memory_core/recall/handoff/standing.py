"""Where each recent thread stands, by git's word, and which of them a pack leads with."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from memory_core.history.outcomes import MadeCommit
from memory_core.history.threads import build, rounds
from memory_core.history.threads.model import Thread
from memory_core.history.work import OpenStep
from memory_core.projects.fates import Branches, Fate, Fates, Made, judge
from memory_core.projects.workspace import Workspace
from memory_core.recall.handoff import recent
from memory_core.recall.handoff.recent import RecentSession
from memory_core.store.transaction import Tx

_OF_LATEST_SESSION = 2
_COMMITS_PAST_A_PLAN = 3

State = Literal["open", "merged", "committed", "reverted", "dropped", "ended"]
"""`committed` straight to the trunk; `ended` with nothing pending, and nothing that git could vouch for."""


@dataclass(eq=False)
class Piece:
    """A thread, with what the repository says of it."""

    thread: Thread
    session: RecentSession
    """The one that worked on it last."""
    is_here: bool
    """It is of this branch and worktree."""
    state: State = "open"
    unmerged: bool = False
    """Its branch has commits that the trunk lacks."""
    branch_gone: bool = False
    trunk: str | None = None
    commits: list[tuple[MadeCommit, Fate | None]] = field(default_factory=list)
    uncommitted: list[str] = field(default_factory=list)
    script_prompt: str | None = None

    @property
    def steps(self) -> list[OpenStep]:
        """The plan's open items, unless the work has plainly gone on without the plan."""
        times = [commit.at for commit in self.thread.commits]
        return [step for step in self.thread.open_steps if sum(at > step.at for at in times) < _COMMITS_PAST_A_PLAN]


def pieces(tx: Tx, sessions: list[RecentSession], workspace: Workspace | None, until: datetime | None) -> list[Piece]:
    """Latest first. A script's work is kept apart from the user's, even on one branch."""
    by_id, status = {session.id: session for session in sessions}, workspace.status if workspace else None
    found = []
    for scripted in (False, True):
        ids = [session.id for session in sessions if session.scripted == scripted]
        for thread in build.of_sessions(tx, ids, until) if ids else ():
            session = by_id[thread.sessions[-1]]
            on_branch = not (status and status.branch) or thread.branch in (status.branch, None)
            if thread.attended or thread.worked or thread.tests:
                found.append(Piece(thread, session, on_branch and (thread.own_branch or not session.elsewhere)))
    found.sort(key=lambda piece: piece.thread.ended, reverse=True)
    dirty = set(status.dirty if status else ())
    for piece in found:
        piece.commits = [(commit, None) for commit in piece.thread.commits if not (commit.merges or commit.repository)]
        if not piece.session.elsewhere:
            piece.uncommitted = [file.path for file in piece.thread.files if file.path in dirty and piece.is_here]
            dirty -= set(piece.uncommitted)
        if piece.session.scripted:
            piece.script_prompt = rounds.program_prompt(tx, piece.thread.turn)
    if workspace and status and status.head:
        _ask_git(found, workspace.root, status.head)
    else:
        for piece in found:
            piece.state = "open" if piece.thread.open_steps or piece.thread.own_branch else "ended"
    return found


def _made(commit: MadeCommit) -> Made:
    return Made(commit.sha, commit.subject, commit.at)


def _ask_git(found: list[Piece], root: str, head: str) -> None:
    branches = Branches(root)
    # The user may commit by hand, so a branch's tip is asked about as well.
    tips = {
        piece: Made(branches.tips.get(piece.thread.branch or ""), "", piece.thread.started)
        for piece in found
        if piece.thread.own_branch
    }
    made = [_made(commit) for piece in found for commit, _ in piece.commits]
    fates = judge(root, head, branches, [*made, *tips.values()])
    for piece in found:
        piece.trunk = branches.trunk
        judged = [(commit, fates.of(_made(commit))) for commit, _ in piece.commits]
        # What the session itself reset is no news, unless it came back.
        piece.commits = [(commit, fate) for commit, fate in judged if not commit.reset or _is_back(commit, fate)]
        piece.unmerged = piece in tips and fates.of(tips[piece]).state == "open" and bool(branches.trunk)
        piece.branch_gone = piece in tips and tips[piece].sha is None and not piece.session.elsewhere
        if piece.uncommitted:
            piece.state = "open"
        elif piece in tips:
            piece.state = _of_branch(piece, tips[piece], fates)
        else:
            piece.state = _of_shared_branch(piece)


def _is_back(commit: MadeCommit, fate: Fate) -> bool:
    return bool(commit.sha and fate.sha and fate.sha.startswith(commit.sha))


def _last_fate(piece: Piece) -> str | None:
    """A commit that was dropped from work that went on does not speak for it."""
    states = [fate.state for _, fate in piece.commits if fate and fate.state != "unknown"]
    return next((state for state in reversed(states) if state in ("open", "merged")), states[-1] if states else None)


def _of_branch(piece: Piece, tip: Made, fates: Fates) -> State:
    thread, of_tip, last = piece.thread, fates.of(tip), _last_fate(piece)
    if of_tip.state == "open":
        return "open"
    if last == "reverted":
        return "reverted"
    tip_landed = (
        of_tip.state == "merged" and not of_tip.direct
    )  # A branch with no commit of its own is in the trunk too.
    said_merged = any(event.action == "merged" and event.branch == thread.branch for event in thread.pull_requests)
    if last == "merged" or tip_landed or said_merged or fates.has_merge_of(thread.branch or "", thread.started):
        return "merged"
    if last == "dropped":
        return "dropped"
    return "open" if last == "open" or piece.is_here else "ended"


def _of_shared_branch(piece: Piece) -> State:
    last = _last_fate(piece)
    if last in ("reverted", "dropped"):
        return "reverted" if last == "reverted" else "dropped"
    if piece.steps:
        return "open"
    return "committed" if last else "ended"


def leading(found: list[Piece], sessions: list[RecentSession], overlapping: list[RecentSession]) -> list[Piece]:
    """Those told in full: this branch's own, the latest sessions', and the latest work if that was only talk."""
    if not found:
        return []
    users = [piece for piece in found if not piece.session.scripted] or found
    latest = next((piece for piece in users if recent.last(sessions).id in piece.thread.sessions), users[0])
    here = [piece for piece in users if piece.is_here]
    own = [piece for piece in here if piece.thread.own_branch] or [
        piece for piece in [piece for piece in here if _did_work(piece)][:1] if piece.state == "open"
    ]
    beside = [piece for piece in users if piece.session is latest.session and piece.thread.worked]
    chosen = [*own[:1], latest, *beside[:_OF_LATEST_SESSION]]
    for session in overlapping:
        chosen += [piece for piece in users if session.id in piece.thread.sessions][:1]
    if not any(map(_did_work, chosen)):
        chosen += [piece for piece in [*users, *found] if _did_work(piece)][:1]
    return list(dict.fromkeys(chosen))


def _did_work(piece: Piece) -> bool:
    return piece.thread.worked or bool(piece.thread.tests or piece.thread.open_steps)

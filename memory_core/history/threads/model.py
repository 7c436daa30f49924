"""What a thread holds. Nothing in it depends on the repository's present state."""

from datetime import datetime

from msgspec import Struct

from memory_core.history.outcomes import MadeCommit, TicketEvent
from memory_core.history.work import ChangedFile, Fact, OpenStep, TestResult


class Said(Fact):
    """Words of the user or the agent, on one line."""

    text: str
    session: int


class Decision(Said):
    """The user ruled, chose, refused or corrected."""

    kind: str
    """`answer`, `refusal`, `interjection` or `comment` as in `turns.kind`; else `rule`, `correction` or `choice`."""
    about: str | None = None
    """The question, proposal, command or file that it answers, where the words need it."""
    standing: bool = False
    """It is worded to hold beyond the task at hand."""
    acted_on: bool = False
    """The agent changed the project in reply."""


class Thread(Struct, kw_only=True):
    """One piece of work. Its lists are oldest first, except `findings`, and `files` with the most edited first."""

    project_id: int | None
    title: str
    branch: str | None
    own_branch: bool
    """The branch is for this work alone, unlike `main`."""
    sessions: list[int]
    """Without subagents, whose calls count as their parent's. The one that worked on it last comes last."""
    checkout: str
    """Where it was last worked on."""
    started: datetime
    ended: datetime
    turn: int | None
    """Its first turn."""
    attended: bool
    """The user took part, and not only programs."""
    asked: list[Said]
    """The requests that say something by themselves, unlike "yes" or "commit this and open a PR"."""
    decisions: list[Decision]
    conclusion: Said | None
    """The substance of the last real answer about the work."""
    findings: list[Said]
    """Other answers that nothing later overturned, the weightiest first."""
    commits: list[MadeCommit]
    tickets: list[TicketEvent]
    files: list[ChangedFile]
    tests: list[TestResult]
    open_steps: list[OpenStep]
    unanswered: Said | None
    """The last request, if it got no final answer."""
    loose_ends: list[Said]
    """What the last answers say is still to do, or ask the user."""

    @property
    def pull_requests(self) -> list[TicketEvent]:
        """The last thing done to each."""
        pulls = [event for event in self.tickets if event.kind == "pull request"]
        return list({event.url or event.number or event.at: event for event in pulls}.values())

    @property
    def conclusion_label(self) -> str:
        """Work on a request that got no final answer may have overtaken it."""
        changes = [each.at for each in self.files] + [each.at for each in self.commits]
        return "Last report" if self.unanswered and any(at > self.unanswered.at for at in changes) else "Outcome"

    def timing(self, finding: Said) -> str:
        return "Later" if self.conclusion and finding.at > self.conclusion.at else "Earlier"

    @property
    def worked(self) -> bool:
        return bool(self.files or self.commits or self.tickets)

"""What a card holds. Prose is rendered from it last."""

from datetime import datetime

from msgspec import Struct, field

from memory_core.history.outcomes import MadeCommit, TicketEvent
from memory_core.history.threads.model import Thread
from memory_core.history.work import ChangedFile, Fact, OpenStep, TestResult


class Request(Fact):
    text: str
    session: int
    answer: str | None = None
    answer_turn: int | None = None


class Stretch(Struct):
    """Work with no idle gap in it."""

    start: datetime
    end: datetime
    headless: bool = False
    """Only sessions that programs prompted were at work."""

    @property
    def seconds(self) -> float:
        return max((self.end - self.start).total_seconds(), 60)


class SessionSpan(Struct):
    id: int
    name: str
    source: str
    stretches: list[Stretch]

    @property
    def headless(self) -> bool:
        return all(stretch.headless for stretch in self.stretches)


class ProjectFacts(Struct):
    project_id: int | None
    name: str
    sessions: list[SessionSpan]
    branches: list[str]
    seconds: float
    requests: list[Request]
    files: list[ChangedFile]
    commits: list[MadeCommit]
    tests: list[TestResult]
    open_steps: list[OpenStep]
    unanswered: list[Request]
    tested_commits: int
    """Commits with a test run since the last edit before them."""
    tickets: list[TicketEvent] = field(default_factory=list)
    threads: list[Thread] = field(default_factory=list)


class Tokens(Struct):
    input: int
    cache_read: int
    cache_write: int
    output: int | None
    """None if a client did not record all of it."""


class Facts(Struct):
    projects: list[ProjectFacts]
    stretches: list[Stretch]
    prompts: int
    switches: int
    """How often one prompt was in another project than the prompt before."""
    tools: dict[str, int]
    tokens: Tokens

    @property
    def seconds(self) -> float:
        return sum(stretch.seconds for stretch in self.stretches)

    @property
    def own_stretches(self) -> list[Stretch]:
        """The user's time, without that of headless runs."""
        return [stretch for stretch in self.stretches if not stretch.headless]

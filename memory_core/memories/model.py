"""A memory, and the words for its kinds."""

import math
from datetime import datetime
from typing import Literal

from msgspec import Struct

from memory_core.base.errors import MemcoreError
from memory_core.base.settings import Config

Namespace = Literal["operational", "reflective"]
NamespaceFilter = Literal["all", "operational", "reflective"]

CATEGORIES: dict[Namespace, tuple[str, ...]] = {
    "operational": ("coding_style", "tool_preference", "behavioral_fact", "schedule", "other"),
    "reflective": ("confirmed_pattern", "value", "recurring_trigger", "helpful_strategy", "identity_hypothesis"),
}


class Consent(Struct, frozen=True):
    """Who wrote, and how the user agreed."""

    source: Literal["user", "agent"]
    how: str
    confirmed: bool
    """The user said yes to this very statement, which a reflective memory needs."""


COMMAND_LINE = Consent("user", "entered by the user at the command line", confirmed=True)
CLIENT_APPROVAL = Consent("agent", "an agent's tool call, which its client may run without asking", confirmed=False)
REPORTED = Consent("agent", "the agent reported the user's yes", confirmed=True)
ANSWERED = Consent("agent", "the user answered yes in our own form in the client", confirmed=True)


class Memory(Struct):
    id: int
    namespace: Namespace
    category: str
    content: str
    project_id: int | None
    project: str | None
    source: str
    source_turn: int | None
    consent: str
    created_at: datetime
    affirmed_at: datetime
    valid_at: datetime | None
    """When it stopped holding."""
    closed_as: Literal["superseded", "archived", "merged"] | None
    superseded_by: int | None

    def covers(self, other: "Memory") -> bool:
        """Whether it holds wherever the other does. Only then may it take the other's place."""
        return self.project_id in (None, other.project_id)

    def strength(self, config: Config, at: datetime) -> float:
        """Falls from 1 towards the floor, with the days since it was last affirmed."""
        days = max((at - self.affirmed_at).total_seconds(), 0) / 86_400
        return config.decay_floor + (1 - config.decay_floor) * math.exp(-config.decay_rate * days)


class Event(Struct):
    at: datetime
    action: str
    consent: str
    wording: str | None


def category_for(namespace: Namespace, category: str) -> str:
    if namespace == "reflective" and category == "other":
        return "confirmed_pattern"
    if category not in CATEGORIES[namespace]:
        raise MemcoreError(
            f"{category[:40]!r} is no {namespace} category. Use one of: {', '.join(CATEGORIES[namespace])}."
        )
    return category

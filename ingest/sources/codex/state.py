"""What the reader of Codex's rollouts remembers between two reads."""

from typing import Literal

from ingest.sources.codex.lines import (
    Tokens,
)
from ingest.sources.jsonl.parser import State

MAX_REMEMBERED = 200


class CodexState(State):
    generation: Literal["", "bare", "legacy", "paginated", "skipped"] = ""
    cwd: str = ""
    remote: str | None = None
    branch: str | None = None
    model: str | None = None
    subagent: bool = False
    headless: bool = False
    task: Literal["", "started", "prompted", "aborted"] = ""
    """A prompt that comes when the task is `prompted` or `aborted` is an interjection."""
    plan: int | None = None
    """The plan that the next prompt may approve."""
    question: str | None = None
    """The id of the call that waits for the user's answer."""
    ancestors: list[str] = []  # noqa: RUF012
    """The threads whose history this file goes on from."""
    copying: str | None = None
    """The parent thread, while the lines are its copied history."""
    copied: int | None = 0
    """How many messages have matched the parent's; None when turn ids mark the boundary instead."""
    matched_prompt: tuple[int, str] | None = None
    """The place among the parent's messages, and the time here, of the last prompt that matched."""
    imported: bool = False
    turn_at_start: int | None = 0
    messages: int = 0
    unphased: bool = False
    prompts: list[int] = []  # noqa: RUF012 (msgspec copies empty defaults)
    exact_usage: bool = False
    total: Tokens | None = None
    running: dict[str, int] = {}  # noqa: RUF012
    """The call that started each unfinished process, by process id and by the id of each call that polls it."""

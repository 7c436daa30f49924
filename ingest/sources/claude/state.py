"""What the reader of Claude Code's transcripts remembers between two reads."""

from msgspec import field

from ingest.sources.claude.background import Background
from ingest.sources.claude.lines import (
    Worktree,
)
from ingest.sources.jsonl.parser import State

MAX_KEYS = 200


class ClaudeState(State):
    main: str = ""
    turns: dict[str, int | None] = {}  # noqa: RUF012 (msgspec copies empty defaults)
    sources: list[str] = []  # noqa: RUF012
    reply_with_tools: int | None = None
    shell_escape: int | None = None
    background: Background = field(default_factory=Background)
    last_call: int | None = None
    last_link: str | None = None
    warmup: bool = False
    named: bool = False
    worktree: Worktree | None = None
    reply: int | None = None
    prompts: dict[str, int] = {}  # noqa: RUF012
    """The key of each session's latest prompt."""
    keys: dict[int, int] = {}  # noqa: RUF012
    """The keys last given to ids that may repeat."""
    open_replies: dict[str, int] = {}  # noqa: RUF012
    """The hashed id of the reply that each session's next block may belong to."""
    reply_ids: dict[str, str] = {}  # noqa: RUF012
    """The id of each session's latest turn, if that is a reply with a `FormerKey`."""
    interrupted: bool = False
    queue: list[int] = []  # noqa: RUF012
    """The keys of queued prompts that no other record has repeated yet."""
    queue_taken: bool = False
    dequeued: bool = False
    stranded: list[int] = []  # noqa: RUF012
    """The keys of queued prompts that were stored while they still waited, and so are not stored again."""
    working: bool = False
    """The main session's last message was a prompt, a call or a result."""
    parents: dict[int, int] = {}  # noqa: RUF012
    """For each of the last prompts, the record that it follows."""
    plans: list[int] = []  # noqa: RUF012
    """The calls that wait for a plan's approval."""

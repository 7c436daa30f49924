"""What a reader yields. Every text in a record is already masked, except a `Result`'s output, which is never stored."""

from datetime import datetime
from hashlib import blake2b
from typing import Literal

from msgspec import Struct

Role = Literal["user", "assistant", "command", "brief", "machine"]
"""`user` is what the human typed or chose, `command` a bare or local slash command or a shell escape, `brief` a
parent's task for a subagent, and `machine` what a program put where a prompt goes."""

TurnKind = Literal[
    "answer", "refusal", "comment", "interjection", "command",
    "plan", "summary",
    "headless", "teammate", "scheduled", "hook", "launcher", "notice",
]  # fmt: skip
"""A line each for `user`, `assistant` and `machine`. A plain prompt or reply has no kind."""

Origin = Literal["agent", "script", "user"]
"""Who made a call: the model itself, a script that the model wrote, or the human at a shell escape."""


OWN_OUTPUT_TAG = "memcore-history"
"""Wraps text that we give the user to paste into a chat, so that it is not read back as theirs."""


def key_of(text: str) -> int:
    """A stable 64-bit identity, by which the same record is known in every copy of a transcript."""
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest(), signed=True)


def bounded(name: str) -> str:
    """A name that fits in a database index, and still differs from other long names."""
    return name if len(name) <= 300 else f"{name[:280]}…{key_of(name) % 2**64:016x}"


class SessionFacts(Struct):
    """Comes before the session's other records, and again whenever more is learned about it."""

    source: str
    id: str
    cwd: str = ""
    remote: str | None = None
    parent: str | None = None
    copied_from: str | None = None
    in_git: bool = False
    """The client saw a git branch in `cwd`."""
    worktree_of: str | None = None
    """The folder from which the worktree that holds `cwd` was made."""


class Title(Struct):
    """Names the session with this id or, in old Claude Code, the one whose turn ends with the part `leaf`."""

    text: str
    session: str | None = None
    leaf: int | None = None


class Turn(Struct, gc=False):
    """A prompt, or one text block of a reply: blocks share the `key` and differ in `part`."""

    key: int
    session: str
    role: Role
    at: datetime
    text: str
    part: int
    final: bool = False
    model: str | None = None
    branch: str | None = None
    cwd: str | None = None
    segment: int | None = None
    ordinal: int | None = None
    copy_of: tuple[str, str] | None = None
    """The source and id of the session that the client imported this turn from."""
    kind: TurnKind | None = None
    context: str | None = None
    """What the user answers, in one line."""
    context_call: int | None = None
    """The call that the context quotes."""
    approved: bool | None = None


class Approval(Struct):
    """What the user decided about the plan with this key."""

    key: int
    approved: bool


class Interim(Struct):
    """The reply with this key was followed by more work, so it is not the answer."""

    key: int


class Rollback(Struct):
    """The turns from `first` to `last` were undone."""

    session: str
    first: int
    last: int


class Revert(Struct):
    """A new `segment` took over at `ordinal`: what earlier segments hold from there on was undone."""

    session: str
    segment: int
    ordinal: int
    at: datetime


class Retraction(Struct):
    """The turns later than `after`, up to `until`, were undone. For a client that deletes them."""

    session: str
    after: datetime
    until: datetime


class Usage(Struct, gc=False):
    """The tokens of one model response. `input` leaves out what was read from or written to the cache."""

    key: int
    session: str
    turn: int | None
    at: datetime
    model: str | None
    input: int
    cache_read: int
    cache_write: int
    output: int
    placeholder: bool = False
    """The client wrote `output` before the reply was complete."""


class Step(Struct):
    """A plan item. One with an `id` amends the plan; a list without ids replaces it."""

    text: str = ""
    status: str = "pending"
    id: str | None = None


class Commit(Struct, omit_defaults=True):
    sha: str | None
    subject: str
    amends: bool = False
    merges: bool = False
    branch: str | None = None
    folder: str = ""
    """Where git ran."""
    repository: str | None = None
    """Set by the store: the repository's folder, if it is not the session's."""
    authored: int | None = None
    """The Unix time of its first form, which git prints for an amend or a copy."""


class Move(Struct):
    """A reset `to` a revision or, if that is empty, a change of branch, `after` so many of its line's commits."""

    to: str
    folder: str
    after: int


TicketKind = Literal["pull request", "issue"]
Action = Literal["opened", "merged", "reviewed", "linked"]
"""`linked` means only that the client tied it to the session."""


class Ticket(Struct, omit_defaults=True):
    """Something done to a pull request or an issue. `branch` is the head branch."""

    kind: TicketKind
    action: Action
    number: int | None = None
    title: str = ""
    url: str | None = None
    branch: str | None = None


class Attempt(Struct):
    """A commit that a line asks for, with what its output can show of it."""

    commit: Commit
    quiet: bool
    decides: bool
    """The line fails if this fails."""
    before_status: bool
    owns_totals: bool
    """Nothing else in the line prints how many files changed."""


class Submission(Struct):
    ticket: Ticket
    decides: bool
    by_tool: bool = False


class Intent(Struct):
    """What a call asks for, read from its whole text and kept until its result tells what came of it."""

    attempts: list[Attempt] = []
    moves: list[Move] = []
    submissions: list[Submission] = []


class Run(Struct):
    """A test runner with what selects its tests, and the folder that it ran in."""

    suite: str
    folder: str


class Rename(Struct):
    old: str
    new: str


class Call(Struct, gc=False):
    """A tool call, owned by the latest turn before it."""

    key: int
    session: str
    turn: int | None
    at: datetime
    tool: str
    origin: Origin = "agent"
    command: str | None = None
    cwd: str = ""
    runs: list[Run] | None = None
    paths: list[str] | None = None
    plan: list[Step] | None = None
    renames: list[Rename] | None = None
    description: str | None = None
    folder: str | None = None
    """A command's `cwd` as it may be stored, without echoes of private text."""
    intent: Intent | None = None


class Result(Struct, gc=False):
    """How the call with this key ended. `ok` is None unless it ran to an end."""

    key: int
    ok: bool | None
    output: str = ""
    exit_code: int | None = None
    paths: list[str] | None = None
    at: datetime | None = None
    task: str | None = None
    sha: str | None = None
    link: Ticket | None = None
    """A pull request that the client tied to the session after this call. Such a result says nothing else."""
    unfinished: bool = False
    """The command is still running, and this is a part of its output."""
    follow_up: bool = False
    """The output of a background command, which another call fetched."""
    stopped: bool = False
    """The call was cancelled, refused or interrupted."""

    @property
    def is_last(self) -> bool:
        """Whether the call ran, and no more will be heard of it."""
        return self.ok is not None or (bool(self.output) and not self.unfinished and not self.follow_up)


class FormerKey(Struct, gc=False):
    """The first release knew the record with this `key`, which follows the turn `prompt`, by the key `former`."""

    key: int
    former: int
    source: str
    session: str
    prompt: int
    at: datetime


class Damage(Struct):
    offset: int
    reason: str


Record = (
    SessionFacts
    | Title
    | Turn
    | Approval
    | Interim
    | Rollback
    | Revert
    | Retraction
    | Usage
    | Call
    | Result
    | FormerKey
)

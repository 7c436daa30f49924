"""Reads Claude Code's transcripts."""

from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import field

from ingest.activity import calls as activity
from ingest.activity import tickets
from ingest.masking import private, redact
from ingest.records import Call, FormerKey, Interim, Result, Role, SessionFacts, Title, Turn, Usage, key_of
from ingest.sources.claude import SOURCE, files, tools
from ingest.sources.claude.background import Background
from ingest.sources.claude.lines import (
    IGNORED_TYPES,
    Block,
    Line,
    Message,
    Worktree,
    decode_content,
    decode_line,
    text_of,
)
from ingest.sources.fields import UUID, identifier, is_globally_unique, redact_name, token_count, without_injected
from ingest.sources.jsonl.cursor import JsonlReader
from ingest.sources.jsonl.parser import State

_MACHINE_TEXT = (
    "<local-command-",
    "<bash-stdout>",
    "<bash-stderr>",
    "<task-notification>",
    "[Request interrupted by user",
    "Stop hook feedback:",
)
_INJECTED_TAGS = ("ide_opened_file", "ide_selection", "system-reminder")
_SESSION_COMMANDS = {"/clear", "/exit", "/quit", "/resume", "/branch", "/fork"}
_MAX_SOURCES = 200
_MAX_KEYS = 200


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


class ClaudeReader(JsonlReader[ClaudeState]):
    source = SOURCE.name
    state_type = ClaudeState
    version = 2
    find = staticmethod(files.find)

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        return "sessionId" in record or "leafUuid" in record

    @staticmethod
    def spoken(line: bytes) -> str:
        record = decode_line(line)
        if record.attachment and record.attachment.type == "queued_command":
            return text_of(decode_content(record.attachment.prompt))
        if record.type == "system":
            return text_of(decode_content(record.content))
        if record.message and not record.is_meta and not record.is_compact_summary:
            return without_injected(text_of(record.message.content), *_INJECTED_TAGS)
        return ""

    def parent_files(self) -> list[Path]:
        return files.parents(self.path, self.state.main) if self.state.main else []

    def read(self, line: bytes) -> None:
        record = decode_line(line)
        if self.state.background.tasks and b"<task-notification>" in line:
            for result in self.state.background.notified(record):
                self._enter(record)
                self.ended(result)
        match record.type:
            case "assistant" if record.message and record.message.content is not None:
                self._reply(record, record.message)
            case "user" if record.message and record.message.content is not None:
                self._user(record, record.message.content)
            case "attachment" if (queued := record.attachment) and queued.type == "queued_command":
                if queued.command_mode in ("prompt", None):
                    record.origin, record.is_meta = queued.origin, queued.is_meta
                    self._user(record, decode_content(queued.prompt))
            case "system" if record.subtype == "local_command":
                if (text := text_of(decode_content(record.content))).startswith("<command-"):
                    self._user(record, text)
            case "custom-title" | "ai-title" | "summary":
                self._title(record)
            case "pr-link":
                self._link(record)
            case "worktree-state":
                tree = record.worktree_session
                self.state.worktree = tree and Worktree(redact(tree.original_cwd), redact(tree.worktree_path))
            case other if other not in IGNORED_TYPES:
                self.not_understood()

    def _enter(self, record: Line) -> datetime:
        """Switch to the record's session, since old clients keep subagents in the main file, and return its time."""
        state = self.state
        if not state.main:
            stem = self.path.stem
            state.main = identifier(stem if UUID.fullmatch(stem) else record.session_id or stem)
            self.inherit_private()
        session = state.main
        if record.is_sidechain:
            own_file = self.path.stem if self.path.stem.startswith("agent-") else "agent"
            session += "/" + identifier(f"agent-{record.agent_id}" if record.agent_id else own_file)
        if session != state.session:
            if session not in state.turns:
                self._announce(session, record)
            state.turns[state.session] = state.turn
            state.session, state.turn = session, state.turns.get(session)
        marked = record.forked_from.session_id if record.forked_from else record.request_session_id or record.session_id
        if marked and marked != state.main and marked not in state.sources and UUID.fullmatch(marked):
            state.sources = [*state.sources[-_MAX_SOURCES:], marked]
            self.records.append(SessionFacts(self.source, session, copied_from=marked))
        return self.clock(record.timestamp)

    def _announce(self, name: str, record: Line) -> None:
        session, tree = SessionFacts(self.source, name, redact_name(record.cwd or "")), self.state.worktree
        session.parent = self.state.main if record.is_sidechain else None
        session.in_git = record.git_branch not in (None, "", "HEAD")  # `HEAD` is also written outside git.
        if tree and tree.worktree_path and session.cwd.startswith(tree.worktree_path):
            session.worktree_of = tree.original_cwd
        self.records.append(session)

    def _key(self, provider_id: str, at: datetime, *, begins_at: str | None = None) -> int:
        """The key of a reply or call. An id that may repeat is tied to the record that it `begins_at`, whose uuid
        every fork keeps; later records, such as a call's result, find the key by the id."""
        if is_globally_unique(provider_id):
            return key_of(provider_id)
        state, name = self.state, key_of(f"{self.state.session} {provider_id}")
        key = state.keys.pop(name, name)
        state.keys[name] = key = key_of(f"{begins_at} {provider_id}") if begins_at else key
        if len(state.keys) > _MAX_KEYS:
            del state.keys[next(iter(state.keys))]
        prompt = state.prompts.get(state.session, 0)
        self.records.append(FormerKey(key, key_of(provider_id), self.source, state.session, prompt, at))
        return key

    def _reply_key(self, reply_id: str, uuid: str, at: datetime) -> int:
        """Each block of a reply is a record of its own, with the same id."""
        state = self.state
        if owner_id := state.reply_ids.get(state.session):
            self._key(owner_id, at)  # Its `FormerKey` must be in the same piece as the calls that it owns.
        hashed_id = key_of(reply_id)
        if is_globally_unique(reply_id):
            return hashed_id
        goes_on = state.open_replies.get(state.session) == hashed_id
        state.open_replies[state.session] = hashed_id
        return self._key(reply_id, at, begins_at=None if goes_on else uuid)

    def _link(self, record: Line) -> None:
        """The client repeats this record, with new times, so it is dated by the call before its first mention."""
        state, ticket = self.state, tickets.linked(record.pr_url)
        if ticket and state.last_call and ticket.url != state.last_link:
            state.last_link = ticket.url
            self.ended(Result(state.last_call, None, link=ticket))

    def _title(self, record: Line) -> None:
        if record.summary and record.leaf_uuid:
            self.records.append(Title(redact(record.summary), leaf=key_of(record.leaf_uuid)))
        elif text := record.custom_title or (not self.state.named and record.ai_title):
            self.state.named |= bool(record.custom_title)
            self.records.append(Title(redact(text), session=self.state.main or identifier(record.session_id or "")))

    def _say(self, record: Line, role: Role, key: int, part: int, at: datetime, text: str) -> Turn | None:
        self.note_private(text)
        text = redact(text) or (private.MARKER if text and role == "user" else "")
        if self.state.warmup or not text.strip():
            return None
        turn = Turn(key, self.state.session, role, at, text, part)
        turn.branch, turn.cwd = redact_name(record.git_branch or "") or None, redact_name(record.cwd or "") or None
        self.state.turn, self.state.unparsed = key, 0
        self.state.reply_ids.pop(self.state.session, None)
        if role != "assistant":
            self.state.prompts[self.state.session] = key
        if record.type == "user":  # A queued prompt may come between the blocks of a reply.
            self.state.open_replies.pop(self.state.session, None)
        self.records.append(turn)
        return turn

    def _user(self, record: Line, content: str | list[Block] | None) -> None:
        at = self._enter(record)
        if isinstance(content, list) and (results := [block for block in content if block.type == "tool_result"]):
            for block in results:
                call_key = self._key(block.tool_use_id, at)
                self.ended(tools.result_of(call_key, record, block))
                for result in self.state.background.answered(call_key, record, block):
                    self.ended(result)
            return
        if record.is_meta or record.is_compact_summary or (record.origin and record.origin.kind != "human"):
            return
        text, self.state.private = without_injected(text_of(content), *_INJECTED_TAGS).strip(), ""
        key = key_of(record.uuid or f"{self.state.session} {at} {text}")
        if text.startswith(_MACHINE_TEXT):
            if self.state.shell_escape and text.startswith("<bash-std"):
                output = _tag(text, "bash-stdout") + "\n" + _tag(text, "bash-stderr")
                self.ended(Result(self.state.shell_escape, None, activity.trim_output(output)))
        elif record.is_sidechain:
            self.state.warmup = text == "Warmup" and self.state.turn is None and self.path.stem.startswith("agent-")
            self._say(record, "brief", key, key, at, text)
        elif text.startswith(("<command-name>", "<command-message>")):
            name = "/" + _tag(text, "command-name").lstrip("/")
            if name not in _SESSION_COMMANDS:
                self._say(record, "command", key, key, at, f"{name} {_tag(text, 'command-args')}".strip())
        elif text.startswith("<bash-input>"):
            command = _tag(text, "bash-input")
            self._say(record, "command", key, key, at, "!" + command)
            self.state.shell_escape = key
            self.records.append(call := Call(key, self.state.session, self.state.turn, at, "Bash", "user"))
            activity.set_command(call, command, record.cwd or "")
        else:
            has_image = isinstance(content, list) and any(block.type == "image" for block in content)
            self._say(record, "user", key, key, at, text or ("[image]" if has_image else ""))

    def _reply(self, record: Line, message: Message) -> None:
        if message.model == "<synthetic>":
            return
        state, at = self.state, self._enter(record)
        uuid, cwd = record.uuid or f"{state.session} {at}", record.cwd or ""
        key = self._reply_key(message.id, uuid, at) if message.id else key_of(uuid)
        model = message.model and redact_name(message.model)
        # Some 2.0 releases log only the answer to their warm-up probe: a subagent with no brief and no work.
        idle = state.turn is None and state.reply_with_tools is None and record.agent_id
        if (text := text_of(message.content)) and not (idle and (record.version or "").startswith("2.0.")):
            part = key_of(record.uuid or text)
            text, state.private = private.carry(text, state.private, same_reply=state.reply == key)
            state.reply = key
            if turn := self._say(record, "assistant", key, part, at, text):
                turn.model, turn.final = model, not record.is_aborted_mid_stream and state.reply_with_tools != key
                if message.id and not is_globally_unique(message.id):
                    state.reply_ids[state.session] = identifier(message.id)
        for block in message.content if isinstance(message.content, list) else ():
            if block.type == "tool_use":
                state.reply_with_tools, state.unparsed = key, 0
                if state.turn == key:
                    self.records.append(Interim(key))
                call_key = self._key(block.id, at, begins_at=uuid)
                call = Call(call_key, state.session, state.turn, at, redact_name(block.name), cwd=redact_name(cwd))
                tools.describe(call, block, cwd)
                state.background.called(call_key, block)
                state.last_call = call.key
                self.records.append(call)
        if tokens := message.usage:
            fresh, output = token_count(tokens.input_tokens), token_count(tokens.output_tokens)
            read, written = token_count(tokens.cache_read_input_tokens), token_count(tokens.cache_creation_input_tokens)
            self.records.append(Usage(key, state.session, state.turn, at, model, fresh, read, written, output))


def _tag(text: str, name: str) -> str:
    return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0].strip()

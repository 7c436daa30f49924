"""Reads Claude Code's transcripts."""

from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import UNSET, field

from ingest.activity import calls as activity
from ingest.activity import tickets
from ingest.masking import private, redact
from ingest.records import (
    Approval,
    Call,
    FormerKey,
    Interim,
    Result,
    Rollback,
    SessionFacts,
    Title,
    Turn,
    Usage,
    key_of,
)
from ingest.sources.claude import SOURCE, files, speech, tools
from ingest.sources.claude.background import Background
from ingest.sources.claude.earlier import Earlier, attaches_queued_prompts, queued_key, queued_text
from ingest.sources.claude.lines import (
    IGNORED_TYPES,
    Block,
    Details,
    Line,
    Message,
    Worktree,
    decode_content,
    decode_line,
    text_of,
)
from ingest.sources.fields import UUID, identifier, is_globally_unique, redact_name, token_count
from ingest.sources.jsonl.cursor import JsonlReader
from ingest.sources.jsonl.parser import State
from ingest.sources.speech import Speech, masked_context, masked_text

_INTERRUPTED = "[Request interrupted by user"
_MACHINE_TEXT = (
    "<local-command-",
    "<bash-stdout>",
    "<bash-stderr>",
    "<task-notification>",
    _INTERRUPTED,
    "Stop hook feedback:",
)
_MAX_TOKEN_LENGTH = 12
"""No reply averages this many characters to a token."""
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
    interrupted: bool = False
    queue: list[int] = []  # noqa: RUF012
    """The keys of queued prompts that no other record has repeated yet."""
    queue_taken: bool = False
    parents: dict[int, int] = {}  # noqa: RUF012
    """For each of the last prompts, the record that it follows."""
    plans: list[int] = []  # noqa: RUF012
    """The calls that wait for a plan's approval."""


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
        if record.type in ("system", "queue-operation"):
            return text_of(decode_content(record.content))
        if not record.message or record.is_meta:
            return ""
        said = [speech.typed(text_of(content := record.message.content))]
        for block in content if isinstance(content, list) else ():
            said += [speech.plan_of(block), *(each.text for each in speech.of_result(record, block))]
        return "\n".join(filter(None, said))

    @cached_property
    def _earlier(self) -> Earlier:
        return Earlier(self.path)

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
            case "queue-operation":
                self._queue(record)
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

    def _add(self, record: Line, said: Speech, key: int, at: datetime) -> Turn | None:
        self.note_private(said.text)
        text = masked_text(said)
        if self.state.warmup or not text.strip():
            return None
        turn = Turn(key, self.state.session, said.role, at, text, key, final=said.kind == "plan")
        turn.kind, turn.context, turn.approved = said.kind, masked_context(said), said.approved
        turn.branch, turn.cwd = redact_name(record.git_branch or "") or None, redact_name(record.cwd or "") or None
        if said.kind != "summary":  # A fork moves it among the records, so it must own no call.
            self.state.turn, self.state.unparsed = key, 0
        self.records.append(turn)
        return turn

    def _say(self, record: Line, said: Speech, key: int, at: datetime) -> Turn | None:
        """Add a turn that is a record's own message. Only these place the ids that may repeat."""
        if turn := self._add(record, said, key, at):
            self.state.reply_ids.pop(self.state.session, None)
            if record.type != "assistant":
                self.state.prompts[self.state.session] = key
            if record.type == "user":  # A queued prompt may come between the blocks of a reply.
                self.state.open_replies.pop(self.state.session, None)
        return turn

    def _queue(self, record: Line) -> None:
        """A queued prompt may come again as a `user` record, so it waits for the reply that follows its removal."""
        state = self.state
        if record.operation == "enqueue":
            text = queued_text(record)
            self.note_private(text)
            if speech.is_queued_prompt(text):
                state.queue = [*state.queue[-_MAX_KEYS:], key := queued_key(record)]
                self._earlier.queued[key] = text
        elif record.operation == "remove":
            state.queue_taken = bool(state.queue)
        elif record.operation == "popAll":  # The user took them back to edit them.
            state.queue = []

    def _take_queue(self, record: Line, at: datetime) -> None:
        state = self.state
        for key in () if attaches_queued_prompts(record) else state.queue:
            for said in speech.of_prompt(record, speech.typed(self._earlier.prompt(key))):
                self._add(record, _interjected(said), key, at)
        state.queue, state.queue_taken = [], False

    def _rewind(self, record: Line, key: int) -> None:
        """A prompt that follows the same record as an earlier one takes its place."""
        state = self.state
        if record.type != "user" or record.parent_uuid is UNSET or key in state.parents:
            return
        parent = key_of(f"{record.session_id} {record.parent_uuid}")
        replaced = next((prompt for prompt, its_parent in state.parents.items() if its_parent == parent), None)
        if replaced and state.turn:
            self.records.append(Rollback(state.session, replaced, state.turn))
        state.parents[key] = parent
        if len(state.parents) > _MAX_KEYS:
            del state.parents[next(iter(state.parents))]

    def _result(self, record: Line, block: Block, at: datetime) -> None:
        key = self._key(block.tool_use_id, at)
        self.ended(tools.result_of(key, record, block))
        for result in self.state.background.answered(key, record, block):
            self.ended(result)
        spoken = speech.of_result(record, block)
        if key in self.state.plans:
            self.state.plans.remove(key)
            self._decide_plan(record, block, key, at, refused=bool(spoken))
        for number, said in enumerate(spoken):
            if said.kind == "refusal" and (call := self._earlier.call(block.tool_use_id, record)):
                said.context = speech.subject_of(call)
            turn = self._add(record, said, key_of(f"said {key} {number}"), at)
            if turn and said.kind == "refusal":
                turn.context_call = key
        self._earlier.calls.pop(block.tool_use_id, None)

    def _decide_plan(self, record: Line, result: Block, call_key: int, at: datetime, *, refused: bool) -> None:
        """A refusal with no reason decides nothing: the client also writes one to start an approved plan afresh."""
        details, key = record.tool_use_result, _plan_key(call_key)
        if isinstance(details, Details) and isinstance(details.plan, str):
            call = self._earlier.call(result.tool_use_id, record)
            if not (call and speech.plan_of(call)):
                self._add(record, Speech("assistant", details.plan, "plan"), key, at)
        if refused or not result.is_error:
            self.records.append(Approval(key, not refused))

    def _beside_results(self, record: Line, text: str, at: datetime) -> None:
        """What the user typed while allowing a tool."""
        if text and not record.is_meta and not record.is_sidechain and not text.startswith(_MACHINE_TEXT):
            self._unqueue(text)
            for said in speech.of_prompt(record, text):
                self._add(record, _interjected(said), key_of(f"beside {record.uuid or at} {said.role}"), at)

    def _unqueue(self, text: str) -> None:
        """Several queued prompts may have been joined into this one."""
        self.state.queue = [key for key in self.state.queue if f"\n{self._earlier.prompt(key)}\n" not in f"\n{text}\n"]

    def _prompt(self, record: Line, text: str, key: int, at: datetime) -> None:
        spoken = speech.of_prompt(record, text)
        if spoken and spoken[0].role == "user":
            self._rewind(record, key)
        if record.type == "attachment" or self.state.interrupted:
            spoken = [_interjected(said) for said in spoken]
        self.state.interrupted = False
        for number, said in enumerate(spoken):
            self._say(record, said, key_of(f"{key} {number}") if number else key, at)

    def _user(self, record: Line, content: str | list[Block] | None) -> None:
        at = self._enter(record)
        if isinstance(content, list) and (results := [block for block in content if block.type == "tool_result"]):
            for block in results:
                self._result(record, block, at)
            if len(content) > len(results):
                self._beside_results(record, speech.typed(text_of(content)), at)
            return
        if self.state.queue:
            self._unqueue(text_of(content).strip())
        if record.is_compact_summary:
            self._add(record, speech.of_summary(text_of(content)), key_of(f"summary {record.uuid or at}"), at)
            return
        if record.is_meta or (record.origin and record.origin.kind != "human"):
            if said := speech.of_delivery(record, text_of(content)):
                self._add(record, said, key_of(f"delivered {record.uuid or at}"), at)
            return
        text, self.state.private = speech.typed(text_of(content)), ""
        key = key_of(record.uuid or f"{self.state.session} {at} {text}")
        if text.startswith(_MACHINE_TEXT):
            self.state.interrupted |= text.startswith(_INTERRUPTED)
            if self.state.shell_escape and text.startswith("<bash-std"):
                output = speech.tag(text, "bash-stdout") + "\n" + speech.tag(text, "bash-stderr")
                self.ended(Result(self.state.shell_escape, None, activity.trim_output(output)))
        elif record.is_sidechain:
            self.state.warmup = text == "Warmup" and self.state.turn is None and self.path.stem.startswith("agent-")
            self._say(record, Speech("brief", text), key, at)
        elif text.startswith("<bash-input>"):
            command = speech.tag(text, "bash-input")
            self._say(record, Speech("command", "!" + command), key, at)
            self.state.shell_escape = key
            self.records.append(call := Call(key, self.state.session, self.state.turn, at, "Bash", "user"))
            activity.set_command(call, command, record.cwd or "")
        else:
            has_image = isinstance(content, list) and any(block.type == "image" for block in content)
            if text or has_image:
                self._prompt(record, text or "[image]", key, at)

    def _reply(self, record: Line, message: Message) -> None:
        if message.model == "<synthetic>":
            return
        state, at = self.state, self._enter(record)
        if state.queue_taken and not record.is_sidechain:
            self._take_queue(record, at)
        state.interrupted = False
        uuid, cwd = record.uuid or f"{state.session} {at}", record.cwd or ""
        key = self._reply_key(message.id, uuid, at) if message.id else key_of(uuid)
        model = message.model and redact_name(message.model)
        # Some 2.0 releases log only the answer to their warm-up probe: a subagent with no brief and no work.
        idle = state.turn is None and state.reply_with_tools is None and record.agent_id
        if (text := text_of(message.content)) and not (idle and (record.version or "").startswith("2.0.")):
            part = key_of(record.uuid or text)
            text, state.private = private.carry(text, state.private, same_reply=state.reply == key)
            state.reply = key
            if turn := self._say(record, Speech("assistant", text), key, at):
                turn.part = part
                turn.model, turn.final = model, not record.is_aborted_mid_stream and state.reply_with_tools != key
                if message.id and not is_globally_unique(message.id):
                    state.reply_ids[state.session] = identifier(message.id)
        written = len(text)
        for block in message.content if isinstance(message.content, list) else ():
            if block.type == "tool_use":
                written += len(block.input)
                self._earlier.calls[block.id] = block
                state.reply_with_tools, state.unparsed = key, 0
                if state.turn == key:
                    self.records.append(Interim(key))
                call_key = self._key(block.id, at, begins_at=uuid)
                if block.name == speech.PLAN_TOOL:
                    state.plans = [*state.plans[-_MAX_KEYS:], call_key]
                    self._add(record, Speech("assistant", speech.plan_of(block), "plan"), _plan_key(call_key), at)
                call = Call(call_key, state.session, state.turn, at, redact_name(block.name), cwd=redact_name(cwd))
                tools.describe(call, block, cwd)
                state.background.called(call_key, block)
                state.last_call = call.key
                self.records.append(call)
        if tokens := message.usage:
            fresh, output = token_count(tokens.input_tokens), token_count(tokens.output_tokens)
            read, cached = token_count(tokens.cache_read_input_tokens), token_count(tokens.cache_creation_input_tokens)
            usage = Usage(key, state.session, state.turn, at, model, fresh, read, cached, output)
            ended = message.stop_reason or record.is_aborted_mid_stream
            usage.placeholder = not ended and 0 < output * _MAX_TOKEN_LENGTH < written
            self.records.append(usage)


def _plan_key(call_key: int) -> int:
    return key_of(f"plan {call_key}")


def _interjected(said: Speech) -> Speech:
    return Speech("user", said.text, "interjection") if said.role == "user" and not said.kind else said

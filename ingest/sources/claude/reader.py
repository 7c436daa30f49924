"""Reads Claude Code's transcripts."""

import os
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from ingest.activity import calls as activity
from ingest.masking import private, redact
from ingest.records import Call, Interim, Result, Role, Session, Title, Turn, Usage, key_of
from ingest.sources.jsonl.reader import Reader, State, identifier, token_count, walk, without_injected

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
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
# Clients before `toolDenialKind` say only in words that a call never ran.
_NEVER_RAN = re.compile(
    r"The user doesn't want|\[Request interrupted|<tool_use_error>|Claude requested permissions|Permission to use"
    r"|[^\n]{0,300}?(?:requires? approval|needs approval|was blocked\. For security)"
)
_EXIT_CODE = re.compile(r"Exit code (\d{1,9})\n?")
_MAX_SOURCES = 200
_EDIT_TOOLS = {"Edit", "MultiEdit", "Write", "NotebookEdit"}
_SHELL_TOOLS = {"Bash", "PowerShell"}
_ACTIVITY_TOOLS = _EDIT_TOOLS | _SHELL_TOOLS | {"TodoWrite", "TaskCreate", "TaskUpdate"}
_READ_TYPES = {"user", "assistant", "attachment", "system", "custom-title", "ai-title", "summary"}
_IGNORED_TYPES = {
    *("queue-operation", "last-prompt", "call-started", "declined-call", "cost-state", "file-history-snapshot"),
    *("api-request", "api-request-blob", "api-request-shape", "api-request-route", "mode", "permission-mode"),
    *("tools-used", "agent-name", "atis-latch", "progress", "relocated"),
}


class _Text(Struct, gc=False):
    text: str | None = None


class _Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    id: str = ""
    name: str = ""
    input: Raw = Raw(b"{}")
    tool_use_id: str = ""
    content: str | list[_Text] | _Text | None = None
    is_error: bool | None = None


class _Tokens(Struct, gc=False):
    input_tokens: Any = 0
    cache_read_input_tokens: Any = 0
    cache_creation_input_tokens: Any = 0
    output_tokens: Any = 0


class _Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: str | list[_Block] | None = None
    usage: _Tokens | None = None


class _Origin(Struct, gc=False):
    kind: str = "human"


class _Attachment(Struct, rename="camel", gc=False):
    type: str = ""
    command_mode: str | None = None
    prompt: Raw = Raw(b'""')
    origin: _Origin | None = None
    is_meta: bool | None = None


class _ForkMark(Struct, rename="camel", gc=False):
    session_id: str | None = None


class _Worktree(Struct, rename="camel", gc=False):
    original_cwd: str = ""
    worktree_path: str = ""


class _Details(Struct, rename="camel", gc=False):
    """The part of `toolUseResult` that we use. Any tool may put anything there."""

    interrupted: Any = None
    background_task_id: Any = None
    git_operation: Any = None
    task: Any = None


class _Input(Struct, gc=False):
    """Tool arguments as the model wrote them, so of any type."""

    command: Any = None
    file_path: Any = None
    notebook_path: Any = None
    todos: Any = None
    subject: Any = None
    status: Any = None
    task_id: Any = msgspec.field(default=None, name="taskId")


class _Head(Struct, gc=False):
    type: Any = None


class _Line(Struct, rename="camel", gc=False):
    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    session_id: str | None = None
    request_session_id: str | None = None
    forked_from: _ForkMark | None = None
    agent_id: str | None = None
    timestamp: Any = None
    cwd: str | None = None
    git_branch: str | None = None
    version: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_aborted_mid_stream: bool | None = None
    origin: _Origin | None = None
    message: _Message | None = None
    attachment: _Attachment | None = None
    content: Raw = Raw(b'""')
    tool_use_result: _Details | str | list[Raw] | float | bool | None = None
    tool_denial_kind: Any = None
    custom_title: str | None = None
    ai_title: str | None = None
    summary: str | None = None
    leaf_uuid: str | None = None
    worktree_session: _Worktree | None = None


_decode_line = msgspec.json.Decoder(_Line).decode
_decode_head = msgspec.json.Decoder(_Head).decode
_decode_content = msgspec.json.Decoder(str | list[_Block] | None).decode
_decode_input = msgspec.json.Decoder(_Input | str | list[Raw] | None).decode


class ClaudeState(State):
    main: str = ""
    turns: dict[str, int | None] = {}  # noqa: RUF012 (msgspec copies empty defaults)
    sources: list[str] = []  # noqa: RUF012
    reply_with_tools: int | None = None
    shell_escape: int | None = None
    warmup: bool = False
    named: bool = False
    worktree: _Worktree | None = None
    reply: int | None = None


class ClaudeReader(Reader[ClaudeState]):
    source = "claude"
    label = "Claude Code"
    folders = ("projects",)
    state_type = ClaudeState
    version = 1

    @staticmethod
    def default_homes(environment: Mapping[str, str | None]) -> list[Path]:
        if chosen := environment.get("CLAUDE_CONFIG_DIR"):
            return [Path(chosen)]
        return [Path.home() / ".claude", Path.home() / ".config" / "claude"]

    @staticmethod
    def find(home: Path, unreadable: list[OSError]) -> Iterator[tuple[str, str]]:
        projects = home / "projects"
        start = len(str(projects)) + 1
        for path in walk(projects, (".jsonl",), unreadable):
            if not path.endswith(os.sep + "journal.jsonl"):
                yield path, path[start:].split(os.sep, 1)[-1]

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        return "sessionId" in record or "leafUuid" in record

    @staticmethod
    def spoken(line: bytes) -> str:
        record = _decode_line(line)
        if record.attachment and record.attachment.type == "queued_command":
            return _text_of(_decode_content(record.attachment.prompt))
        if record.type == "system":
            return _text_of(_decode_content(record.content))
        if record.message and not record.is_meta and not record.is_compact_summary:
            return without_injected(_text_of(record.message.content), *_INJECTED_TAGS)
        return ""

    def parent_files(self) -> list[Path]:
        if not self.path.stem.startswith("agent-") or not self.state.main:
            return []
        session = next((folder.parent for folder in self.path.parents if folder.name == "subagents"), None)
        return [Path(f"{session}.jsonl") if session else self.path.parent / f"{Path(self.state.main).name}.jsonl"]

    def read(self, line: bytes) -> None:
        try:
            record = _decode_line(line)
        except msgspec.ValidationError:
            record = _Line(type=str(_decode_head(line).type))
            if record.type in _READ_TYPES:
                raise
        match record.type:
            case "assistant" if record.message and record.message.content is not None:
                self._reply(record, record.message)
            case "user" if record.message and record.message.content is not None:
                self._user(record, record.message.content)
            case "attachment" if (queued := record.attachment) and queued.type == "queued_command":
                if queued.command_mode in ("prompt", None):
                    record.origin, record.is_meta = queued.origin, queued.is_meta
                    self._user(record, _decode_content(queued.prompt))
            case "system" if record.subtype == "local_command":
                if (text := _text_of(_decode_content(record.content))).startswith("<command-"):
                    self._user(record, text)
            case "custom-title" | "ai-title" | "summary":
                self._title(record)
            case "worktree-state":
                tree = record.worktree_session
                self.state.worktree = tree and _Worktree(redact(tree.original_cwd), redact(tree.worktree_path))
            case other if other not in _IGNORED_TYPES and other not in ("attachment", "system"):
                self.not_understood()

    def _enter(self, record: _Line) -> datetime:
        """Switch to the record's session, since old clients keep subagents in the main file, and return its time."""
        state = self.state
        if not state.main:
            stem = self.path.stem
            state.main = identifier(stem if _UUID.fullmatch(stem) else record.session_id or stem)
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
        if marked and marked != state.main and marked not in state.sources and _UUID.fullmatch(marked):
            state.sources = [*state.sources[-_MAX_SOURCES:], marked]
            self.records.append(Session(self.source, session, copied_from=marked))
        return self.clock(record.timestamp)

    def _announce(self, name: str, record: _Line) -> None:
        session, tree = Session(self.source, name, redact(record.cwd or "")), self.state.worktree
        session.parent = self.state.main if record.is_sidechain else None
        session.in_git = record.git_branch not in (None, "", "HEAD")  # `HEAD` is also written outside git.
        if tree and tree.worktree_path and session.cwd.startswith(tree.worktree_path):
            session.worktree_of = tree.original_cwd
        self.records.append(session)

    def _title(self, record: _Line) -> None:
        if record.summary and record.leaf_uuid:
            self.records.append(Title(redact(record.summary), leaf=key_of(record.leaf_uuid)))
        elif text := record.custom_title or (not self.state.named and record.ai_title):
            self.state.named |= bool(record.custom_title)
            self.records.append(Title(redact(text), session=self.state.main or identifier(record.session_id or "")))

    def _say(self, record: _Line, role: Role, key: int, part: int, at: datetime, text: str) -> Turn | None:
        self.note_private(text)
        text = redact(text) or (private.MARKER if text and role == "user" else "")
        if self.state.warmup or not text.strip():
            return None
        turn = Turn(key, self.state.session, role, at, text, part)
        turn.branch, turn.cwd = redact(record.git_branch or "") or None, redact(record.cwd or "") or None
        self.state.turn, self.state.puzzled = key, 0
        self.records.append(turn)
        return turn

    def _user(self, record: _Line, content: str | list[_Block] | None) -> None:
        at = self._enter(record)
        if isinstance(content, list) and (results := [block for block in content if block.type == "tool_result"]):
            for block in results:
                self.ended(_result(record, block))
            return
        if record.is_meta or record.is_compact_summary or (record.origin and record.origin.kind != "human"):
            return
        text, self.state.private = without_injected(_text_of(content), *_INJECTED_TAGS).strip(), ""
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

    def _reply(self, record: _Line, message: _Message) -> None:
        if message.model == "<synthetic>":
            return
        state, at = self.state, self._enter(record)
        key = key_of(message.id or record.uuid or f"{state.session} {at}")
        model = message.model and redact(message.model)
        # Some 2.0 releases log only the answer to their warm-up probe: a subagent with no brief and no work.
        idle = state.turn is None and state.reply_with_tools is None and record.agent_id
        if (text := _text_of(message.content)) and not (idle and (record.version or "").startswith("2.0.")):
            part = key_of(record.uuid or text)
            text, state.private = private.carry(text, state.private, same_reply=state.reply == key)
            state.reply = key
            if turn := self._say(record, "assistant", key, part, at, text):
                turn.model, turn.final = model, not record.is_aborted_mid_stream and state.reply_with_tools != key
        for block in message.content if isinstance(message.content, list) else ():
            if block.type == "tool_use":
                state.reply_with_tools, state.puzzled = key, 0
                if state.turn == key:
                    self.records.append(Interim(key))
                self.records.append(self._call(block, at, record.cwd or ""))
        if tokens := message.usage:
            fresh, output = token_count(tokens.input_tokens), token_count(tokens.output_tokens)
            read, written = token_count(tokens.cache_read_input_tokens), token_count(tokens.cache_creation_input_tokens)
            self.records.append(Usage(key, state.session, state.turn, at, model, fresh, read, written, output))

    def _call(self, block: _Block, at: datetime, cwd: str) -> Call:
        call = Call(key_of(block.id), self.state.session, self.state.turn, at, redact(block.name), cwd=redact(cwd))
        if block.name not in _ACTIVITY_TOOLS or not isinstance(given := _decode_input(block.input), _Input):
            return call
        if block.name in _SHELL_TOOLS and isinstance(given.command, str):
            activity.set_command(call, given.command, cwd)
        elif block.name in _EDIT_TOOLS and isinstance(path := given.file_path or given.notebook_path, str):
            call.paths = [activity.absolute(path, cwd)]
        elif block.name == "TodoWrite" and isinstance(given.todos, list):
            todos = [todo for todo in given.todos if isinstance(todo, dict)]
            call.plan = [activity.make_step(todo.get("content"), todo.get("status")) for todo in todos]
        elif block.name == "TaskCreate":
            call.plan = [activity.make_step(given.subject, "pending", redact(block.id))]
        elif block.name == "TaskUpdate":
            call.plan = [activity.make_step(given.subject, given.status, redact(str(given.task_id)))]
        return call


def _result(record: _Line, block: _Block) -> Result:
    content = block.content or ""
    if not isinstance(content, str):
        content = "\n".join(part.text or "" for part in (content if isinstance(content, list) else [content]))
    result = Result(key_of(block.tool_use_id), not block.is_error, activity.trim_output(content))
    if block.is_error:
        if record.tool_denial_kind or _NEVER_RAN.match(content):
            return Result(result.key, None)
        if exited := _EXIT_CODE.match(result.output):
            result.exit_code, result.output = int(exited[1]), result.output[exited.end() :]
    elif content.startswith("Command running in background"):
        return Result(result.key, None)
    if isinstance(details := record.tool_use_result, _Details):
        if details.interrupted is True or details.background_task_id:
            return Result(result.key, None)
        match details.task:
            case {"id": task}:
                result.task = redact(str(task))
        match details.git_operation:
            case {"commit": {"sha": str(sha)}}:
                result.sha = sha
    return result


def _text_of(content: str | list[_Block] | None) -> str:
    if isinstance(content, str):
        return content
    return "\n\n".join([block.text for block in content or () if block.text and block.type == "text"])


def _tag(text: str, name: str) -> str:
    return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0].strip()

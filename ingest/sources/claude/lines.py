"""The shapes of Claude Code's transcript lines, as far as we read them."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

_READ_TYPES = {"user", "assistant", "attachment", "system", "custom-title", "ai-title", "summary"}
IGNORED_TYPES = {
    *("last-prompt", "call-started", "declined-call", "cost-state", "file-history-snapshot"),
    *("api-request", "api-request-blob", "api-request-shape", "api-request-route", "mode", "permission-mode"),
    *("tools-used", "agent-name", "atis-latch", "progress", "relocated", "attachment", "system"),
}


class _Text(Struct, gc=False):
    text: str | None = None


class Block(Struct, gc=False):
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


class Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: str | list[Block] | None = None
    usage: _Tokens | None = None
    stop_reason: Any = None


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


class Worktree(Struct, rename="camel", gc=False):
    original_cwd: str = ""
    worktree_path: str = ""


class Details(Struct, rename="camel", gc=False):
    """The part of `toolUseResult` that we use. Any tool may put anything there."""

    interrupted: Any = None
    background_task_id: Any = None
    git_operation: Any = None
    task: Any = None
    questions: Any = None
    answers: Any = None
    annotations: Any = None
    plan: Any = None


class Input(Struct, gc=False):
    """Tool arguments as the model wrote them, so of any type."""

    command: Any = None
    description: Any = None
    file_path: Any = None
    notebook_path: Any = None
    todos: Any = None
    subject: Any = None
    status: Any = None
    task_id: Any = msgspec.field(default=None, name="taskId")


class _Head(Struct, gc=False):
    type: Any = None


class Line(Struct, rename="camel", gc=False):
    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: Any = msgspec.UNSET
    entrypoint: str | None = None
    operation: Any = None
    plan_content: Any = None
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
    message: Message | None = None
    attachment: _Attachment | None = None
    content: Raw = Raw(b'""')
    tool_use_result: Details | str | list[Raw] | float | bool | None = None
    tool_denial_kind: Any = None
    custom_title: str | None = None
    ai_title: str | None = None
    summary: str | None = None
    leaf_uuid: str | None = None
    pr_url: Any = None
    worktree_session: Worktree | None = None


_decode_line = msgspec.json.Decoder(Line).decode
_decode_head = msgspec.json.Decoder(_Head).decode
decode_content = msgspec.json.Decoder(str | list[Block] | None).decode
decode_input = msgspec.json.Decoder(Input | str | list[Raw] | None).decode


def decode_line(line: bytes) -> Line:
    """Records of a type that we do not read may have any shape."""
    try:
        return _decode_line(line)
    except msgspec.ValidationError:
        kind = str(_decode_head(line).type)
        if kind in _READ_TYPES:
            raise
        return Line(kind)


def text_of(content: str | list[Block] | None) -> str:
    if isinstance(content, str):
        return content
    return "\n\n".join([block.text for block in content or () if block.text and block.type == "text"])


def output_of(block: Block) -> str:
    content = block.content or ""
    if not isinstance(content, str):
        content = "\n".join(part.text or "" for part in (content if isinstance(content, list) else [content]))
    return content

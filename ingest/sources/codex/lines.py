"""The shapes of Codex's rollout lines, as far as we read them. One struct serves all three generations."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

_NULL = Raw(b"null")

READ_TYPES = {
    *("session_meta", "turn_context", "token_usage_record", "task_started", "token_count", "thread_rolled_back"),
    *("user_message", "agent_message", "item_completed", "exec_command_end", "function_call", "custom_tool_call"),
    *("function_call_output", "custom_tool_call_output"),
}
LINE_TYPES = {
    *("session_meta", "turn_context", "token_usage_record", "response_item", "event_msg", "compacted"),
    *("world_state", "inter_agent_communication_metadata"),
}


class Part(Struct, gc=False):
    type: str = ""
    text: str | None = None


class Tokens(Struct, gc=False):
    input_tokens: Any = 0
    cached_input_tokens: Any = 0
    output_tokens: Any = 0
    total_tokens: float | str | None = 0


class TokenInfo(Struct, gc=False):
    total_token_usage: Tokens | None = None
    last_token_usage: Tokens | None = None


class Git(Struct, gc=False):
    branch: str | None = None
    repository_url: str | None = None


class HistoryBase(Struct, gc=False):
    thread_id: str = ""
    end_ordinal_exclusive: int = 0


class Change(Struct, gc=False):
    move_path: str | None = None


class Item(Struct, gc=False):
    type: str = ""
    id: str = ""
    content: Raw = _NULL
    text: Any = None
    phase: str | None = None
    command: list[str] | str | None = None
    cwd: str | None = None
    source: Any = None
    status: Any = None
    exit_code: int | None = None
    aggregated_output: str | None = None
    changes: dict[str, Change] | None = None
    server: str | None = None
    tool: str | None = None


class Payload(Item):
    id: str | None = None  # type: ignore[assignment]
    timestamp: Any = None
    model: str | None = None
    git: Git | None = None
    history_mode: str | None = None
    history_base: HistoryBase | None = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    thread_id: str | None = None
    thread_name: str | None = None
    turn_id: str | None = None
    response_id: str | None = None
    usage: Tokens | None = None
    info: TokenInfo | None = None
    num_turns: int = 0
    message: str | None = None
    role: str | None = None
    item: Item | None = None
    call_id: str | None = None
    name: str = ""
    namespace: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    output: str | list[Part] | Part | None = None


class Line(Struct, gc=False):
    type: str = ""
    timestamp: Any = None
    ordinal: int | None = None
    payload: Payload | None = None


class _Head(Struct, gc=False):
    type: Any = None


class _LineHead(_Head):
    payload: _Head | None = None


_decode_line = msgspec.json.Decoder(Line).decode
_decode_head = msgspec.json.Decoder(_LineHead).decode
_decode_parts = msgspec.json.Decoder(list[Part] | str | None).decode
decode_payload = msgspec.json.Decoder(Payload).decode


def decode_line(line: bytes) -> Line:
    """Records of a type that we do not read may have any shape."""
    try:
        return _decode_line(line)
    except msgspec.ValidationError:
        head = _decode_head(line)
        if str(head.type) in READ_TYPES or (head.payload and str(head.payload.type) in READ_TYPES):
            raise
        return Line(str(head.type))


def text_of(content: Raw | str | list[Part] | Part | None) -> str:
    parts = _decode_parts(content) if isinstance(content, Raw) else content
    if isinstance(parts, str):
        return parts
    return "\n".join([part.text for part in ([parts] if isinstance(parts, Part) else parts or ()) if part.text])


def message_of(record: Line) -> tuple[str, str] | None:
    """The role and raw text of a message event, legacy or paginated."""
    if record.type != "event_msg" or not (payload := record.payload):
        return None
    if payload.type in ("user_message", "agent_message"):
        return "user" if payload.type == "user_message" else "assistant", payload.message or ""
    if payload.type == "item_completed" and (item := payload.item) and item.type in ("UserMessage", "AgentMessage"):
        return "user" if item.type == "UserMessage" else "assistant", text_of(item.content)
    return None

"""Answers a line that is no single JSON-RPC message: the SDK would leave the client waiting. Standard library only."""

import json
from typing import Any

from memory_core.doors.replies import Message

_PARSE_ERROR, _INVALID_REQUEST = -32700, -32600


class Malformed(Exception):
    def __init__(self, answer: Message | list[Message]) -> None:
        self.answer = answer


def parse(line: bytes) -> Message:
    try:
        value = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        raise Malformed(_error(None, "That is not JSON. Send one JSON-RPC message a line.", _PARSE_ERROR)) from None
    if isinstance(value, list):
        text = "Batches are not taken, and none of this one was carried out. Send one JSON-RPC message a line."
        raise Malformed([_error(item, text) for item in value if _id(item) is not None] or _error(None, text))
    if not _is_message(value):
        raise Malformed(
            _error(value, "That is no JSON-RPC message. Give a `method`, and a text or an integer as `id`.")
        )
    return dict(value)


def _is_message(value: Any) -> bool:
    match value:
        case {"method": str()}:
            return "id" not in value or _id(value) is not None
        case {"id": str() | int() | None} if "method" not in value:
            return "result" in value or "error" in value
    return False


def _id(value: Any) -> object:
    return value["id"] if isinstance(value, dict) and type(value.get("id")) in (str, int) else None


def _error(about: Any, text: str, code: int = _INVALID_REQUEST) -> Message:
    return {"jsonrpc": "2.0", "id": _id(about), "error": {"code": code, "message": text}}

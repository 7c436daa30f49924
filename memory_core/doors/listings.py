"""What this installation's server answered to a handshake or a request for a list. Standard library only."""

import json
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from memory_core.doors import link

LISTS = ("tools/list", "prompts/list", "resources/list")
"""Claude Code holds its hooks, and so the chat, until it has all of these."""


def path_of(home: Path, toolset: str, method: str, protocol: object, cursor: object = None) -> Path:
    question = json.dumps([str(link.PACKAGE), toolset, method, protocol, cursor])
    return home / "locks" / "listings" / f"{zlib.crc32(question.encode()):08x}.json"


def saved(path: Path) -> dict[str, Any] | None:
    record = link.read_record(path) or {}
    return record.get("result") if record.get("installed") == link.installed() else None


def save(path: Path, result: dict[str, Any]) -> None:
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_bytes(json.dumps({"installed": link.installed(), "result": result}).encode())
        draft.replace(path)

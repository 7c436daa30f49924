"""`memcore mcp`: carries one session's messages to the service and back. Standard library only.

If the service goes, the next message starts another and the handshake is replayed. A tool call that was under way is
answered with an error and never sent again, since it may have been carried out.
"""

import json
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from memory_core.errors import MemcoreError
from memory_core.service import link

MAX_REQUEST = 8 << 20
_PATIENCE, _LAST_ANSWERS = 25, 60
_REPLAY_ID = "memcore-replayed-handshake"
_INTERRUPTED = (
    "This call failed: the memory service stopped before it answered. It was not repeated. "
    "If it was a write, check whether it was stored before you call again; the service restarts by itself."
)


class Forwarder:
    def __init__(self, home: Path, toolset: str) -> None:
        self._home = home
        self._hello = {"kind": "mcp", "toolset": toolset, "folder": link.project_folder()}
        self._link: link.Link | None = None
        self._state, self._writing = threading.Condition(), threading.Lock()
        self._pending: dict[str, bytes] = {}
        """Unanswered requests, by id."""
        self._handshake: dict[str, Any] | None = None

    def run(self) -> None:
        stdin = sys.stdin.buffer
        while line := stdin.readline(MAX_REQUEST):
            if len(line) == MAX_REQUEST:
                self._refuse_oversized(line)
            elif line.strip():
                self._forward(line.rstrip() + b"\n")
        with self._state:
            self._state.wait_for(lambda: not self._pending, _LAST_ANSWERS)

    def _refuse_oversized(self, line: bytes) -> None:
        import re

        ends = line[:200]
        while line and not line.endswith(b"\n"):
            line = sys.stdin.buffer.readline(MAX_REQUEST)
        found = re.search(rb'(?<!\\)"id": ?(\d+|"[\w-]*")', ends + line[-200:])
        self._fail(
            found[1].decode() if found else "null",
            f"The request is over the limit of {MAX_REQUEST >> 20} MB. Send less text.",
        )

    def _forward(self, line: bytes) -> None:
        message = _parse(line)
        method, key = message.get("method"), json.dumps(message.get("id"))
        is_request = method is not None and "id" in message
        with self._state:
            if method == "notifications/cancelled" and isinstance(message.get("params"), dict):
                self._pending.pop(json.dumps(message["params"].get("requestId")), None)
            if self._link is None and not is_request and message:
                return  # It is about something that the last service took with it.
            if not (current := self._link or self._connect([key] * is_request)):
                return
            if is_request:
                self._pending[key] = line
            if method == "initialize":
                self._handshake = message
        with suppress(OSError):  # The reader finds the connection closed, and answers for what is pending.
            current.send(line)

    def _connect(self, waiting: list[str], *, retry: bool = True) -> link.Link | None:
        try:
            current = link.connect_or_start(self._home, self._hello, _PATIENCE)
            if self._handshake and json.dumps(self._handshake["id"]) not in self._pending:
                current.send(json.dumps(self._handshake | {"id": _REPLAY_ID}).encode() + b"\n")
                current.lines.readline()
                current.send(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        except (OSError, MemcoreError) as error:
            for key in waiting:
                self._pending.pop(key, None)
                self._fail(key, f"Memory Core is not available: {error}")
            return None
        self._link = current
        threading.Thread(target=self._relay, args=(current, retry), daemon=True).start()
        return current

    def _relay(self, current: link.Link, retry: bool) -> None:
        line = b""
        with suppress(OSError):
            while (line := current.lines.readline()).endswith(b"\n") and line != link.GOODBYE:
                message, retry = _parse(line), True
                self._write(line)
                with self._state:
                    if "method" not in message:
                        self._pending.pop(json.dumps(message.get("id")), None)
                    self._state.notify_all()
        with self._state:
            current.close()
            self._link = None
            self._recover(retry, orderly=line == link.GOODBYE)
            self._state.notify_all()

    def _recover(self, retry: bool, *, orderly: bool) -> None:
        for key, line in list(self._pending.items()):
            if not orderly and (not retry or _parse(line).get("method") == "tools/call"):
                del self._pending[key]
                self._fail(key, _INTERRUPTED)
        if self._pending and (current := self._connect(list(self._pending), retry=False)):
            with suppress(OSError):
                current.send(b"".join(self._pending.values()))

    def _fail(self, key: str, message: str) -> None:
        error = {"jsonrpc": "2.0", "id": json.loads(key), "error": {"code": -32603, "message": message}}
        self._write(json.dumps(error).encode() + b"\n")

    def _write(self, line: bytes) -> None:
        with self._writing:
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()


def _parse(line: bytes) -> dict[str, Any]:
    """Empty for what is no message; the service tells the client so."""
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}

"""`memcore mcp`: carries one session's messages to the service and back. Standard library only.

If the service goes, the next message starts another and the handshake is replayed. A tool call that was under way is
answered with an error and never sent again, since it may have been carried out. So is any request that it leaves
unanswered for too long.
"""

import json
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from memory_core.base.errors import MemcoreError
from memory_core.doors import hook, link, malformed
from memory_core.doors.questions import CANCELLED, Questions
from memory_core.doors.replies import SILENCE, Replies, encode

MAX_REQUEST = 8 << 20
_FIRST_START = 25
"""Seconds that a handshake waits for a service to start. If it fails, the client gives up for the whole session."""
_REPLAY_ID = "memcore-replayed-handshake"
_NOT_REPEATED = "It was not repeated. If it was a write, check whether it was stored before you call again."
_INTERRUPTED = (
    f"This call failed: the memory service stopped before it answered, and restarts by itself. {_NOT_REPEATED}"
)
_UNHEARD = "An answer to the form that was open does not count: call again to ask again."


class Forwarder:
    def __init__(self, home: Path, toolset: str) -> None:
        self._home = home
        self._hello = {"kind": "mcp", "toolset": toolset, "folder": link.project_folder()}
        self._link: link.Link | None = None
        self._state, self._replies = threading.Condition(), Replies(home, toolset)
        self._pending: dict[str, bytes] = {}
        """Unanswered requests, by id."""
        self._due: dict[str, float] = {}
        self._given_up: set[str] = set()
        self._questions = Questions()
        """No call is late while one is open."""
        self._handshake: dict[str, Any] | None = None

    def run(self) -> None:
        threading.Thread(target=self._fail_late_requests, daemon=True).start()
        # Sending may wait for the service, and reading must go on meanwhile, so that hooks are answered.
        outbox: SimpleQueue[tuple[dict[str, Any], bytes] | None] = SimpleQueue()
        sender = threading.Thread(target=self._send_all, args=(outbox,), daemon=True)
        sender.start()
        while line := sys.stdin.buffer.readline(MAX_REQUEST):
            if len(line) == MAX_REQUEST:
                self._refuse_oversized(line)
            elif line.strip():
                try:
                    message = malformed.parse(line)
                except malformed.Malformed as error:
                    self._replies.refuse(error.answer)
                    continue
                if not _is_request(message) or self._replies.expect(message):
                    outbox.put((message, line.rstrip() + b"\n"))
        outbox.put(None)
        sender.join()
        with self._state:
            self._state.wait_for(lambda: not self._pending, link.PATIENCE)

    def _send_all(self, outbox: SimpleQueue[tuple[dict[str, Any], bytes] | None]) -> None:
        for message, line in iter(outbox.get, None):
            self._forward(message, line)

    def _fail_late_requests(self) -> None:
        with self._state:
            while True:
                now = time.monotonic()
                self._due = {key: self._due[key] for key in self._pending}
                for key, due in self._due.items():
                    if self._link and due <= now and not self._questions:
                        del self._pending[key]
                        self._given_up.add(key)
                        self._replies.error(
                            key, f"This call failed: {link.unanswered(self._link.pid)}. {_NOT_REPEATED}"
                        )
                        self._state.notify_all()
                self._state.wait(0.2 if self._pending else None)

    def _refuse_oversized(self, line: bytes) -> None:
        import re

        ends = line[:200]
        while line and not line.endswith(b"\n"):
            line = sys.stdin.buffer.readline(MAX_REQUEST)
        ends += line[-200:]
        found = re.search(rb'(?<!\\)"id": ?(\d+|"[\w-]*")', ends)
        key = found[1].decode() if found else "null"
        if re.search(f'"name": ?"{hook.TOOL}"'.encode(), ends):
            self._replies.result(key, SILENCE)
        else:
            self._replies.error(key, f"The request is over the limit of {MAX_REQUEST >> 20} MB. Send less text.")

    def _forward(self, message: dict[str, Any], line: bytes) -> None:
        method, key = message.get("method"), json.dumps(message.get("id"))
        is_request, due = _is_request(message), time.monotonic() + link.PATIENCE
        with self._state:
            if method == CANCELLED and isinstance(message.get("params"), dict):
                cancelled = json.dumps(message["params"].get("requestId"))
                self._pending.pop(cancelled, None)
                self._replies.forget(cancelled)
            if answer := self._questions.to_service(message):
                line, self._due = encode(answer), dict.fromkeys(self._due, due)
            if self._link is None and not is_request:
                return  # It is about something that the last service took with it.
            patience = link.PATIENCE if method == "tools/call" else _FIRST_START
            current = self._link or self._connect([key] if is_request else [], patience)
            if method == "initialize":
                self._handshake = message
            if not current:
                return
            if self._replies.was_silenced(key):  # The service would record a reminder that nobody got.
                line = encode({"id": message["id"], "method": "ping"})
            if is_request:
                self._pending[key] = line
                self._due[key] = due if method == "tools/call" else time.monotonic() + link.PATIENCE
                self._state.notify_all()
        with suppress(OSError):  # The reader finds the connection closed, and answers for what is pending.
            current.send(line)

    def _connect(self, waiting: list[str], patience: float, *, retry: bool = True) -> link.Link | None:
        try:
            current = link.connect_or_start(self._home, self._hello, patience)
            if self._handshake and json.dumps(self._handshake["id"]) not in self._pending:
                current.send(json.dumps(self._handshake | {"id": _REPLAY_ID}).encode() + b"\n")
                current.lines.readline()
                current.send(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        except (OSError, MemcoreError) as error:
            for key in waiting:
                self._pending.pop(key, None)
                self._replies.error(key, f"Memory Core is not available: {error}")
            return None
        self._link = current
        threading.Thread(target=self._relay, args=(current, retry), daemon=True).start()
        return current

    def _relay(self, current: link.Link, retry: bool) -> None:
        line = b""
        with suppress(OSError):
            while (line := current.lines.readline()).endswith(b"\n") and line != link.GOODBYE:
                message, retry = json.loads(line), True
                key = json.dumps(message.get("id"))
                with self._state:
                    if renamed := self._questions.to_client(message):
                        line = encode(renamed)
                    if "method" not in message and key in self._given_up:  # It was answered with an error.
                        self._given_up.remove(key)
                        continue
                    self._replies.relay(message, line)
                    if "method" not in message:
                        self._pending.pop(key, None)
                    self._state.notify_all()
        with self._state:
            current.close()
            self._link = None
            self._recover(retry, orderly=line == link.GOODBYE)
            self._state.notify_all()

    def _recover(self, retry: bool, *, orderly: bool) -> None:
        failure = f"{_INTERRUPTED} {_UNHEARD}" if self._questions else _INTERRUPTED
        for withdrawal in self._questions.withdraw_all():
            self._replies.relay(withdrawal, encode(withdrawal))
        for key, line in list(self._pending.items()):
            if not orderly and (not retry or malformed.parse(line)["method"] == "tools/call"):
                del self._pending[key]
                self._replies.error(key, failure)
        if self._pending and (current := self._connect(list(self._pending), link.PATIENCE, retry=False)):
            with suppress(OSError):
                current.send(b"".join(self._pending.values()))


def _is_request(message: dict[str, Any]) -> bool:
    return message.get("method") is not None and "id" in message

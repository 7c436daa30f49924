"""The forwarder's replies to the client, with stand-ins for those that a chat must not wait for. Standard library only.

A hook's stand-in is an empty result. That of a handshake or a list of tools is what the service said last time: Codex
asks the model without a server's tools if they are not listed within a moment.
"""

import json
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memory_core.doors import hook, listings

Message = dict[str, Any]

SILENCE = {"content": [{"type": "text", "text": ""}], "resultType": "complete"}
_LISTING_WAIT = 0.2
_LISTINGS = ("initialize", "server/discover", *listings.LISTS)


@dataclass
class _Awaited:
    stand_in: Message | None
    saved_at: Path | None = None
    timer: threading.Timer | None = None
    answered: bool = False


class Replies:
    def __init__(self, home: Path, toolset: str) -> None:
        self._home, self._toolset = home, toolset
        self._lock = threading.RLock()
        self._awaited: dict[str, _Awaited] = {}
        self._protocol: object = None
        self._late = False
        """Whether the service has said nothing since a stand-in was used. Then nothing waits for it."""

    def expect(self, request: Message) -> bool:
        """Take note of a request. Returns whether the service should get it."""
        key, method, params = json.dumps(request["id"]), request["method"], _table(request.get("params"))
        with self._lock:
            if method in _LISTINGS:
                path = self._path(method, params)
                self._await(key, _Awaited(listings.saved(path), path), _LISTING_WAIT)
            elif method == "tools/call" and params.get("name") == hook.TOOL:
                if self._late and self._awaited:  # One request at a time finds out when the service is back.
                    self.result(key, SILENCE)
                    return False
                event = _table(params.get("arguments")).get("hook_event_name")
                self._await(key, _Awaited(SILENCE), hook.seconds_for(event))
        return True

    def was_silenced(self, key: str) -> bool:
        """Whether this is a hook that has had its stand-in."""
        awaited = self._awaited.get(key)
        return bool(awaited and awaited.answered and awaited.stand_in is SILENCE)

    def relay(self, message: Message, line: bytes) -> None:
        """Pass on what the service sent."""
        with self._lock:
            self._late = False
            self._deliver(message, line)

    def result(self, key: str, result: Message) -> None:
        self._write(encode({"id": json.loads(key), "result": result}))

    def refuse(self, answer: Message | list[Message]) -> None:
        self._write(json.dumps(answer).encode() + b"\n")

    def error(self, key: str, text: str) -> None:
        message = {"id": json.loads(key), "error": {"code": -32603, "message": text}}
        with self._lock:
            self._deliver(message, encode(message))

    def forget(self, key: str) -> _Awaited | None:
        with self._lock:
            if (awaited := self._awaited.pop(key, None)) and awaited.timer:
                awaited.timer.cancel()
            return awaited

    def _deliver(self, message: Message, line: bytes) -> None:
        key = json.dumps(message.get("id"))
        if "method" in message or not (awaited := self.forget(key)):
            return self._write(line)
        result = _table(message.get("result"))
        if result and awaited.saved_at and result != awaited.stand_in:
            listings.save(awaited.saved_at, result)
        if awaited.answered:
            return None
        if awaited.stand_in is SILENCE and (not result or result.get("isError")):
            return self.result(key, SILENCE)
        return self._write(line)

    def _await(self, key: str, awaited: _Awaited, seconds: float) -> None:
        self._awaited[key] = awaited
        if self._late:
            self._stand_in(key)
        elif awaited.stand_in:
            awaited.timer = threading.Timer(seconds, self._stand_in, [key])
            awaited.timer.daemon = True
            awaited.timer.start()

    def _stand_in(self, key: str) -> None:
        with self._lock:
            if (awaited := self._awaited.get(key)) and awaited.stand_in:
                awaited.answered = self._late = True
                self.result(key, awaited.stand_in)

    def _path(self, method: str, params: Message) -> Path:
        named = _table(params.get("_meta")).get("io.modelcontextprotocol/protocolVersion")
        self._protocol = params.get("protocolVersion") or named or self._protocol
        return listings.path_of(self._home, self._toolset, method, self._protocol, params.get("cursor"))

    def _write(self, line: bytes) -> None:
        with self._lock:
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()


def _table(value: object) -> Message:
    return value if isinstance(value, dict) else {}


def encode(message: Message) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"

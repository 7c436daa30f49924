"""Saves the server's opening answers ahead of the first chat, since Codex waits only a second for its tools."""

import asyncio
import json
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS, KNOWN_PROTOCOL_VERSIONS

from memory_core import __version__
from memory_core.doors import listings
from memory_core.doors.mcp.server import build
from memory_core.doors.replies import encode

_CLIENT = {"name": "memcore", "version": __version__}


class _Opening:
    """A client's side of a session that only shakes hands and asks for the lists."""

    def __init__(self, home: Path, protocol: str) -> None:
        self._home, self._protocol = home, protocol
        self._answers: asyncio.Queue[dict[str, Any]] = asyncio.Queue()

    async def __aiter__(self) -> AsyncIterator[str]:
        for number, (method, params) in enumerate(self._requests()):
            yield encode({"id": number, "method": method, "params": params}).decode()
            answer = await self._answers.get()
            listings.save(listings.path_of(self._home, "all", method, self._protocol), answer["result"])
            if method == "initialize":
                yield encode({"method": "notifications/initialized"}).decode()

    def _requests(self) -> list[tuple[str, dict[str, Any]]]:
        if self._protocol in HANDSHAKE_PROTOCOL_VERSIONS:
            hello = {"protocolVersion": self._protocol, "capabilities": {}, "clientInfo": _CLIENT}
            return [("initialize", hello), *((method, {}) for method in listings.LISTS)]
        envelope = {"protocolVersion": self._protocol, "clientCapabilities": {}, "clientInfo": _CLIENT}
        meta = {f"io.modelcontextprotocol/{name}": value for name, value in envelope.items()}
        return [(method, {"_meta": meta}) for method in ("server/discover", *listings.LISTS)]

    async def write(self, text: str) -> None:
        self._answers.put_nowait(json.loads(text))

    async def flush(self) -> None:
        pass


def rehearse(home: Path) -> None:
    for protocol in KNOWN_PROTOCOL_VERSIONS:
        asyncio.run(build().serve_lines(_Opening(home, protocol)))

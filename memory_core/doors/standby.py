"""The plugin's server where setup has registered its own: no tools, and nothing for a hook. Standard library only."""

import json
import sys

from memory_core import __version__
from memory_core.doors.replies import SILENCE, Message, encode

_IDENTITY = {"serverInfo": {"name": "memcore", "version": __version__}, "capabilities": {"tools": {}}}


def serve() -> None:
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if "id" in request:
            sys.stdout.buffer.write(encode({"id": request["id"]} | _reply(request)))
            sys.stdout.buffer.flush()


def _reply(request: Message) -> Message:
    match request:
        case {"method": "initialize", "params": {"protocolVersion": version}}:
            return {"result": _IDENTITY | {"protocolVersion": version}}
        case {"method": "tools/list"}:
            return {"result": {"tools": []}}
        case {"method": "tools/call"}:
            return {"result": SILENCE}
        case {"method": "ping"}:
            return {"result": {}}
    return {"error": {"code": -32601, "message": "Method not found"}}

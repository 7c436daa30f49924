"""Finds the workspace of a client that starts its servers elsewhere, as VS Code does, by asking for its MCP roots.

It asks on every call and keeps nothing, so a change of workspace takes effect at once, announced or not.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import anyio
from mcp.server.mcpserver import Context
from mcp.shared.exceptions import MCPError
from mcp.shared.message import ServerMessageMetadata
from mcp.types import CallToolResult, InputRequiredResult, ListRootsRequest, ListRootsResult
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from memory_core.doors import caller
from memory_core.projects import reach

Result = CallToolResult | InputRequiredResult

_PATIENCE = 1.5
_KEY = "memcore-roots"


async def in_workspace(context: Context[Any, Any], call: Callable[[], Awaitable[Result]]) -> Result:
    """Make a tool call from the client's workspace, unless the caller's folder is a project already."""
    capabilities, current = context.client_capabilities, caller.current.get()
    if capabilities is None or capabilities.roots is None:
        return await call()
    if await anyio.to_thread.run_sync(reach.is_project, current.core, current.folder):
        return await call()
    if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
        return await _call_from(await _request(context), call)
    # From 2026-07-28 a server sends no requests. It returns its questions, and the client calls again with the answers.
    if context.input_responses is None:
        return InputRequiredResult(input_requests={_KEY: ListRootsRequest()})
    result = await _call_from(context.input_responses.get(_KEY), call)
    if isinstance(result, InputRequiredResult):  # The next round brings only the answers to this round's questions.
        result.input_requests = {**(result.input_requests or {}), _KEY: ListRootsRequest()}
    return result


async def _request(context: Context[Any, Any]) -> ListRootsResult | None:
    with anyio.move_on_after(_PATIENCE), suppress(MCPError, ValidationError):
        metadata = ServerMessageMetadata(related_request_id=context.request_id)
        answer: ListRootsResult = await context.session.send_request(
            ListRootsRequest(), ListRootsResult, metadata=metadata
        )
        return answer
    return None


async def _call_from(answer: object, call: Callable[[], Awaitable[Result]]) -> Result:
    roots = [_path(str(root.uri)) for root in answer.roots] if isinstance(answer, ListRootsResult) else []
    current = caller.current.get()
    token = caller.current.set(replace(current, folder=reach.among_roots(current.folder, roots)))
    try:
        return await call()
    finally:
        caller.current.reset(token)


def _path(uri: str) -> str:
    parts = urlsplit(uri)
    share = f"//{parts.netloc}" if parts.netloc not in ("", "localhost") else ""
    return url2pathname(share + parts.path).replace("\0", "")

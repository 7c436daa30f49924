"""The tool behind `mcp_tool` hooks. It is not listed, so it costs a chat no tokens, and it never fails."""

import asyncio
from collections.abc import Mapping
from typing import Any

from mcp.types import CallToolResult, TextContent

from memory_core.base import deadlines
from memory_core.doors import caller, hook
from memory_core.recall import session_start
from memory_core.recall.reminders import events, remind


async def call(event: dict[str, Any], meta: Mapping[str, Any]) -> CallToolResult:
    """The arguments are the event's own fields. Codex names a subagent only as the thread that makes the request."""
    if (thread := meta.get("threadId")) and thread != event.get("session_id"):
        event = {"agent_id": thread} | event
    name = str(event.get("hook_event_name"))
    seconds = hook.seconds_for(name)
    running = asyncio.wrap_future(deadlines.start(lambda: _text(event, seconds - hook.TIME_TO_ANSWER)))
    try:
        text = await asyncio.wait_for(running, seconds)
    except Exception:
        text = ""
    return CallToolResult(content=[TextContent(type="text", text=hook.output(name, text))])


def _text(fields: dict[str, Any], seconds: float) -> str:
    if not hook.wants_handoff(fields.get("hook_event_name"), fields):
        return remind.text(caller.core(), fields, caller.folder(), seconds)
    event = events.parse(fields, caller.folder())
    return session_start.context(caller.core(), event.folder or None, event.session, fields.get("source"), seconds)

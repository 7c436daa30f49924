"""What the tool modules share: annotations, parameter types and the caller."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, ParamSpec, TypeVar

from mcp.server.mcpserver.tools import Tool
from mcp.types import ToolAnnotations
from pydantic import Field

from memory_core.base import deadlines
from memory_core.base.text import MAX_ID
from memory_core.doors.caller import core

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., str])

Id = Annotated[int, Field(ge=1, le=MAX_ID)]
Page = Annotated[int, Field(ge=1, le=MAX_ID)]
Offset = Annotated[int, Field(ge=0, le=MAX_ID)]
Limit = Annotated[int, Field(ge=1, le=1000)]
ProjectScope = Annotated[str | None, Field(description="Name, folder or 'all'. Default: the current project")]


def _hints(*, read_only: bool = False, destructive: bool = False, idempotent: bool = True) -> ToolAnnotations:
    return ToolAnnotations(
        read_only_hint=read_only, destructive_hint=destructive, idempotent_hint=idempotent, open_world_hint=False
    )


READS = _hints(read_only=True)
ADDS = _hints()
ADDS_EACH_TIME = _hints(idempotent=False)
CHANGES = _hints(destructive=True)
"""Can close or erase what was stored. Clients ask the user before such a call, unless they are set not to."""


def in_time(function: Callable[P, T]) -> Callable[P, Awaitable[T]]:
    """The function on a thread of its own, with an error that names the cause if it does not end in time."""

    @functools.wraps(function)
    async def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        with deadlines.limited(seconds=deadlines.CALL):
            running = asyncio.wrap_future(deadlines.start(lambda: function(*arguments, **keywords)))
            try:
                return await asyncio.wait_for(running, deadlines.CALL)
            except TimeoutError:
                raise core().db.too_slow() from None

    return call


class Toolset(list[Tool]):
    def tool(self, annotations: ToolAnnotations, meta: dict[str, Any] | None = None) -> Callable[[F], F]:
        def register(function: F) -> F:
            description = " ".join((function.__doc__ or "").split())
            tool = Tool.from_function(
                in_time(function), description=description, annotations=annotations, meta=meta, structured_output=False
            )
            tool.parameters = _compact(tool.parameters)
            self.append(tool)
            return function

        return register


def _compact(schema: Any) -> Any:
    """Without what tells an agent nothing, since every session pays for the schemas in tokens."""
    if isinstance(schema, list):
        return [_compact(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {k: _compact(v) for k, v in schema.items() if (k, v) not in (("default", None), ("maximum", MAX_ID))}
    match schema.get("anyOf"):
        case [only, {"type": "null"}]:
            del schema["anyOf"]
            return only | schema
    return schema

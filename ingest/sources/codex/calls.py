"""Ties Codex's results to their calls."""

from datetime import datetime

from ingest.masking import redact
from ingest.records import Call, Origin, key_of
from ingest.sources.codex import speech, tools
from ingest.sources.codex.lines import (
    Item,
    Payload,
)
from ingest.sources.codex.state import MAX_REMEMBERED
from ingest.sources.codex.turns import CodexTurns

_CALL_TYPES = {
    *("function_call", "custom_tool_call", "tool_search_call", "web_search_call", "local_shell_call"),
    "image_generation_call",
}
_ITEM_TOOLS = {"CommandExecution": "exec_command", "FileChange": "apply_patch"}


class CodexCalls(CodexTurns):
    _question: Payload | None = None

    def _answered(self, output: Payload, call_id: str, at: datetime, ordinal: int | None) -> None:
        call = self._question or speech.call_in(str(self.path), call_id)
        self.state.question = self._question = None
        for number, said in enumerate(speech.of_answers(output, call)):
            self._add(said, self._call_key(f"{call_id} answer {number}"), at, ordinal)

    def _call(self, call_id: str, tool: str, at: datetime, origin: Origin = "agent") -> Call:
        state = self.state
        return Call(self._call_key(call_id), state.session, state.turn, at, redact(tool), origin, cwd=state.cwd)

    def _call_key(self, call_id: str) -> int:
        return key_of(f"{self.state.session} {call_id}")

    def _model_item(self, item: Payload, at: datetime, ordinal: int | None = None) -> None:
        state, call_id = self.state, item.call_id or item.id or f"{at} {item.type}"
        if item.type in _CALL_TYPES:
            self._more_work()
            self.records.append(call := self._call(call_id, tools.tool_name(item), at))
            tools.describe(call, item, state.cwd)
            if item.name == "write_stdin":
                process = str(tools.arguments_of(item).get("session_id"))
                if started := state.running.get(process):
                    state.running[call_id] = started
            elif item.name == speech.QUESTION_TOOL:
                state.question, self._question = call_id, item
        elif item.type in ("function_call_output", "custom_tool_call_output"):
            if call_id == state.question:
                self._answered(item, call_id, at, ordinal)
            result, running = tools.output_result(state.running.pop(call_id, 0) or self._call_key(call_id), item)
            if running:
                state.running = dict([*state.running.items(), (running, result.key)][-MAX_REMEMBERED:])
            if result.ok is not None or result.output or result.stopped or running:
                self.ended(result)

    def _finished(self, item: Item, kind: str, item_id: str, at: datetime, ordinal: int | None) -> None:
        """A command, edit or MCP call as the user saw it end. A direct call was already read under the same id."""
        tool = f"mcp__{item.server}__{item.tool}" if kind == "McpToolCall" else _ITEM_TOOLS.get(kind)
        if tool is None:
            return
        origin: Origin = "user" if item.source == "user_shell" else "script" if item_id.startswith("exec-") else "agent"
        call = self._call(item_id, tool, at, origin)
        call.cwd = tools.folder(item.cwd, call.cwd)
        tools.set_command(call, item.command, call.cwd)
        if origin == "user" and call.command:
            self._say("command", "!" + call.command, item_id, at, None, ordinal)
            call.turn = self.state.turn
        result = tools.item_result(call.key, item, call.cwd)
        call.paths = call.paths or result.paths
        self.records.append(call)
        self.ended(result)

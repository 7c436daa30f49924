"""Makes turns of Gemini CLI's prompts."""

import re
from datetime import datetime, timedelta
from functools import cached_property

from ingest.activity import calls as activity
from ingest.records import Call, Result, Turn, key_of
from ingest.sources.gemini import files, speech, tools
from ingest.sources.gemini.lines import Line, calls_with
from ingest.sources.gemini.state import GeminiState
from ingest.sources.gemini.wrappers import SHELL_TOOL
from ingest.sources.jsonl.cursor import JsonlReader
from ingest.sources.speech import Speech, attribute, masked_context, masked_text

_SLASH_COMMAND = re.compile(r"/[\w:.-]+(?:\s+(\S)|$)")
_TIME_TO_EXPAND = timedelta(minutes=1)
"""An entry in other words than a prompt's is its source only if it is this recent. An older one may be a `/quit`."""


class GeminiTurns(JsonlReader[GeminiState]):
    @cached_property
    def _input_history(self) -> list[files.Typed] | None:
        folder = files.project_folder(self.path)
        return files.input_history(folder) if folder else None

    def _key(self, *names: str) -> int:
        """Message ids are random, and stay the same when the client copies a chat or converts it."""
        return key_of(" ".join((self.source, self.state.session, *names)))

    def _add(self, said: Speech, key: int, at: datetime) -> Turn | None:
        self.note_private(said.text)
        if not (text := masked_text(said)).strip():
            return None
        turn = Turn(key, self.state.session, said.role, at, text, key, cwd=self.state.cwd or None)
        turn.final = said.role == "assistant" and said.kind != "summary"
        turn.kind, turn.context, turn.approved = said.kind, masked_context(said), said.approved
        if said.kind != "summary":
            self.state.turn, self.state.unparsed = key, 0
        self.records.append(turn)
        return turn

    def _user(self, message: Line) -> None:
        state, text = self.state, speech.sent(message)
        key, at = self._key("prompt", message.id), self.clock(message.timestamp)
        if text.startswith(speech.OPENING):
            state.copying, state.opened = state.opened, True
        elif summary := speech.of_summary(text):
            state.copying = True
            self._add(summary, self._key("summary", summary.text), at)
        elif state.copying or not speech.shown(message):
            return
        elif hint := speech.of_steering(text):
            self._add(hint, key, at)
        elif escape := speech.SHELL_ESCAPE.fullmatch(text):
            self._shell_escape(*(re.sub(r"\\([\\`])", r"\1", part) for part in escape.groups()), key=key, at=at)
        elif state.subagent:
            self._add(Speech("machine", text, "notice") if state.turn else Speech("brief", text), key, at)
        elif said := self._author(message, at):
            self._prompt(said, key, at)

    def _author(self, message: Line, at: datetime) -> Speech | None:
        """Nothing in a chat tells a typed prompt from a script's or a hook's; the input history does."""
        sent, shown = speech.sent(message), speech.shown(message)
        typed = self._typed(shown, at)
        if speech.is_clients_own(sent) and (sent != typed or self._input_history is None):
            return None
        if typed is None:
            return (
                Speech("machine", sent, "hook")
                if sent != shown and self.state.typed_at
                else attribute(shown, headless=True)
            )
        if command := _SLASH_COMMAND.match(typed):
            return Speech("user", typed, "command") if command[1] else Speech("command", typed)
        return attribute(shown, headless=False)

    def _typed(self, shown: str, at: datetime) -> str | None:
        """The entry that was made for this prompt. After `/clear`, entries may still bear the old session's id."""
        state = self.state
        if self._input_history is None:
            return shown
        for entry in reversed(self._input_history):
            if entry.timestamp > at or (state.typed_at and entry.timestamp <= state.typed_at):
                continue
            is_ours = entry.session_id == state.session
            is_same = entry.message == shown and (is_ours or entry.timestamp > (state.began or at))
            if is_same or (is_ours and at - entry.timestamp < _TIME_TO_EXPAND):
                state.typed_at = entry.timestamp
                return speech.cleaned(entry.message)
        return None

    def _prompt(self, said: Speech, key: int, at: datetime) -> None:
        """The client asks for no reason with a refusal: it stops, and the next prompt says what to do instead."""
        state = self.state
        is_plain = said.role == "user" and not said.kind
        if is_plain and state.refused:
            call = next((call for call in calls_with(self.path, state.refused[1]) if call.id == state.refused[1]), None)
            said.kind, said.context = "refusal", tools.subject_of(call) if call else None
        elif is_plain and state.interrupted:
            said.kind = "interjection"
        if (turn := self._add(said, key, at)) and state.refused and said.kind == "refusal":
            turn.context_call = state.refused[0]
        state.refused, state.interrupted, state.private = None, False, ""
        if self.path.suffix == ".json":
            state.prompts.append(key)

    def _shell_escape(self, command: str, output: str, *, key: int, at: datetime) -> None:
        self._add(Speech("command", "!" + command), key, at)
        self.records.append(call := Call(key, self.state.session, self.state.turn, at, SHELL_TOOL, "user"))
        activity.set_command(call, command, self.state.cwd)
        self.ended(Result(key, None, activity.trim_output(output)))

"""Reads Gemini CLI's chats."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from ingest.masking import private, redact
from ingest.records import Approval, Call, Interim, Rollback, SessionFacts, Title, Usage
from ingest.sources.fields import identifier, redact_name, token_count
from ingest.sources.files import describe
from ingest.sources.gemini import SOURCE, files, speech, tools
from ingest.sources.gemini.lines import Line, Tokens, ToolCall, calls_with, decode_line, text_of
from ingest.sources.gemini.state import GeminiState
from ingest.sources.gemini.turns import GeminiTurns
from ingest.sources.jsonl.document import read_document
from ingest.sources.reader import Piece, Transcript
from ingest.sources.speech import Speech


class GeminiReader(GeminiTurns):
    source = SOURCE.name
    state_type = GeminiState
    version = 1
    find = staticmethod(files.find)

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        return "sessionId" in record and "projectHash" in record

    @classmethod
    def identify(cls, path: Path) -> Transcript | None:
        if path.suffix != ".json":
            return super().identify(path)
        transcript = describe(cls.source, path.parent, str(path), str(path))
        with suppress(ValueError, RecursionError):
            if transcript and cls.recognises(msgspec.json.decode(path.read_bytes(), type=dict[str, Any])):
                return transcript
        return None

    @classmethod
    def read_on(cls, transcript: Transcript, cursor: bytes | None) -> Iterator[Piece]:
        if transcript.path.endswith(".json"):
            return iter([read_document(cls, transcript, cursor, cls._rewound)])
        return super().read_on(transcript, cursor)

    def _rewound(self, before: GeminiState) -> None:
        """In a chat that is one document, a rewind shows only in that its last prompts are gone."""
        now = set(self.state.prompts)
        kept = sum(key in now for key in before.prompts)
        if before.turn and 0 < kept < len(before.prompts) and now.isdisjoint(before.prompts[kept:]):
            self.records.append(Rollback(self.state.session, before.prompts[kept], before.turn))

    @staticmethod
    def spoken(line: bytes) -> str:
        message = decode_line(line)
        said = [speech.shown(message) if message.type == "user" else text_of(message.content)]
        return "\n".join(said + [each.text for call in message.tool_calls or () for each in speech.of_call(call)])

    def parent_files(self) -> list[Path]:
        return files.parents(self.path)

    def read(self, line: bytes) -> None:
        record, state = decode_line(line), self.state
        if record.session_id:
            self._header(record, record.session_id)
        elif not state.session:
            self.not_understood()
        elif record.type == "user":
            self._user(record)
        elif record.type == "gemini":
            self._reply(record)
        elif record.type in ("info", "warning", "error"):
            state.interrupted |= text_of(record.content) == "Request cancelled."
        elif record.update or record.patch or record.rewind_to:
            self._change(record)
        else:
            self.not_understood()

    def _header(self, record: Line, session: str) -> None:
        state, parent = self.state, files.parent_session(self.path)
        state.session = identifier(f"{parent}/{session}" if parent else session)
        state.subagent, state.began = record.kind == "subagent", self.clock(record.start_time)
        state.cwd = redact(files.project_root(self.path, self.home, record.project_hash))
        self.records.append(SessionFacts(self.source, state.session, state.cwd, parent=parent and identifier(parent)))
        self._title(record.summary)

    def _title(self, text: str | None) -> None:
        if text:
            self.records.append(Title(redact(text), self.state.session))

    def _change(self, record: Line) -> None:
        """These change what the model is sent from now on. What was said and done stays, unless a prompt is rewound."""
        state, update = self.state, record.update
        if record.rewind_to and state.turn:
            self.records.append(Rollback(state.session, self._key("prompt", record.rewind_to), state.turn))
        if update:
            self._title(update.summary)
            for message in map(decode_line, update.messages or ()):
                if message.type == "user" and speech.of_summary(speech.sent(message)):
                    self._user(message)
        if not update or update.messages is not None:
            state.copying = False

    def _reply(self, message: Line) -> None:
        """One without a model is the client's own: a placeholder, or a copy."""
        if not (message.model or message.tool_calls or isinstance(message.content, str)):
            return
        state, key, at = self.state, self._key("reply", message.id), self.clock(message.timestamp)
        model = message.model and redact_name(message.model)
        if state.reply != key:
            state.reply, state.copying, state.unparsed = key, False, 0
            state.refused, state.interrupted = None, False
            self.note_private(text := text_of(message.content))
            text, state.private = private.carry(text, state.private, same_reply=False)
            if turn := self._add(Speech("assistant", text), key, at):
                turn.model = model
        if message.tokens:
            self._usage(message.tokens, key, at, model)
        if message.tool_calls and state.turn == key:
            self.records.append(Interim(key))
        for call in message.tool_calls or ():
            self._call(call, self._key("call", message.id, call.id), at)

    def _usage(self, tokens: Tokens, key: int, at: datetime, model: str | None) -> None:
        cached, output = (
            token_count(tokens.cached),
            token_count(token_count(tokens.output) + token_count(tokens.thoughts)),
        )
        fresh = token_count(token_count(tokens.input) + token_count(tokens.tool) - cached)
        self.records.append(Usage(key, self.state.session, self.state.turn, at, model, fresh, cached, 0, output))

    def _call(self, given: ToolCall, key: int, at: datetime) -> None:
        state = self.state
        call = Call(key, state.session, state.turn, at, redact_name(tools.name_of(given)), cwd=state.cwd)
        tools.describe(call, given, state.cwd)
        self.records.append(call)
        if given.status not in tools.ENDED:
            return
        at = self.clock(given.timestamp)
        self.ended(tools.result_of(key, given))
        if tools.was_refused(given):
            state.refused = key, given.id
        title = self._plan(given, key, at) if given.name == tools.PLAN_TOOL else None
        for number, said in enumerate(speech.of_call(given)):
            said.context = said.context or title
            self._add(said, self._key("said", str(key), str(number)), at)

    def _plan(self, proposal: ToolCall, call_key: int, at: datetime) -> str:
        """Returns its title."""
        plan = tools.plan_of(proposal, calls_with(self.path, tools.plan_file(proposal)))
        key, report = self._key("plan", str(call_key)), tools.report_of(proposal)
        self._add(Speech("assistant", plan, "plan"), key, at)
        if report.startswith(("Plan approved", "Plan rejected")):
            self.records.append(Approval(key, report.startswith("Plan approved")))
        return redact(plan).strip().partition("\n")[0].lstrip("# ")

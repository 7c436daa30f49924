"""Reads Codex's rollouts: bare, legacy and paginated."""

import re
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from ingest.masking import redact
from ingest.masking.echoes import Echoes
from ingest.records import Revert, Rollback, SessionFacts, Title, Usage, key_of
from ingest.sources.codex import SOURCE, files, speech
from ingest.sources.codex.calls import CodexCalls
from ingest.sources.codex.files import NAMES_FILE, rollout_id
from ingest.sources.codex.lines import (
    LINE_TYPES,
    Line,
    Payload,
    Tokens,
    decode_line,
    decode_payload,
    message_of,
    text_of,
)
from ingest.sources.codex.state import CodexState
from ingest.sources.fields import UUID, identifier, token_count
from ingest.sources.reader import Transcript
from ingest.sources.speech import Speech

_CWD = re.compile(r"<cwd>([^<]*)</cwd>|Current working directory: (.*)")
_BARE_CONTEXT = ("<user_instructions>", "<environment_context>")
_BARE_TYPES = {"message", "reasoning", "function_call", "function_call_output", "local_shell_call"}
_MAX_ORDINAL = 2**63 - 1


class CodexReader(CodexCalls):
    source = SOURCE.name
    state_type = CodexState
    version = 2
    find = staticmethod(files.find)

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        return "payload" in record or "record_type" in record or {"id", "timestamp", "instructions"} <= record.keys()

    @staticmethod
    def order(transcript: Transcript) -> tuple[float, str]:
        return transcript.path.endswith(NAMES_FILE), transcript.name

    @staticmethod
    def spoken(line: bytes) -> str:
        record = decode_line(line)
        if record.type == "message":
            return text_of(decode_payload(line).content)
        if (payload := record.payload) and payload.type == "function_call_output":
            return "\n".join(said.text for said in speech.of_answers(payload, None))
        if payload and payload.item and payload.item.type == "Plan":
            return str(payload.item.text)
        message = message_of(record)
        return message[1] if message else ""

    def parent_files(self) -> list[Path]:
        return [path for thread in self.state.ancestors for path in self._files_of(thread)]

    def _files_of(self, thread: str) -> list[Path]:
        """A parent is mostly filed under the same day, which saves a walk through all rollouts."""
        beside = [] if thread == self.state.session else list(self.path.parent.glob(f"rollout-*{thread}*"))
        return beside or self._rollouts.get(thread, [])

    @cached_property
    def _rollouts(self) -> dict[str, list[Path]]:
        return files.by_thread(self.home)

    def _name(self, thread: str, name: str) -> None:
        """Names are kept apart from their threads, whose private spans they may repeat."""
        echoes = Echoes()
        for path in self._rollouts.get(thread, []):
            self.learn_private(echoes, path)
        self.records.append(Title(echoes.hide(redact(name)), session=identifier(thread)))

    def read(self, line: bytes) -> None:
        state = self.state
        if state.generation == "bare":
            return self._bare(decode_payload(line))
        if state.generation == "skipped":
            return None
        record = decode_line(line)
        if record.ordinal is not None and not 0 <= record.ordinal <= _MAX_ORDINAL:
            record.ordinal = None
        if not state.generation:
            meta = record.payload or decode_payload(line)
            if self.path.name == NAMES_FILE:
                self._name(meta.id or "", meta.thread_name or "")
            elif _shows_generation(record, meta):
                self._header(record, meta)
                if not record.payload and record.type:
                    return self._bare(meta)
        if record.type not in LINE_TYPES:
            if record.type:
                self.not_understood()
        elif record.payload and self._is_own(record, record.payload):
            self._record(record, record.payload)
        return None

    def _header(self, record: Line, meta: Payload) -> None:
        state = self.state
        # Where line 1 is damaged, the file's name still says which thread this is.
        named = UUID.search(self.path.name)
        is_header = record.type in ("session_meta", "")
        state.session = identifier((is_header and meta.id) or (named[0] if named else self.path.stem))
        paginated = meta.history_mode == "paginated" or record.ordinal is not None
        state.generation = "bare" if not record.payload else "paginated" if paginated else "legacy"
        at = self.clock(record.timestamp)
        parent = meta.parent_thread_id
        match meta.source:
            case {"subagent": {"other": "guardian"}}:
                state.generation = "skipped"
                return
            case {"subagent": {"thread_spawn": {"parent_thread_id": str(spawner)}}}:
                parent = spawner
        state.subagent = bool(parent) or (isinstance(meta.source, dict) and "subagent" in meta.source)
        state.headless = meta.source == "exec"
        state.cwd = redact(meta.cwd or "")
        if meta.git:
            state.branch, state.remote = redact(meta.git.branch or "") or None, meta.git.repository_url
            state.remote = state.remote and redact(re.sub(r"(?<=://)[^/@]*@", "", state.remote))
        state.copying = None if meta.history_base else meta.forked_from_id
        state.ancestors = [thread for thread in (parent, meta.forked_from_id) if thread and UUID.fullmatch(thread)]
        forked = None if state.subagent else meta.forked_from_id and identifier(meta.forked_from_id)
        session = SessionFacts(self.source, state.session, state.cwd, state.remote, in_git=bool(state.branch))
        session.parent, session.copied_from = parent and identifier(parent), forked
        self.records.append(session)
        if meta.history_base and rollout_id(self.path.name) != state.session and "_" in self.path.name:
            ordinal = min(max(meta.history_base.end_ordinal_exclusive, 0), _MAX_ORDINAL)
            self.records.append(Revert(state.session, self._segment, ordinal, at))
            state.ancestors.append(state.session)
        self.inherit_private()

    def _is_own(self, record: Line, payload: Payload) -> bool:
        """False while a fork or subagent repeats its parent's history."""
        state = self.state
        if state.copying is None:
            return True
        if (
            payload.type == "task_started"
            and (born := _v7_time(state.session))
            and (began := _v7_time(payload.turn_id))
        ):
            state.copied = None
            if began >= born:
                state.copying = None
        elif state.copied is not None and (message := message_of(record)):
            self._compare(message, state.copied, record)
        if payload.info:
            state.total = payload.info.total_token_usage
        return state.copying is None or record.type == "turn_context"

    def _compare(self, message: tuple[str, str], place: int, record: Line) -> None:
        """The copy ends at the first message that is not the parent's."""
        state, parents = self.state, self._parents_messages
        if parents[place : place + 1] == [message]:
            state.copied = place + 1
            if message[0] == "user":
                state.matched_prompt = place, f"{record.timestamp}"
            return
        state.copying = None
        if message[0] == "assistant" and state.matched_prompt:  # Another answer shows that the prompt was asked anew.
            place, when = state.matched_prompt
            for prompt in parents[place : place + 1]:
                self._say(*prompt, when, self.clock(when), None, None)

    @cached_property
    def _parents_messages(self) -> list[tuple[str, str]]:
        return files.messages(self.home, self.state.copying or "")

    def _record(self, record: Line, payload: Payload) -> None:
        state = self.state
        if record.type == "response_item":
            if payload.type not in ("message", "reasoning"):
                self._model_item(payload, self.clock(record.timestamp), record.ordinal)
        elif record.type == "event_msg":
            self._event(record, payload, self.clock(record.timestamp))
        elif record.type == "compacted" and payload.message:
            key = key_of(f"{state.session} {record.timestamp} summary")
            self._add(speech.of_summary(payload.message), key, self.clock(record.timestamp), record.ordinal)
        elif record.type == "turn_context":
            self._move_to(payload.cwd)
            state.model = redact(payload.model or "") or state.model
        elif record.type == "token_usage_record" and payload.usage and payload.thread_id in (state.session, None):
            state.exact_usage = True
            name = payload.response_id or f"{record.timestamp} {record.ordinal}"
            self._usage(name, payload.usage, self.clock(record.timestamp), payload.model)

    def _move_to(self, cwd: str | None) -> None:
        state = self.state
        if cwd and not state.cwd:
            self.records.append(
                SessionFacts(self.source, state.session, redact(cwd), state.remote, in_git=bool(state.branch))
            )
        state.cwd = redact(cwd or "") or state.cwd

    def _event(self, record: Line, event: Payload, at: datetime) -> None:
        state = self.state
        self._follow_task(event.type)
        if message := message_of(record):
            if (event.item is not None) == (state.generation == "paginated"):
                self._say(*message, f"{record.timestamp}", at, (event.item or event).phase, record.ordinal)
        elif event.type == "token_count" and event.info and not state.exact_usage:
            last, total = event.info.last_token_usage, event.info.total_token_usage
            if last and (total is None or total != state.total) and (last.input_tokens or last.output_tokens):
                self._usage(f"{record.timestamp} {total and total.total_tokens}", last, at, None)
            state.total = total
        elif event.item and event.item.type == "Plan" and event.type == "item_completed":
            state.plan = key_of(f"{state.session} {record.timestamp} plan")
            self._add(Speech("assistant", str(event.item.text or ""), "plan"), state.plan, at, record.ordinal)
        elif event.type == "item_completed" and event.item:
            self._finished(event.item, event.item.type, event.item.id, at, record.ordinal)
        elif event.type == "exec_command_end":
            self._finished(event, "CommandExecution", event.call_id or "", at, record.ordinal)
        elif event.type == "task_started":
            state.turn_at_start = state.turn
            state.imported, state.unphased = (event.turn_id or "").startswith("external-import-turn-"), False
        elif event.type == "thread_rolled_back" and event.num_turns > 0 and state.prompts and state.turn:
            # Codex cuts the model's history at user messages, so a prompt that steered a running task counts as a turn.
            self.records.append(Rollback(state.session, state.prompts[-event.num_turns :][0], state.turn))
            del state.prompts[-event.num_turns :]
        elif event.type == "task_complete" and state.turn == state.turn_at_start:
            state.unparsed += 2  # A whole exchange in which we saw nothing said.
        elif event.type == "thread_name_updated" and event.thread_name:
            self.records.append(Title(redact(event.thread_name), session=state.session))

    def _bare(self, item: Payload) -> None:
        at = self.clock(None)
        if item.type != "message":
            return self._model_item(item, at)
        text = text_of(item.content)
        if item.role == "user" and text.startswith(_BARE_CONTEXT):
            if text.startswith("<environment_context>") and (found := _CWD.search(text)):
                self._move_to(found[1] or found[2])
        elif item.role in ("user", "assistant"):
            self.state.messages += 1
            self._say(item.role, text, str(self.state.messages), at, None, None)
        return None

    def _usage(self, name: str, tokens: Tokens, at: datetime, model: str | None) -> None:
        state, cached = self.state, token_count(tokens.cached_input_tokens)
        if not state.imported:
            fresh, output = max(token_count(tokens.input_tokens) - cached, 0), token_count(tokens.output_tokens)
            key, model = key_of(f"{state.session} {name}"), redact(model or "") or state.model
            self.records.append(Usage(key, state.session, state.turn, at, model, fresh, cached, 0, output))


def _shows_generation(record: Line, meta: Payload) -> bool:
    """False for junk, which must not be taken for the header of a bare rollout."""
    if record.payload:
        return record.type in LINE_TYPES
    return record.type in _BARE_TYPES if record.type else bool(meta.id and meta.timestamp)


def _v7_time(uuid: str | None) -> int | None:
    return int(uuid[:8] + uuid[9:13], 16) if uuid and UUID.fullmatch(uuid) and uuid[14] == "7" else None

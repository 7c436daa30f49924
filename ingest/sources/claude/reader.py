"""Reads Claude Code's transcripts."""

from datetime import datetime
from pathlib import Path
from typing import Any

from ingest.activity import calls as activity
from ingest.masking import private, redact
from ingest.records import (
    Call,
    Interim,
    Result,
    Title,
    Usage,
    key_of,
)
from ingest.sources.claude import SOURCE, files, speech, tools
from ingest.sources.claude.calls import ClaudeCalls, plan_key
from ingest.sources.claude.lines import (
    IGNORED_TYPES,
    Block,
    Line,
    Message,
    Worktree,
    decode_content,
    decode_line,
    text_of,
)
from ingest.sources.claude.state import MAX_KEYS, ClaudeState
from ingest.sources.claude.turns import INTERRUPTED, MACHINE_TEXT
from ingest.sources.fields import identifier, is_globally_unique, redact_name, token_count
from ingest.sources.speech import Speech

_MAX_TOKEN_LENGTH = 12
"""No reply averages this many characters to a token."""


class ClaudeReader(ClaudeCalls):
    source = SOURCE.name
    state_type = ClaudeState
    version = 2
    find = staticmethod(files.find)

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        return ("sessionId" in record and "projectHash" not in record) or "leafUuid" in record

    @staticmethod
    def spoken(line: bytes) -> str:
        record = decode_line(line)
        if record.attachment and record.attachment.type == "queued_command":
            return text_of(decode_content(record.attachment.prompt))
        if record.type in ("system", "queue-operation"):
            return text_of(decode_content(record.content))
        if not record.message or record.is_meta:
            return ""
        said = [speech.typed(text_of(content := record.message.content))]
        for block in content if isinstance(content, list) else ():
            said += [speech.plan_of(block), *(each.text for each in speech.of_result(record, block))]
        return "\n".join(filter(None, said))

    def parent_files(self) -> list[Path]:
        return files.parents(self.path, self.state.main) if self.state.main else []

    def read(self, line: bytes) -> None:
        record = decode_line(line)
        if self.state.background.tasks and b"<task-notification>" in line:
            for result in self.state.background.notified(record):
                self._enter(record)
                self.ended(result)
        match record.type:
            case "assistant" if record.message and record.message.content is not None:
                self._reply(record, record.message)
            case "user" if record.message and record.message.content is not None:
                self._user(record, record.message.content)
            case "attachment" if (queued := record.attachment) and queued.type == "queued_command":
                if queued.command_mode in ("prompt", None):
                    record.origin, record.is_meta = queued.origin, queued.is_meta
                    self._user(record, decode_content(queued.prompt))
            case "queue-operation":
                self._queue(record)
            case "system" if record.subtype == "local_command":
                if (text := text_of(decode_content(record.content))).startswith("<command-"):
                    self._user(record, text)
            case "custom-title" | "ai-title" | "summary":
                self._title(record)
            case "pr-link":
                self._link(record)
            case "worktree-state":
                tree = record.worktree_session
                self.state.worktree = tree and Worktree(redact(tree.original_cwd), redact(tree.worktree_path))
            case other if other not in IGNORED_TYPES:
                self.not_understood()

    def _reply_key(self, reply_id: str, uuid: str, at: datetime) -> int:
        """Each block of a reply is a record of its own, with the same id."""
        state = self.state
        if owner_id := state.reply_ids.get(state.session):
            self._key(owner_id, at)  # Its `FormerKey` must be in the same piece as the calls that it owns.
        hashed_id = key_of(reply_id)
        if is_globally_unique(reply_id):
            return hashed_id
        goes_on = state.open_replies.get(state.session) == hashed_id
        state.open_replies[state.session] = hashed_id
        return self._key(reply_id, at, begins_at=None if goes_on else uuid)

    def _title(self, record: Line) -> None:
        if record.summary and record.leaf_uuid:
            self.records.append(Title(redact(record.summary), leaf=key_of(record.leaf_uuid)))
        elif text := record.custom_title or (not self.state.named and record.ai_title):
            self.state.named |= bool(record.custom_title)
            self.records.append(Title(redact(text), session=self.state.main or identifier(record.session_id or "")))

    def _user(self, record: Line, content: str | list[Block] | None) -> None:
        at = self._enter(record)
        if isinstance(content, list) and (results := [block for block in content if block.type == "tool_result"]):
            for block in results:
                self._result(record, block, at)
            if len(content) > len(results):
                self._beside_results(record, speech.typed(text_of(content)), at)
            return
        if self.state.queue:
            self._unqueue(text_of(content).strip())
        if record.is_compact_summary:
            self._add(record, speech.of_summary(text_of(content)), key_of(f"summary {record.uuid or at}"), at)
            return
        if record.is_meta or (record.origin and record.origin.kind != "human"):
            if said := speech.of_delivery(record, text_of(content)):
                self._add(record, said, key_of(f"delivered {record.uuid or at}"), at)
            return
        text, self.state.private = speech.typed(text_of(content)), ""
        key = key_of(record.uuid or f"{self.state.session} {at} {text}")
        if text.startswith(MACHINE_TEXT):
            self.state.interrupted |= text.startswith(INTERRUPTED)
            if self.state.shell_escape and text.startswith("<bash-std"):
                output = speech.tag(text, "bash-stdout") + "\n" + speech.tag(text, "bash-stderr")
                self.ended(Result(self.state.shell_escape, None, activity.trim_output(output)))
        elif record.is_sidechain:
            self.state.warmup = text == "Warmup" and self.state.turn is None and self.path.stem.startswith("agent-")
            self._say(record, Speech("brief", text), key, at)
        elif text.startswith("<bash-input>"):
            command = speech.tag(text, "bash-input")
            self._say(record, Speech("command", "!" + command), key, at)
            self.state.shell_escape = key
            self.records.append(call := Call(key, self.state.session, self.state.turn, at, "Bash", "user"))
            activity.set_command(call, command, record.cwd or "")
        else:
            has_image = isinstance(content, list) and any(block.type == "image" for block in content)
            if text or has_image:
                self._prompt(record, text or "[image]", key, at)

    def _reply(self, record: Line, message: Message) -> None:
        if message.model == "<synthetic>":
            return
        state, at = self.state, self._enter(record)
        if state.queue_taken and not record.is_sidechain:
            self._take_queue(record, at)
        state.interrupted = False
        if not record.is_sidechain:
            state.working = isinstance(message.content, list) and any(b.type != "text" for b in message.content)
        uuid, cwd = record.uuid or f"{state.session} {at}", record.cwd or ""
        key = self._reply_key(message.id, uuid, at) if message.id else key_of(uuid)
        model = message.model and redact_name(message.model)
        # Some 2.0 releases log only the answer to their warm-up probe: a subagent with no brief and no work.
        idle = state.turn is None and state.reply_with_tools is None and record.agent_id
        if (text := text_of(message.content)) and not (idle and (record.version or "").startswith("2.0.")):
            part = key_of(record.uuid or text)
            text, state.private = private.carry(text, state.private, same_reply=state.reply == key)
            state.reply = key
            if turn := self._say(record, Speech("assistant", text), key, at):
                turn.part = part
                turn.model, turn.final = model, not record.is_aborted_mid_stream and state.reply_with_tools != key
                if message.id and not is_globally_unique(message.id):
                    state.reply_ids[state.session] = identifier(message.id)
        written = len(text)
        for block in message.content if isinstance(message.content, list) else ():
            if block.type == "tool_use":
                written += len(block.input)
                self._earlier.calls[block.id] = block
                state.reply_with_tools, state.unparsed = key, 0
                if state.turn == key:
                    self.records.append(Interim(key))
                call_key = self._key(block.id, at, begins_at=uuid)
                if block.name == speech.PLAN_TOOL:
                    state.plans = [*state.plans[-MAX_KEYS:], call_key]
                    self._add(record, Speech("assistant", speech.plan_of(block), "plan"), plan_key(call_key), at)
                call = Call(call_key, state.session, state.turn, at, redact_name(block.name), cwd=redact_name(cwd))
                tools.describe(call, block, cwd)
                state.background.called(call_key, block)
                state.last_call = call.key
                self.records.append(call)
        if tokens := message.usage:
            fresh, output = token_count(tokens.input_tokens), token_count(tokens.output_tokens)
            read, cached = token_count(tokens.cache_read_input_tokens), token_count(tokens.cache_creation_input_tokens)
            usage = Usage(key, state.session, state.turn, at, model, fresh, read, cached, output)
            ended = message.stop_reason or record.is_aborted_mid_stream
            usage.placeholder = not ended and 0 < output * _MAX_TOKEN_LENGTH < written
            self.records.append(usage)

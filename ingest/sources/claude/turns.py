"""Makes turns of what was said in Claude Code, typed or queued."""

import time
from datetime import datetime
from functools import cached_property

from msgspec import UNSET

from ingest.records import (
    Rollback,
    SessionFacts,
    Turn,
    key_of,
)
from ingest.sources.claude import speech
from ingest.sources.claude.earlier import Earlier, attaches_queued_prompts, queued_key, queued_text
from ingest.sources.claude.lines import (
    Line,
)
from ingest.sources.claude.state import MAX_KEYS, ClaudeState
from ingest.sources.fields import UUID, identifier, redact_name
from ingest.sources.jsonl.cursor import JsonlReader
from ingest.sources.speech import Speech, masked_context, masked_text

INTERRUPTED = "[Request interrupted by user"
MACHINE_TEXT = (
    "<local-command-",
    "<bash-stdout>",
    "<bash-stderr>",
    "<task-notification>",
    INTERRUPTED,
    "Stop hook feedback:",
)
_MAX_SOURCES = 200
_QUIET = 600
"""After so many seconds without a record, nothing is expected to take a queued prompt."""


class ClaudeTurns(JsonlReader[ClaudeState]):
    @cached_property
    def _earlier(self) -> Earlier:
        return Earlier(self.path)

    def _enter(self, record: Line) -> datetime:
        """Switch to the record's session, since old clients keep subagents in the main file, and return its time."""
        state = self.state
        if not state.main:
            stem = self.path.stem
            state.main = identifier(stem if UUID.fullmatch(stem) else record.session_id or stem)
            self.inherit_private()
        session = state.main
        if record.is_sidechain:
            own_file = self.path.stem if self.path.stem.startswith("agent-") else "agent"
            session += "/" + identifier(f"agent-{record.agent_id}" if record.agent_id else own_file)
        if session != state.session:
            if session not in state.turns:
                self._announce(session, record)
            state.turns[state.session] = state.turn
            state.session, state.turn = session, state.turns.get(session)
        marked = record.forked_from.session_id if record.forked_from else record.request_session_id or record.session_id
        if marked and marked != state.main and marked not in state.sources and UUID.fullmatch(marked):
            state.sources = [*state.sources[-_MAX_SOURCES:], marked]
            self.records.append(SessionFacts(self.source, session, copied_from=marked))
        return self.clock(record.timestamp)

    def _announce(self, name: str, record: Line) -> None:
        session, tree = SessionFacts(self.source, name, redact_name(record.cwd or "")), self.state.worktree
        session.parent = self.state.main if record.is_sidechain else None
        session.in_git = record.git_branch not in (None, "", "HEAD")  # `HEAD` is also written outside git.
        if tree and tree.worktree_path and session.cwd.startswith(tree.worktree_path):
            session.worktree_of = tree.original_cwd
        self.records.append(session)

    def _add(self, record: Line, said: Speech, key: int, at: datetime) -> Turn | None:
        self.note_private(said.text)
        text = masked_text(said)
        if self.state.warmup or not text.strip():
            return None
        turn = Turn(key, self.state.session, said.role, at, text, key, final=said.kind == "plan")
        turn.kind, turn.context, turn.approved = said.kind, masked_context(said), said.approved
        turn.branch, turn.cwd = redact_name(record.git_branch or "") or None, redact_name(record.cwd or "") or None
        if said.kind != "summary":  # A fork moves it among the records, so it must own no call.
            self.state.turn, self.state.unparsed = key, 0
        self.records.append(turn)
        return turn

    def _say(self, record: Line, said: Speech, key: int, at: datetime) -> Turn | None:
        """Add a turn that is a record's own message. Only these place the ids that may repeat."""
        if turn := self._add(record, said, key, at):
            self.state.reply_ids.pop(self.state.session, None)
            if record.type != "assistant":
                self.state.prompts[self.state.session] = key
            if record.type == "user":  # A queued prompt may come between the blocks of a reply.
                self.state.open_replies.pop(self.state.session, None)
        return turn

    def _queue(self, record: Line) -> None:
        """A queued prompt may come again as a `user` record, so it waits for the reply that follows its removal."""
        state = self.state
        if record.operation == "enqueue":
            text = queued_text(record)
            self.note_private(text)
            if speech.is_queued_prompt(text):
                state.queue = [*state.queue[-MAX_KEYS:], key := queued_key(record)]
                self._earlier.queued[key] = record
        elif record.operation == "remove":
            state.queue_taken = bool(state.queue)
        elif record.operation == "dequeue":
            state.dequeued = True
        elif record.operation == "popAll":  # The user took them back to edit them.
            state.queue, state.stranded = [], []

    def reached_end(self) -> None:
        """While the agent works, a queued prompt waits, so that it is not stored ahead of the answer to an earlier one."""
        state = self.state
        if state.queue and (not (state.working or state.dequeued) or time.time() - self.path.stat().st_mtime > _QUIET):
            self._store_stranded()

    def _store_stranded(self) -> None:
        state = self.state
        for key in state.queue:
            if record := self._earlier.enqueued(key):
                at = self._enter(record)
                for said in speech.of_prompt(record, speech.typed(queued_text(record))):
                    self._add(record, _interjected(said), key, at)
        state.stranded, state.queue = [*state.stranded, *state.queue][-MAX_KEYS:], []

    def _unstored(self, text: str) -> str:
        """A prompt without the queued ones in it that are stored already."""
        for key in self.state.stranded[:]:
            before, found, after = f"\n{text}\n".partition(f"\n{self._earlier.prompt(key)}\n")
            if found:
                self.state.stranded.remove(key)
                text = f"{before}\n{after}".strip()
        return text

    def _take_queue(self, record: Line, at: datetime) -> None:
        state = self.state
        for key in () if attaches_queued_prompts(record) else state.queue:
            for said in speech.of_prompt(record, speech.typed(self._earlier.prompt(key))):
                self._add(record, _interjected(said), key, at)
        state.queue, state.queue_taken = [], False

    def _rewind(self, record: Line, key: int) -> None:
        """A prompt that follows the same record as an earlier one takes its place."""
        state = self.state
        if record.type != "user" or record.parent_uuid is UNSET or key in state.parents:
            return
        parent = key_of(f"{record.session_id} {record.parent_uuid}")
        replaced = next((prompt for prompt, its_parent in state.parents.items() if its_parent == parent), None)
        if replaced and state.turn:
            self.records.append(Rollback(state.session, replaced, state.turn))
        state.parents[key] = parent
        if len(state.parents) > MAX_KEYS:
            del state.parents[next(iter(state.parents))]

    def _beside_results(self, record: Line, text: str, at: datetime) -> None:
        """What the user typed while allowing a tool."""
        if text and not record.is_meta and not record.is_sidechain and not text.startswith(MACHINE_TEXT):
            self._unqueue(text)
            for said in speech.of_prompt(record, self._unstored(text)):
                self._add(record, _interjected(said), key_of(f"beside {record.uuid or at} {said.role}"), at)

    def _unqueue(self, text: str) -> None:
        """Several queued prompts may have been joined into this one."""
        self.state.queue = [key for key in self.state.queue if f"\n{self._earlier.prompt(key)}\n" not in f"\n{text}\n"]

    def _prompt(self, record: Line, text: str, key: int, at: datetime) -> None:
        from_queue = self.state.dequeued or record.type == "attachment"  # Otherwise the user typed it again.
        spoken = speech.of_prompt(record, self._unstored(text) if from_queue else text)
        self.state.dequeued, self.state.working = False, True
        if spoken and spoken[0].role == "user" and spoken[0].text and not spoken[0].text.startswith("/compact "):
            self._rewind(record, key)
        if record.type == "attachment" or self.state.interrupted:
            spoken = [_interjected(said) for said in spoken]
        self.state.interrupted = False
        for number, said in enumerate(spoken):
            self._say(record, said, key_of(f"{key} {number}") if number else key, at)


def _interjected(said: Speech) -> Speech:
    return Speech("user", said.text, "interjection") if said.role == "user" and not said.kind else said

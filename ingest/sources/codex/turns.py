"""Makes turns of what was said in Codex."""

from datetime import datetime
from functools import cached_property

from ingest.masking import private
from ingest.records import Approval, Interim, Turn, key_of
from ingest.sources import claude
from ingest.sources.codex import files, speech
from ingest.sources.codex.files import rollout_id
from ingest.sources.codex.state import MAX_REMEMBERED, CodexState
from ingest.sources.jsonl.cursor import JsonlReader
from ingest.sources.speech import Speech, masked_context, masked_text


class CodexTurns(JsonlReader[CodexState]):
    @cached_property
    def _segment(self) -> int:
        return key_of(rollout_id(self.path.name))

    @cached_property
    def _imported_from(self) -> tuple[str, str] | None:
        original = files.imported_from(self.home, self.state.session)
        return (claude.SOURCE.name, original) if original else None

    def _follow_task(self, event: str) -> None:
        state = self.state
        if event == "task_started" and state.task != "aborted":
            state.task = "started"
        elif event == "turn_aborted":
            state.task = "aborted"
        elif event in ("task_complete", "thread_rolled_back"):
            state.task = ""

    def _say(self, speaker: str, raw: str, when: str, at: datetime, phase: str | None, ordinal: int | None) -> None:
        """A turn is known by what a migration keeps: its thread, time, role and raw text."""
        state, key = self.state, key_of(f"{self.state.session} {when} {speaker} {raw}")
        if speaker == "user":
            self._prompt(raw, key, at, ordinal)
        elif speaker == "command":
            self._add(Speech("command", raw), key, at, ordinal)
        else:
            raw, state.private = private.carry(raw, state.private, same_reply=False)
            if turn := self._add(Speech("assistant", raw), key, at, ordinal):
                turn.final, state.unphased = phase != "commentary", phase not in ("commentary", "final_answer")

    def _prompt(self, raw: str, key: int, at: datetime, ordinal: int | None) -> None:
        state = self.state
        self.note_private(raw)
        *comments, prompt = speech.of_prompt(raw, headless=state.headless)
        if state.subagent:
            prompt = Speech("brief", prompt.text)
        elif prompt.role == "user" and not prompt.kind and state.task in ("prompted", "aborted"):
            prompt.kind = "interjection"
        if state.plan and speech.approves_plan(prompt):
            self.records.append(Approval(state.plan, True))
        keys = [*(key_of(f"{key} {number}") for number in range(len(comments))), key]
        state.prompts = [*state.prompts[-MAX_REMEMBERED:], keys[0]]
        state.private, state.plan, state.unphased = "", None, False
        state.task = "prompted" if state.task else ""
        for said, its_key in zip([*comments, prompt], keys, strict=True):
            self._add(said, its_key, at, ordinal)

    def _add(self, said: Speech, key: int, at: datetime, ordinal: int | None) -> Turn | None:
        state = self.state
        self.note_private(said.text)
        if not (text := masked_text(said).strip()):
            return None
        turn = Turn(key, state.session, said.role, at, text, key, branch=state.branch, cwd=state.cwd or None)
        turn.kind, turn.context, turn.approved = said.kind, masked_context(said), said.approved
        turn.segment, turn.ordinal = self._segment, ordinal
        turn.copy_of = self._imported_from if state.imported else None
        if said.role == "assistant":
            self._more_work()
            turn.model, turn.final = state.model, said.kind == "plan"
        state.turn, state.unphased, state.unparsed = key, False, 0
        self.records.append(turn)
        return turn

    def _more_work(self) -> None:
        """Where the provider gives no phase, only the last message of a turn is the answer."""
        if self.state.unphased and self.state.turn:
            self.records.append(Interim(self.state.turn))
        self.state.unphased = False

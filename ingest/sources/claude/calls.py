"""Ties Claude Code's results to their calls."""

from datetime import datetime

from ingest.activity import tickets
from ingest.records import (
    Approval,
    FormerKey,
    Result,
    key_of,
)
from ingest.sources.claude import speech, tools
from ingest.sources.claude.lines import (
    Block,
    Details,
    Line,
)
from ingest.sources.claude.state import MAX_KEYS
from ingest.sources.claude.turns import ClaudeTurns
from ingest.sources.fields import is_globally_unique
from ingest.sources.speech import Speech


class ClaudeCalls(ClaudeTurns):
    def _key(self, provider_id: str, at: datetime, *, begins_at: str | None = None) -> int:
        """The key of a reply or call. An id that may repeat is tied to the record that it `begins_at`, whose uuid
        every fork keeps; later records, such as a call's result, find the key by the id."""
        if is_globally_unique(provider_id):
            return key_of(provider_id)
        state, name = self.state, key_of(f"{self.state.session} {provider_id}")
        key = state.keys.pop(name, name)
        state.keys[name] = key = key_of(f"{begins_at} {provider_id}") if begins_at else key
        if len(state.keys) > MAX_KEYS:
            del state.keys[next(iter(state.keys))]
        prompt = state.prompts.get(state.session, 0)
        self.records.append(FormerKey(key, key_of(provider_id), self.source, state.session, prompt, at))
        return key

    def _link(self, record: Line) -> None:
        """The client repeats this record, with new times, so it is dated by the call before its first mention."""
        state, ticket = self.state, tickets.linked(record.pr_url)
        if ticket and state.last_call and ticket.url != state.last_link:
            state.last_link = ticket.url
            self.ended(Result(state.last_call, None, link=ticket))

    def _result(self, record: Line, block: Block, at: datetime) -> None:
        key = self._key(block.tool_use_id, at)
        self.ended(tools.result_of(key, record, block, self._earlier.calls.get(block.tool_use_id)))
        for result in self.state.background.answered(key, record, block):
            self.ended(result)
        spoken = speech.of_result(record, block)
        if key in self.state.plans:
            self.state.plans.remove(key)
            self._decide_plan(record, block, key, at, refused=bool(spoken))
        for number, said in enumerate(spoken):
            if said.kind == "refusal" and (call := self._earlier.call(block.tool_use_id, record)):
                said.context = speech.subject_of(call)
            turn = self._add(record, said, key_of(f"said {key} {number}"), at)
            if turn and said.kind == "refusal":
                turn.context_call = key
        self._earlier.calls.pop(block.tool_use_id, None)

    def _decide_plan(self, record: Line, result: Block, call_key: int, at: datetime, *, refused: bool) -> None:
        """A refusal with no reason decides nothing: the client also writes one to start an approved plan afresh."""
        details, key = record.tool_use_result, plan_key(call_key)
        if isinstance(details, Details) and isinstance(details.plan, str):
            call = self._earlier.call(result.tool_use_id, record)
            if not (call and speech.plan_of(call)):
                self._add(record, Speech("assistant", details.plan, "plan"), key, at)
        if refused or not result.is_error:
            self.records.append(Approval(key, not refused))


def plan_key(call_key: int) -> int:
    return key_of(f"plan {call_key}")

"""Makes records of a chat's messages.

Transcripts have no ids, and the editor gives a whole chat new ones when it rewrites it. So a prompt is known by its chat,
its text and how often that came before, and all else likewise within its prompt's round. Both places yield the same keys.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import count

from msgspec import Struct

from ingest.masking import private
from ingest.masking.echoes import Echoes
from ingest.records import Approval, Call, Interim, Record, Rollback, SessionFacts, Turn, Usage, key_of
from ingest.sources.cursor import speech, tools
from ingest.sources.cursor.messages import Message, Use
from ingest.sources.fields import redact_name
from ingest.sources.speech import Speech, masked_context, masked_text


class Place(Struct, omit_defaults=True):
    """Where a chat's last round begins. That round is read again, since results and tokens are filled in later."""

    index: int = 0
    mark: int = 0
    """A hash of the ids up to and including the message at `index`."""
    at: datetime | None = None
    prompts: list[int] = []
    undone: list[int] = []
    turn: int | None = None

    def holds_for(self, ids: Sequence[object]) -> bool:
        return self.mark == _mark(ids, self.index)


def _mark(ids: Sequence[object], index: int) -> int:
    return key_of(str(ids[: index + 1]))


class Chat:
    """Takes the messages from `start` on. `ids` has a value for each of the chat's messages that changes with it."""

    def __init__(self, facts: SessionFacts, ids: Sequence[object], earlier: Place, undated: datetime) -> None:
        resumes = earlier.holds_for(ids)
        self.start = earlier.index if resumes else 0
        self._facts, self._ids, self._earlier, self._undated = facts, ids, earlier, undated
        self._place = Place(at=earlier.at if resumes else None, undone=list(earlier.undone))
        self._prompts = earlier.prompts[:-1] if resumes else []
        self._taken = {*self._prompts, *earlier.undone}
        self._records: list[Record] = [facts]
        self._echoes, self._has_private, self._open_tags = Echoes(), False, ""
        self._at, self._round, self._seen = self._place.at, key_of(f"cursor {facts.id}"), Counter[str]()
        self._model: str | None = None
        self._reply: int | None = None
        self._plan: int | None = None
        self._tokens = 0, 0

    def inherit_private(self, texts: Iterable[str]) -> None:
        """Learn the private spans that a subagent's parent may have passed on."""
        for text in filter(private.has_tag, texts):
            for span in private.contents(text):
                self._echoes.learn(span)

    def take(self, index: int, message: Message) -> None:
        first, self._at = len(self._records), message.at or self._at
        if message.prompt:
            self._begin_round(index, message.prompt)
        self._model = redact_name(message.model) if message.model else self._model
        if message.reply.strip():
            self._answer(message.reply.strip())
        for use in message.uses:
            self._call(use)
        if message.reply.strip() or message.uses or any(message.tokens):
            self._count(*message.tokens)
        for record in self._records[first:] if self._echoes.known else ():
            self._echoes.hide_in(record)

    def add(self, record: Record) -> None:
        self._echoes.hide_in(record)
        self._records.append(record)

    def undo_dropped(self) -> None:
        """The last prompts that were read before are no longer in the chat, so the user went back."""
        earlier, kept = self._earlier, set(self._prompts)
        last_kept = max((number for number, key in enumerate(earlier.prompts) if key in kept), default=-1)
        if (dropped := earlier.prompts[last_kept + 1 :]) and earlier.turn:
            self._records.append(Rollback(self._facts.id, dropped[0], earlier.turn))
            self._place.undone += dropped

    def end(self) -> tuple[list[Record], Place]:
        """A chat with private spans is always read from its start, so that none of them need be stored."""
        place = self._place
        place.prompts = self._prompts
        place.mark = 0 if self._has_private or not self._prompts else _mark(self._ids, place.index)
        return self._records if len(self._records) > 1 else [], place

    def _begin_round(self, index: int, said: Speech) -> None:
        if self._plan and speech.builds_plan(said.text):
            self._records.append(Approval(self._plan, True))
        keys = (key_of(f"cursor {self._facts.id} {number} {' '.join(said.text.split())}") for number in count())
        self._round = next(key for key in keys if key not in self._taken)
        self._taken.add(self._round)
        self._prompts.append(self._round)
        self._place.index, self._place.at = index, self._at
        self._seen, self._open_tags, self._tokens = Counter(), "", (0, 0)
        self._reply = self._plan = self._model = None
        is_brief = self._facts.parent and said.role == "user"
        self._say(Speech("brief", said.text) if is_brief else said, self._round)

    def _key(self, content: str) -> int:
        content = " ".join(content.split())
        self._seen[content] += 1
        return key_of(f"{self._round} {self._seen[content]} {content}")

    def _say(self, said: Speech, key: int) -> Turn | None:
        self._note_private(said.text)
        if not (text := masked_text(said)).strip():
            return None
        turn = Turn(key, self._facts.id, said.role, self._at or self._undated, text, key)
        turn.kind, turn.context, turn.cwd = said.kind, masked_context(said), self._facts.cwd or None
        if said.role == "assistant" and said.kind != "summary":
            turn.final, turn.model = True, self._model
        self._records.append(turn)
        self._place.turn = key
        return turn

    def _note_private(self, text: str) -> None:
        if private.has_tag(text) and private.contents(text):
            self._has_private = True
            self.inherit_private([text])

    def _answer(self, text: str) -> None:
        key = self._key(f"reply {text}")
        self._note_private(self._open_tags + text)
        text, self._open_tags = private.carry(text, self._open_tags)
        if self._say(Speech("assistant", text), key):
            self._goes_on()
            self._reply = key

    def _goes_on(self) -> None:
        if self._reply:
            self._records.append(Interim(self._reply))
        self._reply = None

    def _call(self, use: Use) -> None:
        self._goes_on()
        call = Call(0, self._facts.id, self._place.turn, self._at or self._undated, redact_name(use.tool))
        tools.describe(call, use.given, self._facts.cwd)
        call.key = self._key(f"call {use.given.get('command') or ('edit' if call.paths else use.tool)}")
        self._records.append(call)
        if use.result:
            use.result.key = call.key
            self._records.append(use.result)
        if use.tool == "CreatePlan" and isinstance(plan := use.given.get("plan"), str):
            self._plan = self._key(f"plan {plan}")
            self._say(Speech("assistant", plan, "plan"), self._plan)
        for number, said in enumerate(use.answers):
            self._say(said, key_of(f"said {call.key} {number}"))

    def _count(self, read: int, written: int) -> None:
        """A round's tokens so far. One without a count is marked, so that no total passes for whole."""
        key, at = key_of(f"usage {self._round}"), self._at or self._undated
        turn = self._round if self._prompts else None
        self._tokens = read, written = self._tokens[0] + read, self._tokens[1] + written
        self._records.append(Usage(key, self._facts.id, turn, at, self._model, read, 0, 0, written, not written))

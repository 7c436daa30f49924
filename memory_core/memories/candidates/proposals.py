"""Takes in a pattern that an agent has noticed. It stays a candidate until the user decides."""

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict, Field

from memory_core.base.errors import MemcoreError, NotFound
from memory_core.base.text import parse_id, parse_reference, statement
from memory_core.core import Core
from memory_core.memories.candidates.model import Candidate, Evidence
from memory_core.memories.candidates.offers import MAX_EVIDENCE, Offer, distinct, offer
from memory_core.store.transaction import Tx

MIN_OBSERVATIONS, MIN_DATES = 3, 2

_DATED = {
    "turn": "SELECT at, at FROM turns WHERE id = %(id)s",
    "card": """SELECT coalesce(starts, first_at), coalesce(ends - interval '1 second', last_at)
               FROM cards c LEFT JOIN sessions s ON s.id = session_id WHERE c.id = %(id)s""",
    "memory": "SELECT created_at, affirmed_at FROM memories WHERE id = %(id)s",
}


class Observation(BaseModel):
    model_config = ConfigDict(extra="forbid")

    source_date: str = Field(description="YYYY-MM-DD")
    summary: str
    source_id: str | int | None = Field(None, description="Such as 'turn 12' or 'card 3'")


def propose(
    core: Core,
    description: str,
    supporting: Sequence[Observation],
    counter: Sequence[Observation] = (),
    contexts: Sequence[str] = (),
    confidence: float | None = None,
) -> Candidate:
    description = statement(description, "description")
    if max(len(supporting), len(counter), len(contexts)) > MAX_EVIDENCE:
        raise MemcoreError(f"Give at most {MAX_EVIDENCE} pieces of evidence, and as many contexts. Keep the clearest.")
    with core.db.begin() as tx:
        tx.lock("memories")
        evidence, against = _checked(tx, core, supporting), _checked(tx, core, counter)
        if len(evidence) < MIN_OBSERVATIONS or len({item.date for item in evidence}) < MIN_DATES:
            raise MemcoreError(
                f"A pattern needs at least {MIN_OBSERVATIONS} different pieces of supporting evidence on at least "
                f"{MIN_DATES} dates; this has {len(evidence)} on {len({item.date for item in evidence})}. "
                "Find more in the daily cards, or wait until it happens again."
            )
        new = Offer(
            kind="pattern", description=description, source="an agent", evidence=evidence, counter_evidence=against
        )
        new.contexts, new.confidence = [statement(context, "context", 200) for context in contexts], confidence
        candidate = offer(tx, core, new)
        if candidate is None or candidate.status != "pending":
            fate = f"[candidate {candidate.id}] was {candidate.status}" if candidate else "they had it forgotten"
            raise MemcoreError(f"The user has already decided this: {fate}. Do not propose it again.")
        return candidate


def _checked(tx: Tx, core: Core, observations: Sequence[Observation]) -> list[Evidence]:
    return distinct([_evidence(tx, core, observation) for observation in observations])


def _evidence(tx: Tx, core: Core, observation: Observation) -> Evidence:
    day, summary = core.calendar.parse(observation.source_date), statement(observation.summary, "summary", 1_000)
    if day > core.calendar.today():
        raise MemcoreError(f"The source_date {day} is in the future. Give the day on which it happened.")
    if not (cited := str("" if observation.source_id is None else observation.source_id).strip()):
        return Evidence(day, summary)
    kinds, number = (["turn", "card"], cited) if cited.isdigit() else _split(cited)
    spans = {kind: tx.row(_DATED[kind], id=parse_id(number)) for kind in kinds}
    for kind, span in spans.items():
        if span and span[0] and core.calendar.day(span[0]) <= day <= core.calendar.day(span[1]):
            return Evidence(day, summary, f"{kind} {int(number)}")
    for kind, span in spans.items():
        if span and span[0]:
            raise MemcoreError(
                f"{kind.capitalize()} {number} is from {core.calendar.day(span[0])}, not {day}. Correct one."
            )
    raise NotFound(f"There is no {' or '.join(kinds)} {number}. Cite an id from a card, or leave source_id out.")


def _split(cited: str) -> tuple[list[str], str]:
    kind, number = parse_reference(cited, _DATED)
    return [kind], number

"""Saves a narrative with its proposals, and how well each model has answered."""

from collections.abc import Iterator

from msgspec import Struct

from memory_core.base.errors import MemcoreError
from memory_core.base.text import line, wording
from memory_core.cards.narrative import BY_MODEL, Narrative, narrative_of
from memory_core.core import Core
from memory_core.memories.candidates.model import Candidate, Evidence
from memory_core.memories.candidates.offers import Offer, offer
from memory_core.recall.narratives.prompt import VERSION, Prompt, Shown
from memory_core.recall.narratives.reply import Reply
from memory_core.store.transaction import Tx, as_json, ints


class Written(Struct):
    subject: str
    narrative: Narrative
    candidates: list[Candidate]


class Validity(Struct):
    model: str
    prompt_version: int
    answered: int
    valid_at_first: int
    valid_in_the_end: int
    unanswered: int


def save(core: Core, prompt: Prompt, reply: Reply, model: str) -> Written:
    scope, source = prompt.scope, BY_MODEL + model
    with core.db.begin() as tx:
        tx.lock("history", "memories")
        held = tx.value("SELECT count(*) FROM turns WHERE id = ANY(%(ids)s::int[])", ids=ints(prompt.turns))
        if held < len(prompt.turns):
            raise MemcoreError(f"Part of {scope.name} was forgotten meanwhile, so nothing was kept. Narrate it again.")
        offered = [offer(tx, core, new) for new in _offers(core, prompt, reply, source) if not _is_known(tx, new)]
        pending = {c.id: c for c in offered if c and c.status == "pending"}
        # Earlier ids are kept: a replaced narrative's proposals remain, and forgetting their turns must still erase them.
        tx.run(
            f"""INSERT INTO narratives AS n (day, session_id, model, summary, highlights, open_threads, written_at, stamp,
                                             turn_ids, candidate_ids)
                VALUES (%(day)s, %(session_id)s, %(model)s, %(summary)s, %(reply)s::jsonb -> 'highlights',
                        %(reply)s::jsonb -> 'open_threads', %(now)s, %(stamp)s, %(turns)s::int[], %(candidates)s::int[])
                ON CONFLICT ({scope.column}) DO UPDATE SET model = excluded.model, summary = excluded.summary,
                    highlights = excluded.highlights, open_threads = excluded.open_threads,
                    written_at = excluded.written_at, stamp = excluded.stamp,
                    turn_ids = ARRAY(SELECT DISTINCT unnest(n.turn_ids || excluded.turn_ids)),
                    candidate_ids = ARRAY(SELECT DISTINCT unnest(n.candidate_ids || excluded.candidate_ids))""",
            **scope.params | {"model": model, "now": core.now(), "stamp": prompt.stamp, "summary": reply.summary},
            reply=as_json(reply.model_dump(include={"highlights", "open_threads"})),
            turns=ints(prompt.turns),
            candidates=ints(c.id for c in pending.values() if c.source == source),
        )
        saved = narrative_of(tx, scope)
    assert saved
    return Written(scope.name, saved, list(pending.values()))


def _offers(core: Core, prompt: Prompt, reply: Reply, source: str) -> Iterator[Offer]:
    """The evidence is what was said, not the model's account of it."""

    def cite(turn: Shown, words: str) -> Evidence:
        return Evidence(core.calendar.day(turn.at), line(words, 400), f"turn {turn.id}")

    for preference in reply.preferences:
        said = preference.said_in(prompt.turns)
        yield Offer(
            kind="preference",
            description=preference.text,
            source=source,
            evidence=[cite(turn, preference.quote) for turn in said],
            project_id=said[0].project_id if len({turn.project_id for turn in said}) == 1 else None,
        )
    for note in reply.notes:
        cited = [prompt.turns[number] for number in note.turns]
        yield Offer(
            kind="note",
            note_type=note.type,
            description=note.text,
            source=source,
            evidence=[cite(turn, turn.text) for turn in cited],
            project_id=cited[0].project_id,
        )


def _is_known(tx: Tx, new: Offer) -> bool:
    table, holding = ("notes", "closed_at IS NULL") if new.kind == "note" else ("memories", "valid_at IS NULL")
    query = f"""SELECT true FROM {table} WHERE wording = %(wording)s AND {holding}
                AND (project_id IS NULL OR project_id = %(project)s)"""
    return bool(tx.value(query, wording=wording(new.description), project=new.project_id))


def record(core: Core, model: str, replies: int, *, valid: bool) -> None:
    with core.db.begin() as tx:
        tx.run(
            """INSERT INTO narrations (model, prompt_version, replies, valid)
               VALUES (%(model)s, %(version)s, %(replies)s, %(valid)s)""",
            model=model,
            version=VERSION,
            replies=replies,
            valid=valid,
        )


def validity(core: Core) -> list[Validity]:
    with core.db.begin() as tx:
        rows = tx.rows(
            """SELECT model, prompt_version, count(*) FILTER (WHERE replies > 0) AS answered,
                      count(*) FILTER (WHERE valid AND replies = 1) AS valid_at_first,
                      count(*) FILTER (WHERE valid) AS valid_in_the_end, count(*) FILTER (WHERE replies = 0) AS unanswered
               FROM narrations GROUP BY 1, 2 ORDER BY 1, 2"""
        )
    return [Validity(**row._asdict()) for row in rows]

"""Takes rows out of every table that holds them, or anything made from them."""

from collections.abc import Collection, Mapping

from msgspec import Struct, field, structs

from memory_core.history import exchanges
from memory_core.history.indexing import activity_documents, stored_documents
from memory_core.history.rows import CallRow, load
from memory_core.history.sessions import title_key
from memory_core.index import upkeep
from memory_core.index.documents import Kind
from memory_core.memories.candidates import model as candidates
from memory_core.memories.candidates.model import Candidate, Evidence
from memory_core.projects.notes.store import import_key
from memory_core.store import staleness, tombstones
from memory_core.store.transaction import Tx, as_json, ints

REWRITE_DUE = "rewrite due"
_SLICE = 5_000
_SHORTEST_QUOTE = 12
"""A text this long is recognised where an agent has repeated it as evidence without citing it."""


class Targets(Struct):
    """The ids of the rows to erase, by table."""

    projects: list[int] = field(default_factory=list)
    sessions: list[int] = field(default_factory=list)
    turns: list[int] = field(default_factory=list)
    notes: list[int] = field(default_factory=list)
    memories: list[int] = field(default_factory=list)
    candidates: list[int] = field(default_factory=list)


def resurfaced(tx: Tx, keys: Collection[int]) -> Targets:
    """What a restored backup holds of the things with these keys."""
    found = {
        t: tx.values(f"SELECT id FROM {t} WHERE key = ANY(%(k)s::bigint[])", k=ints(keys))
        for t in Targets.__struct_fields__
    }
    return with_dependants(tx, Targets(**found))


def with_dependants(tx: Tx, targets: Targets) -> Targets:
    """Adds what belongs to each thing, or repeats it."""

    def widen(ids: list[int], query: str, of: list[int]) -> list[int]:
        return sorted({*ids, *tx.values(query, ids=ints(of))}) if of else ids

    found = structs.replace(targets)
    for table in ("sessions", "notes", "memories", "candidates"):
        setattr(
            found,
            table,
            widen(
                getattr(found, table), f"SELECT id FROM {table} WHERE project_id = ANY(%(ids)s::int[])", found.projects
            ),
        )
    found.sessions = widen(found.sessions, _SUBAGENTS, found.sessions)
    found.turns = widen(found.turns, "SELECT id FROM turns WHERE session_id = ANY(%(ids)s::int[])", found.sessions)
    found.notes = widen(found.notes, _REPEATED_NOTES, found.notes)
    found.candidates = widen(found.candidates, _CANDIDATES_OF_MEMORIES, found.memories)
    found.candidates = widen(
        found.candidates, "SELECT candidate_id FROM receipts WHERE note_id = ANY(%(ids)s::int[])", found.notes
    )
    cited = {f"turn {turn}" for turn in found.turns}
    quoting = [c.id for c in candidates.where(tx, "kind <> 'pattern'") if any(e.ref in cited for e in c.evidence)]
    found.candidates = sorted({*found.candidates, *quoting})
    return found


_SUBAGENTS = """WITH RECURSIVE family AS (
    SELECT id, name, source FROM sessions WHERE id = ANY(%(ids)s::int[])
    UNION SELECT c.id, c.name, c.source FROM sessions c JOIN family p ON (c.parent, c.source) = (p.name, p.source))
    SELECT id FROM family"""
_REPEATED_NOTES = """SELECT id FROM notes
    WHERE (project_id, wording) IN (SELECT project_id, wording FROM notes WHERE id = ANY(%(ids)s::int[]))"""
_CANDIDATES_OF_MEMORIES = """SELECT candidate_id FROM receipts WHERE memory_id = ANY(%(ids)s::int[])
    UNION SELECT id FROM candidates WHERE kind = 'recheck' AND memory_id = ANY(%(ids)s::int[])
    UNION SELECT id FROM candidates WHERE description IN (SELECT content FROM memories WHERE id = ANY(%(ids)s::int[]))"""


def keys_of(tx: Tx, targets: Targets) -> set[int]:
    tables = structs.asdict(targets).items()
    keys = {
        key
        for t, ids in tables
        for key in tx.values(f"SELECT key FROM {t} WHERE id = ANY(%(ids)s::int[])", ids=ints(ids))
    }
    notes = tx.tuples(
        "SELECT p.key, type, wording FROM notes n JOIN projects p ON p.id = project_id WHERE n.id = ANY(%(ids)s::int[])",
        ids=ints(targets.notes),
    )
    keys |= {call.key for call in calls_of(tx, targets)}  # A newer reader may give them to a turn that stays.
    return keys | {import_key(*note) for note in notes} | set(map(title_key, _sessions_of(tx, targets.turns).values()))


def _sessions_of(tx: Tx, turns: list[int]) -> dict[int, int]:
    query = "SELECT id, key FROM sessions WHERE id IN (SELECT session_id FROM turns WHERE id = ANY(%(ids)s::int[]))"
    return dict(tx.tuples(query, ids=ints(turns)))


def _parameters(tx: Tx, targets: Targets) -> dict[str, object]:
    ids = structs.asdict(targets) | {"retitled": _sessions_of(tx, targets.turns)}
    return {name: ints(numbers) for name, numbers in ids.items()}


def calls_of(tx: Tx, targets: Targets) -> list[CallRow]:
    return load(tx, CallRow, f"{_THEIR_CALLS} ORDER BY id", **_parameters(tx, targets))


def erase(tx: Tx, targets: Targets, keys: Collection[int]) -> None:
    """The caller holds the history and memories locks."""
    tombstones.add(tx, keys)
    if targets == Targets():
        return
    ids = _parameters(tx, targets)
    cards = _outdate_cards(tx, ids)
    turns = _unindex(tx, Kind.TURN, targets.turns)
    statements = _unindex(tx, Kind.NOTE, targets.notes) + _unindex(tx, Kind.MEMORY, targets.memories)
    upkeep.remove(tx, Kind.ACTIVITY, activity_documents(calls_of(tx, targets)))
    cited = {"turn": targets.turns, "note": targets.notes, "memory": targets.memories, "card": cards}
    _drop_evidence(tx, {f"{kind} {number}" for kind in cited for number in cited[kind]}, turns + statements)
    tx.run(
        """UPDATE memory_events SET wording = NULL
           WHERE action NOT IN ('edited', 'moved') AND left(wording, 60) IN (SELECT unnest(%(texts)s::text[]))""",
        texts=turns + statements,
    )
    _drop_contexts(tx, targets.turns)
    exchanges.close_up(tx, _sessions_of(tx, targets.turns).keys() - set(targets.sessions), targets.turns)
    for statement in _STATEMENTS:
        tx.run(statement, **ids)
    tx.set_fact(REWRITE_DUE, "yes")


def _drop_contexts(tx: Tx, turns: list[int]) -> None:
    """A refusal quotes a call of the turn before it, which goes with that turn."""
    refusals = tx.values(
        """SELECT t.id FROM turns gone JOIN turns t ON (t.session_id, t.seq) = (gone.session_id, gone.seq + 1)
           WHERE gone.id = ANY(%(ids)s::int[]) AND t.kind = 'refusal'""",
        ids=ints(turns),
    )
    if kept := sorted(set(refusals) - set(turns)):
        _unindex(tx, Kind.TURN, kept)
        tx.run("UPDATE turns SET context = NULL WHERE id = ANY(%(ids)s::int[])", ids=ints(kept))
        upkeep.add(tx, Kind.TURN, stored_documents(tx, Kind.TURN, kept))


def _outdate_cards(tx: Tx, ids: Mapping[str, object]) -> list[int]:
    """Empties the cards that were made from these turns and calls. Returns their ids."""
    written = "SELECT id FROM cards WHERE facts IS NOT NULL"
    before = set(tx.values(written))
    moments = f"""SELECT session_id, at FROM turns WHERE id = ANY(%(turns)s::int[])
                  UNION SELECT session_id, at FROM calls {_THEIR_CALLS}
                  UNION SELECT id, first_at FROM sessions  -- A thread may bear its session's title.
                        WHERE id = ANY(%(retitled)s::int[]) AND title IS NOT NULL AND first_at IS NOT NULL"""
    staleness.mark(tx, tx.tuples(moments, **ids))
    return sorted(before - set(tx.values(written)))


_THEIR_CALLS = """WHERE session_id = ANY(%(sessions)s::int[])
    OR session_id = ANY(%(retitled)s::int[]) AND turn_id = ANY(%(turns)s::int[])"""
_STATEMENTS = (
    f"DELETE FROM calls {_THEIR_CALLS}",
    "DELETE FROM usage WHERE session_id = ANY(%(sessions)s::int[])",
    "UPDATE sessions SET title = NULL WHERE id = ANY(%(retitled)s::int[])",
    "UPDATE memories SET source_turn = NULL WHERE source_turn = ANY(%(turns)s::int[])",
    "DELETE FROM remarks WHERE turn_id = ANY(%(turns)s::int[])",
    # A model may repeat any turn that it was shown, whichever it cites.
    """WITH gone AS (DELETE FROM narratives WHERE id IN (
                         SELECT id FROM narratives, unnest(turn_ids) turn WHERE turn IN (SELECT unnest(%(turns)s::int[])))
                     RETURNING candidate_ids)
       DELETE FROM candidates WHERE status = 'pending' AND id IN (SELECT unnest(candidate_ids) FROM gone)""",
    "DELETE FROM turns WHERE id = ANY(%(turns)s::int[])",
    """DELETE FROM reminders WHERE id IN (
           SELECT r.id FROM reminders r JOIN sessions s ON s.name IN (r.session, r.agent, r.session || '/agent-' || r.agent)
           WHERE s.id = ANY(%(sessions)s::int[]))""",
    "DELETE FROM sessions WHERE id = ANY(%(sessions)s::int[])",
    """UPDATE sessions s SET (first_at, last_at) = (SELECT min(at), max(at) FROM turns WHERE session_id = s.id)
       WHERE id = ANY(%(retitled)s::int[])""",
    "DELETE FROM candidates WHERE id = ANY(%(candidates)s::int[])",
    "DELETE FROM memories WHERE id = ANY(%(memories)s::int[])",
    "DELETE FROM notes WHERE id = ANY(%(notes)s::int[])",
    "DELETE FROM checkpoints WHERE project_id = ANY(%(projects)s::int[])",
    "UPDATE checkpoints SET note_ids = ARRAY(SELECT id FROM notes WHERE id = ANY(note_ids)) WHERE note_ids && %(notes)s::int[]",
    "DELETE FROM projects WHERE id = ANY(%(projects)s::int[])",
)


def _unindex(tx: Tx, kind: Kind, ids: list[int]) -> list[str]:
    """Returns how each text begins."""
    beginnings = []
    for start in range(0, len(ids), _SLICE):
        documents = stored_documents(tx, kind, ids[start : start + _SLICE])
        upkeep.remove(tx, kind, documents)
        beginnings += [document.text[:60] for document in documents]
    return beginnings


def _drop_evidence(tx: Tx, refs: set[str], texts: list[str]) -> None:
    quotable = {text for text in texts if len(text) >= _SHORTEST_QUOTE}
    openings, lengths = {text[:_SHORTEST_QUOTE] for text in quotable}, set(map(len, quotable))

    def quotes(summary: str) -> bool:
        starts = (at for at in range(len(summary)) if summary[at : at + _SHORTEST_QUOTE] in openings)
        return any(summary[at : at + length] in quotable for at in starts for length in lengths)

    def kept(evidence: list[Evidence]) -> list[Evidence]:
        return [item for item in evidence if item.ref not in refs and not quotes(item.summary)]

    def rewrite(candidate: Candidate) -> None:
        tx.run(
            "UPDATE candidates SET evidence = %(evidence)s::jsonb, counter_evidence = %(against)s::jsonb WHERE id = %(id)s",
            evidence=as_json(kept(candidate.evidence)),
            against=as_json(kept(candidate.counter_evidence)),
            id=candidate.id,
        )

    for candidate in candidates.where(tx, "true"):
        if (both := candidate.evidence + candidate.counter_evidence) != kept(both):
            rewrite(candidate)

"""Adds candidates. One belongs to the project where it was said, and a decision on it silences that project alone."""

import math
from typing import NamedTuple

from msgspec import Struct, field, structs

from ingest.records import key_of
from memory_core.base.text import wording
from memory_core.core import Core
from memory_core.memories import queries
from memory_core.memories.candidates import model
from memory_core.memories.candidates.model import Candidate, CandidateKind, Evidence
from memory_core.store import tombstones
from memory_core.store.transaction import Tx, as_json, ints

MAX_EVIDENCE = 100
_HALF_LIFE = 21


class Offer(Struct, kw_only=True):
    """Its texts are already masked."""

    kind: CandidateKind
    description: str
    source: str
    """Completes "proposed by …"."""
    evidence: list[Evidence]
    counter_evidence: list[Evidence] = field(default_factory=list)
    contexts: list[str] = field(default_factory=list)
    confidence: float | None = None
    project_id: int | None = None
    subject: str | None = None
    """What a rule's finding is about, when its wording may change. Otherwise the wording identifies it."""
    note_type: str | None = None
    memory_id: int | None = None
    """The memory that it may replace, or that it asks about."""


class Keys(NamedTuple):
    own: int
    unplaced: int
    """The key that it would have without a project."""


def keys_for(tx: Tx, offer: Offer) -> Keys:
    project = tx.value("SELECT key FROM projects WHERE id = %(id)s", id=offer.project_id)
    own = _key(offer, project if project and offer.kind in ("note", "preference") else "")
    return Keys(own, _key(offer, ""))


def _key(offer: Offer, project: object) -> int:
    return key_of(f"{offer.kind} {project} {offer.subject or wording(offer.description)}")


def earlier_than(tx: Tx, new: Offer, keys: Keys) -> Candidate | None:
    """The latest candidate that says this in the same project, which may have had its key from another or from none."""
    found = model.where(
        tx,
        """c.key = %(key)s OR project_id = %(project)s AND kind = %(kind)s
               AND (c.key = %(unplaced)s OR kind = 'preference' AND description = %(description)s)""",
        key=keys.own,
        unplaced=keys.unplaced,
        project=new.project_id,
        kind=new.kind,
        description=new.description,
    )
    # With ORDER BY and LIMIT, Postgres would walk all candidates.
    return max(found, key=lambda candidate: candidate.id, default=None)


def _said_since_it_ended(tx: Tx, confirmed: Candidate, new: Offer) -> list[Evidence]:
    """The times that the user has said it again since its memory was archived or replaced."""
    if not (confirmed.kind == "preference" and confirmed.receipt and confirmed.receipt.memory_id):
        return []
    memory = queries.get(tx, confirmed.receipt.memory_id)
    remembered = "wording = %(wording)s AND valid_at IS NULL AND (project_id IS NULL OR project_id = %(project)s)"
    if not memory.valid_at or queries.where(tx, remembered, wording=wording(memory.content), project=new.project_id):
        return []
    later = tx.values(
        "SELECT 'turn ' || id FROM turns WHERE id = ANY(%(turns)s::int[]) AND at > %(ended)s",
        turns=ints(model.turns_of(new.evidence)),
        ended=memory.valid_at,
    )
    return [item for item in new.evidence if item.ref in later]


def offer(tx: Tx, core: Core, new: Offer) -> Candidate | None:
    """Store a candidate, or update the pending one on its subject. The caller holds the memories lock.

    Returns it, pending or decided; None if it was forgotten. A rule's evidence replaces the earlier; any other is added.
    """
    keys = keys_for(tx, new)
    key, earlier = keys.own, earlier_than(tx, new, keys)
    if earlier and (again := _said_since_it_ended(tx, earlier, new)):
        key = key_of(f"again {tx.value('SELECT key FROM candidates WHERE id = %(id)s', id=earlier.id)}")
        new, earlier = structs.replace(new, evidence=again), None
    if (earlier and earlier.status != "pending") or tombstones.among(tx, [*keys, key]):
        return earlier
    kept = earlier if not new.subject else None
    evidence = distinct((kept.evidence if kept else []) + new.evidence)
    against = distinct((kept.counter_evidence if kept else []) + new.counter_evidence)
    values = {name: getattr(new, name) for name in new.__struct_fields__}
    values |= {"evidence": as_json(evidence), "counter_evidence": as_json(against), "rank": _rank(evidence), "key": key}
    candidate_id = tx.value(
        """UPDATE candidates SET description = %(description)s, evidence = %(evidence)s::jsonb, rank = %(rank)s,
               counter_evidence = %(counter_evidence)s::jsonb, confidence = coalesce(%(confidence)s::real, confidence),
               memory_id = %(memory_id)s
           WHERE id = %(id)s RETURNING id""",
        id=earlier.id if earlier else None,
        **values,
    ) or tx.value(
        """INSERT INTO candidates (key, kind, description, evidence, counter_evidence, contexts, confidence, source,
                                   project_id, subject, note_type, memory_id, rank, status, created_at)
           VALUES (%(key)s, %(kind)s, %(description)s, %(evidence)s::jsonb, %(counter_evidence)s::jsonb, %(contexts)s::text[],
                   %(confidence)s, %(source)s, %(project_id)s, %(subject)s, %(note_type)s, %(memory_id)s, %(rank)s, 'pending', %(now)s)
           RETURNING id""",
        now=core.now(),
        **values,
    )
    return model.get(tx, candidate_id)


def withdraw(tx: Tx, candidate: Candidate) -> None:
    """Take back a pending candidate that has lost its grounds. It may be offered again."""
    tx.run("DELETE FROM candidates WHERE id = %(id)s AND status = 'pending'", id=candidate.id)


def distinct(evidence: list[Evidence]) -> list[Evidence]:
    """One turn is one observation, however it is summarised."""
    by_source = {(e.ref if e.ref and e.ref.startswith("turn") else (e.date, wording(e.summary))): e for e in evidence}
    return sorted(by_source.values(), key=lambda item: item.date)[-MAX_EVIDENCE:]


def _rank(evidence: list[Evidence]) -> float:
    """How often and how lately: an observation counts half for every three weeks of age. As a logarithm, it never ages."""
    ages = [item.date.toordinal() / _HALF_LIFE for item in evidence[-10:]] or [0]
    return max(ages) + math.log2(sum(2 ** (age - max(ages)) for age in ages))

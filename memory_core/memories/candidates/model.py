"""A candidate, its evidence and its receipt."""

from datetime import date, datetime
from typing import Literal

import msgspec
from msgspec import Struct

from memory_core.base.errors import NotFound
from memory_core.store.transaction import Tx

Status = Literal["pending", "confirmed", "edited", "rejected", "all"]
CandidateKind = Literal["pattern", "preference", "note", "recheck"]
"""What it becomes: a reflective memory, an operational one, a project note, or a reaffirmed pattern."""
Decision = Literal["confirm", "edit", "reject"]
Choice = Literal["confirm", "edit", "reject", "reopen"]
"""A decision, or the undoing of a rejection."""


class Evidence(Struct, frozen=True, omit_defaults=True):
    date: date
    summary: str
    ref: str | None = None
    """Such as `turn 12`."""


class Receipt(Struct):
    decision: Decision
    original: str
    confirmed: str | None
    note: str | None
    consent: str
    memory_id: int | None
    at: datetime


class Undone(Struct):
    """A rejection that the user took back."""

    rejected_at: datetime
    note: str | None
    at: datetime
    consent: str


class Candidate(Struct):
    id: int
    kind: CandidateKind
    description: str
    evidence: list[Evidence]
    counter_evidence: list[Evidence]
    contexts: list[str]
    confidence: float | None
    source: str
    project_id: int | None
    project: str | None
    subject: str | None
    note_type: str | None
    memory_id: int | None
    status: str
    created_at: datetime
    receipt: Receipt | None
    undone: list[Undone] | None

    @property
    def turns(self) -> list[int]:
        return turns_of(self.evidence)


def turns_of(evidence: list[Evidence]) -> list[int]:
    return [int(item.ref.split()[1]) for item in evidence if item.ref and item.ref.startswith("turn ")]


def where(tx: Tx, condition: str, **params: object) -> list[Candidate]:
    rows = tx.rows(
        f"""SELECT c.*, p.name AS project,
                   (SELECT to_jsonb(r) FROM receipts r WHERE candidate_id = c.id AND status <> 'pending') AS receipt
            FROM candidates c LEFT JOIN projects p ON p.id = c.project_id WHERE {condition}""",
        **params,
    )
    return msgspec.convert([row._asdict() for row in rows], list[Candidate])


def get(tx: Tx, candidate_id: int) -> Candidate:
    for candidate in where(tx, "c.id = %(id)s", id=candidate_id):
        return candidate
    raise NotFound(
        f"There is no candidate {candidate_id}.",
        for_callers="review_pattern_candidates, or `memcore candidates list`, gives the ids.",
    )


def first_said_on(tx: Tx, day: date) -> list[Candidate]:
    """The preferences that the user first stated that day, unless they have turned them down."""
    condition = """kind = 'preference' AND status <> 'rejected'
                   AND evidence -> 0 ->> 'date' = %(day)s AND evidence -> 0 ->> 'ref' LIKE 'turn%%'"""
    return where(tx, condition + " ORDER BY rank DESC LIMIT 50", day=str(day))


def decided(tx: Tx, limit: int, offset: int = 0) -> list[Candidate]:
    """The latest decision first."""
    return where(
        tx,
        """status <> 'pending' ORDER BY (SELECT at FROM receipts WHERE candidate_id = c.id) DESC, c.id DESC
           LIMIT %(limit)s OFFSET %(offset)s""",
        limit=limit,
        offset=offset,
    )


def listed(
    tx: Tx, status: Status, limit: int, offset: int = 0, project_id: int | None = None
) -> tuple[list[Candidate], int]:
    """A page of candidates, the most pressing first, and how many there are in all."""
    condition = """(%(status)s IN ('all', status) OR %(status)s = 'confirmed' AND status = 'edited')
                   AND (%(project)s::int IS NULL OR project_id IS NULL OR project_id = %(project)s)"""
    params = {"status": status, "project": project_id}
    page = where(
        tx,
        f"{condition} ORDER BY rank DESC, c.id DESC LIMIT %(limit)s OFFSET %(offset)s",
        limit=limit,
        offset=offset,
        **params,
    )
    return page, tx.value(f"SELECT count(*) FROM candidates WHERE {condition}", **params)

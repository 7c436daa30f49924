"""The user's decision on a candidate. Each leaves a receipt."""

from msgspec import Struct

from memory_core.base.errors import MemcoreError
from memory_core.base.text import statement
from memory_core.core import Core
from memory_core.memories import queries, writes
from memory_core.memories.candidates import instructions, model
from memory_core.memories.candidates.model import Candidate, Decision
from memory_core.memories.model import Consent, Memory
from memory_core.projects import reach
from memory_core.projects.notes import store as notes
from memory_core.projects.notes import writes as note_writes
from memory_core.projects.notes.store import Note
from memory_core.projects.notes.writes import Place
from memory_core.store.transaction import Tx

_STATUS = {"confirm": "confirmed", "edit": "edited", "reject": "rejected"}


class Resolved(Struct):
    candidate: Candidate
    outcome: writes.Saved | Note | Memory | None
    """What was stored or, where the user said that a pattern no longer holds, the memory that was archived."""


def pending(tx: Tx, candidate_id: int) -> Candidate:
    candidate = model.get(tx, candidate_id)
    if receipt := candidate.receipt:
        made = f" and became memory {receipt.memory_id}; edit or archive that" if receipt.memory_id else ""
        raise MemcoreError(f"Candidate {candidate_id} was already {candidate.status}{made}. Nothing was changed.")
    return candidate


def final_wording(candidate: Candidate, decision: Decision, content: str | None) -> str:
    if decision == "edit" and not (content and content.strip()):
        raise MemcoreError("An edit needs confirmed_content: the wording that the user agreed to.")
    return statement(content, "memory") if content and content.strip() else candidate.description


def wording_to_confirm(core: Core, candidate_id: int, decision: Decision, content: str | None) -> str | None:
    """The reflective memory that a decision would store, which needs the user's own yes. None if it stores none."""
    with core.db.begin() as tx:
        candidate = pending(tx, candidate_id)
    if decision == "reject" or candidate.kind in ("preference", "note"):
        return None
    return final_wording(candidate, decision, content)


def resolve(
    core: Core,
    candidate_id: int,
    decision: Decision,
    consent: Consent,
    content: str | None = None,
    note: str | None = None,
    *,
    project: str | None = None,
    folder: str | None = None,
    supersedes: int | None = None,
) -> Resolved:
    """`project` is where an accepted preference holds: `its` own project, which is the default, another, or `all`."""
    with core.db.begin() as tx:
        candidate = pending(tx, candidate_id)
    note = statement(note, "note") if note and note.strip() else None
    text = final_wording(candidate, decision, content) if decision != "reject" else None
    decision = "reject" if text is None else "confirm" if text == candidate.description else "edit"
    new = _draft(core, candidate, text, project, folder) if text else None
    with core.db.begin() as tx:
        tx.lock("memories")
        pending(tx, candidate_id)  # Of several calls at once, only the first gets past this.
        outcome = _carry_out(tx, core, candidate, new, consent, supersedes)
        tx.run(
            """WITH decided AS (UPDATE candidates SET status = %(status)s WHERE id = %(id)s)
               INSERT INTO receipts (candidate_id, decision, original, confirmed, note, consent, memory_id, at, note_id)
               VALUES (%(id)s, %(decision)s, %(original)s, %(confirmed)s, %(note)s, %(consent)s, %(memory)s, %(now)s, %(note_id)s)""",
            id=candidate_id,
            status=_STATUS[decision],
            decision=decision,
            original=candidate.description,
            confirmed=text,
            note=note,
            consent=consent.how.replace("user's yes", "user's no") if text is None else consent.how,
            memory=outcome.memory.id if isinstance(outcome, writes.Saved) else None,
            note_id=outcome.id if isinstance(outcome, Note) else None,
            now=core.now(),
        )
        return Resolved(model.get(tx, candidate_id), outcome)


def _draft(core: Core, candidate: Candidate, text: str, project: str | None, folder: str | None) -> writes.Draft | Note:
    if candidate.kind == "note":
        place = Place.of(core, candidate.project, None)
        return note_writes.draft(
            core, place, candidate.note_type or "fact", text, f"{candidate.source}, confirmed by the user"
        )
    if candidate.kind != "preference":
        return writes.draft(core, text, namespace="reflective")
    if reach.given(project) in (None, "its"):
        project_id = candidate.project_id
    else:
        project_id = reach.for_memory(core, project, folder)
    turns = candidate.turns
    return writes.draft(
        core,
        text,
        category=instructions.category_of(text),
        project_id=project_id,
        source_turn=turns[-1] if turns else None,
    )


def _carry_out(
    tx: Tx, core: Core, candidate: Candidate, new: writes.Draft | Note | None, consent: Consent, supersedes: int | None
) -> writes.Saved | Note | Memory | None:
    if isinstance(new, Note):
        return next((same for same in notes.repeats(tx, new) if same.closed_at is None), None) or notes.insert(
            tx, core, new
        )
    asked_about = queries.get(tx, candidate.memory_id) if candidate.kind == "recheck" and candidate.memory_id else None
    if asked_about and asked_about.valid_at is None:
        if new is None:
            return writes.close(tx, core, asked_about, "archived", None, consent)
        supersedes = asked_about.id
    return writes.save(tx, core, new, consent, supersedes=supersedes) if new else None

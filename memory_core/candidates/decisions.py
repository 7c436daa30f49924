"""The user's decision on a candidate. Each leaves a receipt."""

from msgspec import Struct

from memory_core.candidates import model
from memory_core.candidates.model import Candidate, Decision
from memory_core.core import Core
from memory_core.errors import MemcoreError
from memory_core.memories import writes
from memory_core.memories.model import Consent
from memory_core.store.transaction import Tx
from memory_core.text import statement

_STATUS = {"confirm": "confirmed", "edit": "edited", "reject": "rejected"}


class Resolved(Struct):
    candidate: Candidate
    saved: writes.Saved | None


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


def resolve(
    core: Core,
    candidate_id: int,
    decision: Decision,
    consent: Consent,
    content: str | None = None,
    note: str | None = None,
) -> Resolved:
    with core.db.begin() as tx:
        candidate = pending(tx, candidate_id)
    note = statement(note, "note") if note and note.strip() else None
    new = None
    if decision != "reject":
        new = writes.draft(core, final_wording(candidate, decision, content), namespace="reflective")
        decision = "confirm" if new.content == candidate.description else "edit"
    with core.db.begin() as tx:
        tx.lock("memories")
        pending(tx, candidate_id)  # Of several calls at once, only the first gets past this.
        saved = writes.save(tx, core, new, consent) if new else None
        tx.run(
            """WITH decided AS (UPDATE candidates SET status = %(status)s WHERE id = %(id)s)
               INSERT INTO receipts VALUES (%(id)s, %(decision)s, %(original)s, %(confirmed)s, %(note)s, %(consent)s,
                                            %(memory)s, %(now)s)""",
            id=candidate_id,
            status=_STATUS[decision],
            decision=decision,
            original=candidate.description,
            confirmed=new and new.content,
            note=note,
            consent=consent.how,
            memory=saved and saved.memory.id,
            now=core.now(),
        )
        return Resolved(model.get(tx, candidate_id), saved)

"""The user's decision on a candidate. Each leaves a receipt."""

from msgspec import Struct, structs

from memory_core.base.errors import MemcoreError
from memory_core.base.text import statement
from memory_core.core import Core
from memory_core.memories import queries, sharing, undoing, writes
from memory_core.memories.candidates import instructions, model
from memory_core.memories.candidates.model import Candidate, Choice, Undone
from memory_core.memories.model import Consent, Memory
from memory_core.projects import reach
from memory_core.projects.notes import store as notes
from memory_core.projects.notes import writes as note_writes
from memory_core.projects.notes.store import Note
from memory_core.projects.notes.writes import Place
from memory_core.store.transaction import Tx, as_json

_STATUS = {"confirm": "confirmed", "edit": "edited", "reject": "rejected"}


class Resolved(Struct):
    candidate: Candidate
    outcome: writes.Saved | Note | Memory | None
    """What was stored or, where the user said that a pattern no longer holds, the memory that was archived."""
    written: sharing.Written | None = None


def pending(tx: Tx, candidate_id: int) -> Candidate:
    candidate = model.get(tx, candidate_id)
    if receipt := candidate.receipt:
        made = f" and became memory {receipt.memory_id}; edit or archive that" if receipt.memory_id else ""
        undo = " Reopen it to decide again." if receipt.decision == "reject" else ""
        raise MemcoreError(f"Candidate {candidate_id} was already {candidate.status}{made}. Nothing was changed.{undo}")
    return candidate


def final_wording(candidate: Candidate, decision: Choice, content: str | None) -> str:
    if decision == "edit" and not (content and content.strip()):
        raise MemcoreError(
            "The new wording is empty.",
            for_callers="An edit needs confirmed_content: the wording that the user agreed to.",
        )
    return statement(content, "memory") if content and content.strip() else candidate.description


def wording_to_confirm(core: Core, candidate_id: int, decision: Choice, content: str | None) -> str | None:
    """The reflective memory that a decision would store, which needs the user's own yes. None if it stores none."""
    if decision == "reopen":
        return None
    with core.db.begin() as tx:
        candidate = pending(tx, candidate_id)
    if decision == "reject" or candidate.kind in ("preference", "note"):
        return None
    return final_wording(candidate, decision, content)


def resolve(
    core: Core,
    candidate_id: int,
    decision: Choice,
    consent: Consent,
    content: str | None = None,
    note: str | None = None,
    *,
    project: str | None = None,
    folder: str | None = None,
    supersedes: int | None = None,
    write_to: sharing.InstructionFile | None = None,
) -> Resolved:
    """`project` is where an accepted preference holds: `its` own project, which is the default, another, or `all`."""
    if decision == "reopen":
        return _reopen(core, candidate_id, consent)
    with core.db.begin() as tx:
        candidate = pending(tx, candidate_id)
    if write_to and (decision == "reject" or candidate.kind not in ("preference", "note")):
        raise MemcoreError(f"Nothing was changed: only a preference or a note that is accepted goes into {write_to}.")
    note = statement(note, "note") if note and note.strip() else None
    text = final_wording(candidate, decision, content) if decision != "reject" else None
    decision = "reject" if text is None else "confirm" if text == candidate.description else "edit"
    new = _draft(core, candidate, text, project, folder) if text else None
    with core.db.begin() as tx:
        tx.lock("memories")
        pending(tx, candidate_id)  # Of several calls at once, only the first gets past this.
        outcome = _carry_out(tx, core, candidate, new, consent, supersedes)
        # A restore may have brought back the receipt of a rejection that was undone since.
        tx.run("DELETE FROM receipts WHERE candidate_id = %(id)s", id=candidate_id)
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
        resolved = Resolved(model.get(tx, candidate_id), outcome)
        if write_to and new:  # Last, so that a file that cannot be written leaves the candidate pending.
            resolved.written = sharing.write(
                tx, core, new.content, write_to, new.project_id or candidate.project_id, folder
            )
        return resolved


def _reopen(core: Core, candidate_id: int, consent: Consent) -> Resolved:
    """Undo a rejection, and with it the archiving of a memory that was said to hold no longer."""
    with core.db.begin() as tx:
        tx.lock("memories")
        candidate = model.get(tx, candidate_id)
        if not (candidate.receipt and candidate.receipt.decision == "reject"):
            raise MemcoreError(
                f"Candidate {candidate_id} is {candidate.status}, and only a rejected one can be reopened. "
                "To take back a memory, archive it."
            )
        undone = Undone(candidate.receipt.at, candidate.receipt.note, core.now(), consent.how)
        tx.run(
            """WITH taken_back AS (DELETE FROM receipts WHERE candidate_id = %(id)s)
               UPDATE candidates SET status = 'pending', undone = %(undone)s::jsonb WHERE id = %(id)s""",
            id=candidate_id,
            undone=as_json([*(candidate.undone or []), undone]),
        )
        memory, restored = _asked_about(tx, candidate), None
        if memory and memory.closed_as == "archived":
            restored = undoing.restore(tx, core, memory, consent)
        return Resolved(model.get(tx, candidate_id), restored)


def _asked_about(tx: Tx, candidate: Candidate) -> Memory | None:
    return queries.get(tx, candidate.memory_id) if candidate.kind == "recheck" and candidate.memory_id else None


def _draft(core: Core, candidate: Candidate, text: str, project: str | None, folder: str | None) -> writes.Draft | Note:
    if candidate.kind == "note":
        place = Place.of(core, candidate.project, None)
        return note_writes.draft(
            core, place, candidate.note_type or "fact", text, f"{candidate.source}, confirmed by the user"
        )
    if candidate.kind != "preference":
        return writes.draft(core, text, namespace="reflective")
    its_own = reach.given(project) in (None, "its")
    project_id = candidate.project_id if its_own else reach.for_memory(core, project, folder)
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
    asked_about = _asked_about(tx, candidate)
    if asked_about and asked_about.valid_at is None:
        if new is None:
            return writes.close(tx, core, asked_about, "archived", None, consent)
        new, supersedes = structs.replace(new, project_id=asked_about.project_id), asked_about.id
    return writes.save(tx, core, new, consent, supersedes=supersedes) if new else None

"""Candidates as text."""

from memory_core.base.days import Calendar
from memory_core.base.text import count, line, quote
from memory_core.memories import render as memories
from memory_core.memories.candidates.decisions import Resolved
from memory_core.memories.candidates.model import Candidate, Evidence, Receipt
from memory_core.memories.model import Memory
from memory_core.memories.writes import Saved
from memory_core.projects.notes.render import note_line
from memory_core.projects.notes.store import Note

_SHOWN_EVIDENCE = 5


def candidate_line(candidate: Candidate, calendar: Calendar, limit: int = 500) -> str:
    details = [
        f"{candidate.status} {candidate.note_type or candidate.kind}",
        _about_memory(candidate),
        f"proposed by {line(candidate.source, 150)} on {calendar.day(candidate.created_at)}",
        _where(candidate),
        f"{count(len(candidate.evidence), 'observation')} for, {len(candidate.counter_evidence)} against",
        f"confidence {candidate.confidence:.2f}" if candidate.confidence is not None else "",
    ]
    return f"[candidate {candidate.id}] {quote(candidate.description, limit)} ({'; '.join(filter(None, details))})"


def _where(candidate: Candidate) -> str:
    if not candidate.project:
        return "for all projects" if candidate.kind == "preference" else ""
    project = f"project {line(candidate.project, 60)}"
    if candidate.kind != "preference":
        return project
    return f"for {project} only, unless accepted for `all`"


def _about_memory(candidate: Candidate) -> str:
    if candidate.kind == "recheck":
        return f"is memory {candidate.memory_id} still true? Confirm keeps it, reject archives it"
    return f"may replace memory {candidate.memory_id}" if candidate.memory_id else ""


def candidate_text(candidate: Candidate, calendar: Calendar, shown: int = _SHOWN_EVIDENCE) -> str:
    rows = [candidate_line(candidate, calendar)]
    if candidate.contexts:
        rows.append(f"  Contexts: {line('; '.join(candidate.contexts), 300)}")
    rows += _evidence("For", candidate.evidence, shown)
    rows += _evidence("Against", candidate.counter_evidence, shown)
    if candidate.kind == "pattern" and not candidate.counter_evidence:
        rows.append("  Against: nothing is recorded.")
    for undone in candidate.undone or []:
        rows.append(f"  Rejected on {calendar.stamp(undone.rejected_at)}, reopened on {calendar.stamp(undone.at)}.")
    if candidate.receipt:
        rows.append("  " + _receipt(candidate.receipt, calendar))
    return "\n".join(rows)


def _evidence(side: str, evidence: list[Evidence], shown: int) -> list[str]:
    rows = [f"  {side}: {e.date} {quote(e.summary)}{f' [{e.ref}]' if e.ref else ''}" for e in evidence[-shown:]]
    if len(evidence) > shown:
        rows.append(f"  {side}: {len(evidence) - shown} earlier.")
    return rows


def _receipt(receipt: Receipt, calendar: Calendar) -> str:
    rows = [f"Receipt: {receipt.decision} on {calendar.stamp(receipt.at)}; {receipt.consent}."]
    rows.append(f"Original wording: {quote(receipt.original, 500)}.")
    if receipt.memory_id:
        rows.append(f"Became [memory {receipt.memory_id}] {quote(receipt.confirmed or '', 500)}.")
    if receipt.note:
        rows.append(f"Note: {quote(receipt.note, 300)}.")
    return " ".join(rows)


def candidate_list(candidates: list[Candidate], total: int, offset: int, calendar: Calendar) -> str:
    if not candidates:
        return f"There are only {total}." if total else "No candidates."
    rows = [candidate_text(candidate, calendar) for candidate in candidates]
    if (rest := total - offset - len(candidates)) > 0:
        rows.append(f"{rest:,} more: list them with offset={offset + len(candidates)}.")
    return "\n".join(rows)


def proposed(candidate: Candidate, calendar: Calendar) -> str:
    advice = "It is not a memory. Show the user both sides, and pass their answer to resolve_pattern."
    return f"Proposed {candidate_text(candidate, calendar)}\n{advice}"


def resolved(result: Resolved, calendar: Calendar) -> str:
    candidate = result.candidate
    receipt = _receipt(candidate.receipt, calendar) if candidate.receipt else "Its rejection was undone."
    decided = f"[candidate {candidate.id}] is {candidate.status}. {receipt}"
    if result.written:
        decided += f"\n{result.written.text}"
    match result.outcome:
        case Saved() as saved:
            return f"{memories.saved(saved, calendar, repeatable=False)}\n{decided}"
        case Note() as note:
            return f"Stored {note_line(note, calendar)}\n{decided}"
        case Memory() as memory:
            return f"{memories.archived(memory, calendar)}\n{decided}"
    return f"{decided} No memory was made."

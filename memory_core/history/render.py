"""Sessions, turns and ingest reports as text."""

from ingest.activity.calls import STOPPED
from ingest.records import Ticket
from ingest.sources.known import SOURCES
from memory_core.base.days import Calendar
from memory_core.base.text import block, count, line, quote
from memory_core.history.capture import Report
from memory_core.history.exchanges import GAP_NOTICE
from memory_core.history.outcomes import TicketEvent
from memory_core.history.reading import Session, Turn
from memory_core.history.rows import CallRow

SPEAKERS = {
    "user": "the user",
    "assistant": "the agent",
    "command": "a command",
    "brief": "a subagent's brief",
    "machine": "a program",
}
_KINDS = {
    "answer": "answering",
    "refusal": "refusing",
    "comment": "commenting on",
    "summary": "summary of the conversation so far",
    "headless": "headless run",
}


def kind_text(turn: Turn) -> str:
    """The turn's kind and what it answers; empty for a plain prompt or reply."""
    if turn.approved is not None:
        return "approved plan" if turn.approved else "refused plan"
    if turn.kind in ("answer", "refusal", "comment") and not turn.context:
        return turn.kind
    kind = _KINDS.get(turn.kind or "", turn.kind or "")
    return f"{kind} {quote(turn.context, 300)}" if turn.context else kind


def session_line(session: Session, calendar: Calendar) -> str:
    when = calendar.stamp(session.last_at) if session.last_at else "no turns"
    place = f"{SOURCES[session.source].label}, {line(session.project or 'no folder', 60)}"
    return f"session {line(session.name, 100)} ({when}; {place}) {quote(session.title, 90)}"


def turn_text(turn: Turn, calendar: Calendar, limit: int | None = None) -> str:
    heading = f"[turn {turn.id}] {SPEAKERS[turn.role]}, {calendar.stamp(turn.at)}"
    if turn.kind:
        heading += f" ({kind_text(turn)})"
    if turn.undone:
        heading += " (undone)"
    if turn.after_gap:
        heading += f" ({GAP_NOTICE})"
    tools = f"\nThen called: {line(', '.join(dict.fromkeys(turn.tools)))}" if turn.tools else ""
    return f"{heading}\n{block(turn.text[:limit])}{'…' if limit and len(turn.text) > limit else ''}{tools}"


def ticket_line(ticket: Ticket | TicketEvent) -> str:
    name = f"{ticket.kind} #{ticket.number}" if ticket.number else f"an unnamed {ticket.kind}"
    parts = [ticket.action, name, ticket.title and quote(ticket.title, 100), ticket.url and f"({line(ticket.url)})"]
    return " ".join(filter(None, parts))


def calls_text(calls: list[CallRow]) -> str:
    """What a turn went on to do, which is what a commit, a change or a failure cites it for."""
    rows = []
    for call in calls:
        outcome = [quote(call.summary, 300)] if call.summary else []
        if call.ok is False and not outcome:
            outcome.append("failed")
        outcome += [f"committed {(made.sha or '')[:7]} {quote(made.subject)}" for made in call.commits or ()]
        if call.command:
            rows.append(f"\n- {_verb(call)} `{line(call.command, 300)}`{': ' if outcome else ''}{', '.join(outcome)}")
        elif call.changed:
            rows.append(f"\n- Changed {line(', '.join(call.changed), 400)}")
        rows += [f"\n- Then {ticket_line(ticket)}" for ticket in call.tickets or ()]
    return "".join(dict.fromkeys(rows))


def _verb(call: CallRow) -> str:
    if call.summary == STOPPED:
        return "Tried"
    return "Started" if call.ok is None else "Ran"


def report_text(report: Report) -> str:
    read = f"{report.files_read:,} of {count(report.files, 'transcript')} ({report.bytes_read / 1e6:,.1f} MB)"
    up_to_date = f"Up to date with {count(report.files, 'transcript')}"
    rows = [f"{f'Read {read}' if report.files_read else up_to_date}: {count(report.new_turns, 'new turn')}."]
    if report.unfinished_lines:
        rows.append(
            f"Waiting for the end of {count(report.unfinished_lines, 'unfinished last line')}: a line counts once it ends in a newline."
        )
    return "\n".join(rows + problems(report))


def problems(report: Report) -> list[str]:
    rows = []
    if report.skipped_lines:
        rows += [f"Skipped {count(report.skipped_lines, 'damaged line')}; the lines after were read:"]
        rows += [f"- {place}" for place in report.damage]
    if report.unreadable:
        rows += [f"Could not read {count(len(report.unreadable), 'file')}; the next ingest tries again:"]
        rows += [f"- {problem}" for problem in report.unreadable[:20]]
    return rows

"""Opens what a citation points to."""

from msgspec import structs

from memory_core.base.text import HISTORY_NOTICE, parse_id, parse_reference
from memory_core.cards import render as cards
from memory_core.cards import telling
from memory_core.cards.store import session_card, subject_of
from memory_core.core import Core
from memory_core.history import reading, texts, work
from memory_core.history.capture import catch_up
from memory_core.history.render import calls_text, session_line, turn_text
from memory_core.memories import queries
from memory_core.memories import render as memories
from memory_core.memories.candidates import model as candidates
from memory_core.memories.candidates.render import candidate_text
from memory_core.projects import reach
from memory_core.projects.notes import store as notes
from memory_core.projects.notes.render import note_line
from memory_core.recall import day as diary
from memory_core.recall import day_text
from memory_core.store.transaction import Tx

KINDS = ("turn", "session", "card", "memory", "note", "candidate")
_NEIGHBOUR_SIZE = 1_500


def read(core: Core, reference: str, around: int = 2, folder: str | None = None) -> str:
    """A day's card keeps to the project of `folder`. Anything else is of one project, and its id asks for it."""
    kind, name = parse_reference(reference, KINDS)
    catch_up(core)
    with core.db.begin() as tx:
        match kind:
            case "turn":
                text = _turn(tx, core, parse_id(name), around)
            case "session":
                text = session_text(tx, core, reading.find(tx, name), texts.LONG)
            case "card":
                text = _card(tx, core, parse_id(name), folder)
            case "memory":
                text = memories.record(queries.record(tx, parse_id(name)), core.calendar)
            case "note":
                text = note_line(notes.get(tx, parse_id(name)), core.calendar)
            case _:
                text = candidate_text(candidates.get(tx, parse_id(name)), core.calendar, shown=100)
    return f"{text}\n{HISTORY_NOTICE}"


def session_text(tx: Tx, core: Core, session: reading.Session, longest: int | None = None) -> str:
    calendar = core.calendar
    parts = [session_line(session, calendar), cards.session_entry(session_card(tx, session.id), calendar)]
    parts += ["Subagent: " + session_line(subagent, calendar) for subagent in reading.subagents(tx, session)]
    for turn in reading.turns(tx, session.id, longest=longest):
        parts.append(turn_text(turn, calendar, longest))
        if longest and len(turn.text) > longest:
            parts.append(f"(That turn is cut; context_read with 'turn {turn.id}' has all of it.)")
    return "\n\n".join(parts)


def _turn(tx: Tx, core: Core, turn_id: int, around: int) -> str:
    session, seq = reading.place_of(tx, turn_id)
    turns = reading.turns(tx, session.id, seq - around, seq + around, _NEIGHBOUR_SIZE)
    calls = work.live_calls(tx, "r.session_id = %(session)s AND r.turn_id = %(turn)s", session=session.id, turn=turn_id)
    parts = [
        turn_text(structs.replace(turn, text=texts.whole(tx, turn_id)), core.calendar) + calls_text(calls)
        if turn.id == turn_id
        else turn_text(turn, core.calendar, _NEIGHBOUR_SIZE)
        for turn in turns
    ]
    return "\n\n".join([f"Turn {turn_id} and its neighbours, in {session_line(session, core.calendar)}", *parts])


def _card(tx: Tx, core: Core, card_id: int, folder: str | None) -> str:
    day, session_id = subject_of(tx, card_id)
    if day:
        entry = diary.entry(tx, core, day, reach.for_reading(tx, core, None, folder))
        return day_text.day_entry(entry, core.calendar, full=True)
    return cards.session_entry(session_card(tx, session_id), core.calendar, telling.FULL)

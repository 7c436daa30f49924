"""Lists sessions, and opens a session or a turn."""

from datetime import datetime

import msgspec

from memory_core.cards.store import session_card
from memory_core.core import Core
from memory_core.history import reading, texts
from memory_core.history.capture import catch_up
from memory_core.history.reading import Session, Turn
from memory_core.history.rows import CallRow
from memory_core.projects import reach
from memory_core.recall import lookup
from memory_core.recall.reminders import told


class SessionPage(msgspec.Struct):
    session: Session
    turns: list[Turn]
    total: int
    subagents: list[Session]
    reminders: list[told.Reminder]
    calls: dict[int, list[CallRow]]
    """By turn."""
    original: Session | None
    """The session that it is a fork of."""


def listed(
    core: Core, project: str | None, folder: str | None, source: str | None, limit: int, offset: int = 0
) -> list[Session]:
    catch_up(core)
    with core.db.begin() as tx:
        project_id = reach.for_reading(tx, core, project, folder).project_id
        return reading.recent(tx, limit, offset, project_id, reading.source_named(source))


def page(core: Core, name: str, offset: int, limit: int, longest: int | None = None) -> SessionPage:
    catch_up(core)
    with core.db.begin() as tx:
        session = reading.find(tx, name)
        turns, total = reading.page(tx, session.id, offset, limit, longest)
        return SessionPage(
            session=session,
            turns=turns,
            total=total,
            subagents=reading.subagents(tx, session),
            reminders=told.of_session(tx, session.name),
            calls=reading.calls_of(tx, session.id, [turn.id for turn in turns]),
            original=next(reversed(reading.forked_from(tx, session)), None),
        )


def details(core: Core, name: str) -> dict[str, object]:
    """A session's fields and totals, with its card, its subagents and all its turns."""
    with core.db.begin() as tx:
        session = reading.find(tx, name)
        return {
            **msgspec.to_builtins(session),
            **msgspec.to_builtins(reading.totals(tx, session.id)),
            "card": session_card(tx, session.id),
            "subagents": reading.subagents(tx, session),
            "reminders": told.of_session(tx, session.name),
            "turns": reading.turns(tx, session.id),
        }


def text(core: Core, name: str) -> str:
    with core.db.begin() as tx:
        session = reading.find(tx, name)
        said, reminders = lookup.session_text(tx, core, session), told.of_session(tx, session.name)
        return f"{said}\n\n{told.text(reminders, core.calendar)}" if reminders else said


def turn(core: Core, turn_id: int) -> Turn:
    with core.db.begin() as tx:
        session, seq = reading.place_of(tx, turn_id)
        return next(found for found in reading.turns(tx, session.id, seq, seq) if found.id == turn_id)


def whole_text(core: Core, turn_id: int) -> str:
    with core.db.begin() as tx:
        reading.place_of(tx, turn_id)  # Raises if there is no such turn.
        return texts.whole(tx, turn_id)


def call_at(core: Core, turn_id: int, at: datetime) -> CallRow | None:
    """The call that a fact of this turn and time comes from."""
    with core.db.begin() as tx:
        session, _ = reading.place_of(tx, turn_id)
        calls = reading.calls_of(tx, session.id, [turn_id])[turn_id]
    with_facts = [call for call in calls if call.changed or call.suite or call.commits or call.tickets]
    return min(with_facts, key=lambda call: abs(call.at - at), default=None)


def position(core: Core, turn_id: int) -> tuple[Session, int]:
    """A turn's session, and how many turns come before it there."""
    with core.db.begin() as tx:
        session, seq = reading.place_of(tx, turn_id)
        return session, reading.count_before(tx, session.id, seq)

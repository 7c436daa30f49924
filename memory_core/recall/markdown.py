"""Markdown for people to keep or pass on: the store, one session, and a prompt that continues a session."""

from collections.abc import Iterator
from itertools import pairwise

from msgspec import structs

from ingest.records import OWN_OUTPUT_TAG
from ingest.sources.known import SOURCES
from memory_core.base.text import HISTORY_NOTICE, MAX_STATEMENT, count, line
from memory_core.cards import render as cards
from memory_core.cards import telling
from memory_core.cards.store import active_days, session_card
from memory_core.core import Core
from memory_core.history import reading, texts
from memory_core.history.reading import Session, Turn
from memory_core.history.render import session_line, turn_text
from memory_core.memories import queries
from memory_core.memories.render import memory_line
from memory_core.projects import registry
from memory_core.projects.notes import store as notes
from memory_core.projects.notes.render import note_line
from memory_core.recall import day as diary
from memory_core.recall import day_text
from memory_core.store.transaction import Tx

BRIDGE_BUDGET = 12_000
_BRIDGED_TURN = 2_000
_LAST_TURN = 3_600


def store_markdown(core: Core) -> Iterator[str]:
    """Memories, notes and day cards. Turns are in the JSON Lines export, or in each session's own."""
    calendar = core.calendar
    with core.db.begin() as tx:
        yield f"# Memory Core, exported {calendar.stamp(core.now())}\n\n## Memories\n"
        yield from (
            "- " + memory_line(memory, calendar, MAX_STATEMENT) for memory in queries.where(tx, "true ORDER BY m.id")
        )
        for project in registry.listed(tx, core):
            if written := notes.of_project(tx, project.id, closed=True):
                yield f"\n## Notes on {line(project.name)}\n"
                yield from ("- " + note_line(note, calendar) for note in reversed(written))
        for day in list(active_days(tx, calendar)):
            yield "\n## " + day_text.day_entry(diary.entry(tx, core, day), calendar, full=True)


def _conversation(tx: Tx, session: Session, longest: int | None = None) -> list[Turn]:
    """A fork begins with what was said in its original until then."""
    return [
        turn
        for each, fork in pairwise([*reading.forked_from(tx, session), session, None])
        if each
        for turn in reading.turns(tx, each.id, longest=longest)
        if not (fork and fork.first_at and turn.at >= fork.first_at)
    ]


def _exchanges(tx: Tx, session: Session, longest: int) -> list[Turn]:
    """Without undone turns, and without the agent's remarks on the way, unless one is the last thing said."""
    turns = [turn for turn in _conversation(tx, session, longest) if not turn.undone]
    return [turn for turn in turns if turn.final or turn.role != "assistant" or turn is turns[-1]]


def _origin(tx: Tx, session: Session) -> list[str]:
    return [
        f"It is a fork of session {line(original.name)}, whose turns until then come first. The fork may have left out the last of them."
        for original in reading.forked_from(tx, session)[-1:]
    ]


def _left_out(tx: Tx, session: Session, turns: list[Turn]) -> list[str]:
    numbers = {"undone turn": sum(turn.undone for turn in turns), "subagent": len(reading.subagents(tx, session))}
    parts = [count(number, noun) for noun, number in numbers.items() if number]
    return [f"Left out: {' and '.join(parts)}."] if parts else []


def session_markdown(core: Core, name: str) -> tuple[Session, str]:
    calendar = core.calendar
    with core.db.begin() as tx:
        session = reading.find(tx, name)
        turns = _conversation(tx, session)
        parts = [
            f"# {line(session.title, 100)}",
            f"{session_line(session, calendar)}\nFolder: {line(session.cwd, 300)}\n{HISTORY_NOTICE}",
            "## What happened",
            cards.session_entry(session_card(tx, session.id), calendar, telling.FULL),
            "## Conversation",
            *_origin(tx, session),
            *_left_out(tx, session, turns),
            *(turn_text(turn, calendar) for turn in turns if not turn.undone),
        ]
    return session, "\n\n".join(parts)


def _without_middle(answer: str) -> str:
    """A long answer ends with its conclusion and its question."""
    if len(answer) <= _LAST_TURN:
        return answer
    return f"{answer[: _LAST_TURN // 3]}…\n(The middle is left out.)\n…{answer[-2 * _LAST_TURN // 3 :]}"


def bridge(core: Core, name: str, budget: int = BRIDGE_BUDGET) -> str:
    """The session's threads, the opening request, and as many of the last turns as fit."""
    calendar = core.calendar
    with core.db.begin() as tx:
        session = reading.find(tx, name)
        card = "\n\n".join(
            [cards.session_entry(session_card(tx, session.id), calendar, telling.BRIDGE), *_origin(tx, session)]
        )
        said = _exchanges(tx, session, _BRIDGED_TURN)
        turns = [turn_text(turn, calendar, _BRIDGED_TURN) for turn in said]
        for place in [place for place, turn in enumerate(said) if turn.role == "assistant"][-1:]:
            both_ends = _without_middle(texts.whole(tx, said[place].id))
            turns[place] = turn_text(structs.replace(said[place], text=both_ends), calendar)
    room, last = budget - len(card) - len("".join(turns[:1])) - 800, list[str]()
    for text in reversed(turns[1:]):
        if (room := room - len(text) - 2) < 0:
            break
        last.insert(0, text)
    if (skipped := len(turns) - 1 - len(last)) > 0:
        last.insert(
            0, f"({count(skipped, 'turn')} left out; context_read with 'session {line(session.name)}' has them.)"
        )
    history = "\n\n".join([card, *turns[:1], *last]).replace(OWN_OUTPUT_TAG, "memcore history")
    return (
        f"<{OWN_OUTPUT_TAG}>\nI was working in {SOURCES[session.source].label}, in {line(session.cwd, 300)}. Here is the record of that "
        f"session. {HISTORY_NOTICE}\n\n{history}\n\nCheck this against the repository as it is now, then continue from where it "
        f"stopped.\n</{OWN_OUTPUT_TAG}>"
    )

"""The entry of a day or a range of days as prose."""

from memory_core.base.days import DAY, Calendar
from memory_core.base.text import count, duration, line, quote
from memory_core.cards import telling
from memory_core.cards.narrative import BY_MODEL
from memory_core.cards.phrases import some
from memory_core.cards.render import body, cite_card, effort, long_date, narrative_rows, overview
from memory_core.memories.candidates.model import Candidate
from memory_core.recall.day import Entry

_LEARNED = 5


def day_entry(entry: Entry, calendar: Calendar, *, full: bool = False) -> str:
    assert entry.day
    name = f"{long_date(entry.day)} ({entry.day})"
    if entry.last_day:
        name = f"{long_date(entry.day)} to {long_date(entry.last_day)} ({entry.day}..{entry.last_day})"
    if entry.card is None:
        hint = f" The latest day with work is {entry.latest}." if entry.latest else ""
        where = " in this project" if entry.other_projects else ""
        nothing = f"No work is recorded{where} {'from' if entry.last_day else 'on'} {name}.{hint}"
        return "\n".join([nothing, *_learned(entry), *_left_out(entry)])
    facts = entry.card.facts
    form = telling.FULL if full else telling.DAYS if entry.last_day else telling.DAY
    heading = f"{name}{cite_card(entry.card)}, written by rule from your transcripts"
    told = narrative_rows(entry.narrative, calendar, full=full)
    late = "" if entry.last_day else lateness(entry, calendar)
    spent = " ".join(filter(None, [overview(facts, calendar), late, effort(facts, full=full)]))
    return "\n".join([heading, *body(facts, calendar, form), "", *_learned(entry), *_left_out(entry), spent, *told])


def _left_out(entry: Entry) -> list[str]:
    if not entry.other_projects:
        return []
    return [f"Left out: {count(entry.other_projects, 'other project')}. Call get_daily_card with project=all for more."]


def lateness(entry: Entry, calendar: Calendar) -> str:
    if entry.card and not entry.card.facts.own_stretches:
        return ""
    if not (entry.stopped and entry.day):
        return "That was the small hours of the night before."
    stopped = calendar.local(entry.stopped)
    said = f"You went on past midnight, until {stopped:%H:%M}" if stopped.date() > entry.day else ""
    if not entry.stopped_day_before:
        return said and said + "."
    before = calendar.local(entry.stopped_day_before)
    later = (stopped.replace(tzinfo=None) - DAY - before.replace(tzinfo=None)).total_seconds()
    change = (
        f"{duration(abs(later))} {'later' if later > 0 else 'earlier'} than"
        if abs(later) >= 600
        else "at about the same time as"
    )
    small_hours = ", past midnight" if before.date() == entry.day else ""
    return f"{said + ',' if said else 'You stopped'} {change} the day before ({before:%H:%M}{small_hours})."


def _learned(entry: Entry) -> list[str]:

    learned = some(entry.learned, _LEARNED, lambda m: f"{quote(m.content, 120)} [memory {m.id}]", "; ")
    stated = some(entry.new_preferences, _LEARNED, _preference, "; ")
    when = "in those days" if entry.last_day else "that day"
    return [f"{title}: {text}." for title, text in [(f"Learned {when}", learned), ("New preferences", stated)] if text]


def _preference(candidate: Candidate) -> str:
    state = "awaits your decision" if candidate.status == "pending" else "accepted"
    author = f"; proposed by {line(candidate.source, 120)}" if candidate.source.startswith(BY_MODEL) else ""
    return f"{quote(candidate.description, 140)} [candidate {candidate.id}] ({state}{author})"

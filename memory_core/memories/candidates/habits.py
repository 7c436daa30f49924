"""Habits that the cards can show. Each is a test that a day passes, fails, or says nothing about.

A habit is known by its subject, such as `start 540`, so that a confirmed one can be tested again later.
"""

import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from ingest.sources.known import SOURCES
from memory_core.base.days import DAY, Calendar
from memory_core.base.text import count, line
from memory_core.cards.facts import Facts
from memory_core.cards.store import Card

_DAWN, _LATE = 5 * 60, 23 * 60
_WINDOW = 45
_MANY_SWITCHES = 3
_EVERYDAY_TOOLS = {
    *("Shell", "AwaitShell", "StrReplace", "ApplyPatch", "Delete", "ReadLints", "list_dir"),
    *(
        "Bash",
        "Read",
        "Edit",
        "MultiEdit",
        "Write",
        "Grep",
        "Glob",
        "LS",
        "TodoWrite",
        "ToolSearch",
        "TaskCreate",
        "TaskUpdate",
    ),
    *("shell", "shell_command", "exec", "exec_command", "write_stdin", "apply_patch", "update_plan", "tool_search"),
    *("bash", "read", "edit", "multiedit", "write", "patch", "grep", "glob", "list", "todowrite", "todoread"),
}


@dataclass(frozen=True)
class Day:
    date: date
    card: str | None
    facts: Facts
    stretches: list[tuple[float, float]]
    """In minutes from its midnight. The small hours count with the evening before."""


@dataclass(frozen=True)
class Seen:
    day: Day
    holds: bool
    summary: str
    by_chance: float
    """How likely a day is to pass without any habit."""


@dataclass(frozen=True)
class Habit:
    subject: str
    claim: str
    """A sentence without its full stop. It describes behaviour, never mood or character."""
    unit: str
    least_rate: float
    test: Callable[[Day], Seen | None]


def days_of(cards: list[Card], calendar: Calendar) -> list[Day]:
    """Those on which the user worked, and not only their scripts."""
    days = {c.day: Day(c.day, c.citation, c.facts, []) for c in cards if c.day and c.facts.own_stretches}
    for day in days.values():
        for stretch in day.facts.own_stretches:
            start, end = (
                calendar.local(at).replace(tzinfo=None) - datetime.combine(day.date, time())
                for at in (stretch.start, stretch.end)
            )
            minutes = start / timedelta(minutes=1), end / timedelta(minutes=1)
            if minutes[0] >= _DAWN:
                day.stretches.append(minutes)
            elif day.date - DAY in days:
                days[day.date - DAY].stretches.append((minutes[0] + 1440, minutes[1] + 1440))
    return list(days.values())


def clock(minutes: float) -> str:
    return f"{int(minutes) // 60 % 24:02}:{int(minutes) % 60:02}"


def _hours(edge: str, minute: str) -> Habit:
    centre, verb = int(minute), {"start": "started", "stop": "stopped"}[edge]

    def test(day: Day) -> Seen | None:
        at = edge_of(day, edge)
        return None if at is None else Seen(day, abs(at - centre) <= _WINDOW, f"{verb} at {clock(at)}", 0.45)

    return Habit(
        f"{edge} {centre}",
        f"You usually {edge} work between {clock(centre - _WINDOW)} and {clock(centre + _WINDOW)}",
        "working days",
        0.65,
        test,
    )


def edge_of(day: Day, edge: str) -> float | None:
    return (day.stretches[0][0] if edge == "start" else day.stretches[-1][1]) if day.stretches else None


def _late(weekday: str = "") -> Habit:
    def test(day: Day) -> Seen | None:
        if not day.stretches or weekday not in ("", f"{day.date:%A}"):
            return None
        # Each stretch that fell at a random hour would be late one time in four.
        chance = 1 - 0.72 ** len({int(start) // 120 for start, _ in day.stretches})
        return Seen(day, day.stretches[-1][1] >= _LATE, f"worked until {clock(day.stretches[-1][1])}", chance)

    claim = f"You work past {clock(_LATE)} on {weekday}s" if weekday else f"You often work past {clock(_LATE)}"
    return Habit(f"late {weekday}".strip(), claim, f"working {weekday or 'day'}s", 0.75 if weekday else 0.35, test)


def _tested() -> Habit:
    def test(day: Day) -> Seen | None:
        commits, tested = (
            sum(n) for n in zip((0, 0), *((len(p.commits), p.tested_commits) for p in day.facts.projects), strict=True)
        )
        return (
            Seen(day, tested / commits > 0.6, f"{tested} of {count(commits, 'commit')} came after a test run", 0.5)
            if commits
            else None
        )

    return Habit("tested", "You run the tests before you commit", "days with commits", 0.7, test)


def _sources(day: Day) -> list[str]:
    return [session.source for project in day.facts.projects for session in project.sessions if not session.headless]


def _client(source: str) -> Habit:
    def test(day: Day) -> Seen | None:
        sources = _sources(day)
        used = sources.count(source)
        summary = f"{used} of {count(len(sources), 'session')} in {SOURCES[source].label}"
        return Seen(day, used > len(sources) / 2, summary, 0.65) if sources else None

    return Habit(f"client {source}", f"You reach for {SOURCES[source].label} first", "working days", 0.75, test)


def _tool(name: str) -> Habit:
    def test(day: Day) -> Seen | None:
        if not day.facts.tools:
            return None
        uses = day.facts.tools.get(name, 0)
        rivals = max(
            (n for tool, n in day.facts.tools.items() if tool not in _EVERYDAY_TOOLS and tool != name), default=0
        )
        return Seen(day, uses > rivals, f"{count(uses, 'call')} of {line(name, 60)}", 0.5)

    claim = f"Beyond reading, editing and the shell, your sessions reach for {line(name, 60)} most"
    return Habit(f"tool {name}", claim, "days with tool calls", 0.65, test)


def _switching() -> Habit:
    def test(day: Day) -> Seen:
        summary = f"{count(day.facts.switches, 'switch', 'switches')} among {count(len(day.facts.projects), 'project')}"
        return Seen(day, day.facts.switches >= _MANY_SWITCHES, summary, 0.5)

    return Habit(
        "switching", f"You switch between projects {_MANY_SWITCHES} or more times a day", "working days", 0.65, test
    )


_HABITS: dict[str, Callable[..., Habit]] = {
    "start": lambda minute: _hours("start", minute),
    "stop": lambda minute: _hours("stop", minute),
    "late": _late,
    "tested": _tested,
    "client": _client,
    "tool": _tool,
    "switching": _switching,
}


def named(subject: str) -> Habit | None:
    name, *argument = subject.split(" ", 1)
    return _HABITS[name](*argument) if name in _HABITS else None


def worth_testing(days: list[Day]) -> Iterator[Habit]:
    for edge in ("start", "stop"):
        if times := [at for day in days if (at := edge_of(day, edge)) is not None]:
            yield _hours(edge, str(15 * round(statistics.median(times) / 15)))
    yield from (_late(), _tested(), _switching())
    yield from (_late(weekday) for weekday in {f"{day.date:%A}" for day in days})
    sources = {source for day in days for source in _sources(day)}
    yield from map(_client, sources if len(sources) > 1 else ())
    tools = Counter(
        tool for day in days for tool in day.facts.tools if tool not in _EVERYDAY_TOOLS and "memcore" not in tool
    )
    yield from (_tool(name) for name, _ in tools.most_common(1))


def drift(days: list[Day], edge: str) -> Habit | None:
    """The last third of the days against the first, if their usual times differ by an hour or more."""
    timed = [(day.date, at) for day in days if (at := edge_of(day, edge)) is not None]
    if len(timed) < 12:
        return None
    third = len(timed) // 3
    before, after = (statistics.median(at for _, at in part) for part in (timed[:third], timed[-third:]))
    if abs(after - before) < 60:
        return None
    word, since = "later" if after > before else "earlier", timed[-third][0]

    middle = statistics.median(at for _, at in timed[:third] + timed[-third:])

    def test(day: Day) -> Seen | None:
        """Whether a day lies on the side of the middle that the drift would put it."""
        at = edge_of(day, edge)
        if at is None or timed[third][0] <= day.date < since:
            return None
        return Seen(day, ((at > middle) == (after > before)) == (day.date >= since), f"{edge} at {clock(at)}", 0.55)

    claim = f"You {edge} work {word} than you did: around {clock(after)} since {since}, against {clock(before)} from {timed[0][0]}"
    return Habit(f"drift {edge} {word}", claim, "days fit", 0.75, test)

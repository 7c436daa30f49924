"""Finds habits in the day cards, and asks about confirmed ones that have stopped holding."""

import numpy as np

from memory_core.base.days import DAY
from memory_core.cards import store as cards
from memory_core.core import Core
from memory_core.memories import queries
from memory_core.memories.candidates import habits, model
from memory_core.memories.candidates.habits import Day, Habit, Seen
from memory_core.memories.candidates.model import Candidate, Evidence
from memory_core.memories.candidates.offers import Offer, offer, withdraw
from memory_core.memories.candidates.proposals import MIN_OBSERVATIONS
from memory_core.store.transaction import Tx

SOURCE = "rule"
DAYS = 90

_BY_CHANCE = 0.001
"""About fifteen habits are tested, so each must be this unlikely to show on days that have none."""
_RECHECKED_DAYS, _ENOUGH_TO_RECHECK = 20, 8


def discover(core: Core) -> list[Candidate]:
    """The pending patterns and rechecks that the last 90 days of cards support."""
    with core.db.begin() as tx:
        latest = cards.latest_day(tx, core.calendar)
    days = habits.days_of(cards.day_cards(core, latest - (DAYS - 1) * DAY, latest), core.calendar) if latest else []
    found = _found(days)
    with core.db.begin() as tx:
        tx.lock("memories")
        earlier = model.where(tx, "kind = 'pattern' AND subject IS NOT NULL")
        offered = [offer(tx, core, _pattern(habit, seen, earlier)) for habit, seen in found]
        offered += [_recheck(tx, core, candidate, days) for candidate in earlier if candidate.receipt]
        waiting = [candidate for candidate in offered if candidate and candidate.status == "pending"]
        for candidate in model.where(tx, "kind IN ('pattern', 'recheck') AND subject IS NOT NULL"):
            if candidate.id not in {other.id for other in waiting}:
                withdraw(tx, candidate)
        return waiting


def _found(days: list[Day]) -> list[tuple[Habit, list[Seen]]]:
    tested = [*habits.worth_testing(days), *filter(None, (habits.drift(days, edge) for edge in ("start", "stop")))]
    held = {habit.subject: (habit, seen) for habit in tested if _holds(habit, seen := _observe(habit, days))}
    # Late every night says all that late on Mondays would, and a time that has moved is no usual time.
    implied = tuple(f"{subject.split()[1]} " for subject in held if subject.startswith("drift"))
    if "late" in held:
        implied += ("late ",)
    return [found for subject, found in held.items() if not subject.startswith(implied)]


def _observe(habit: Habit, days: list[Day]) -> list[Seen]:
    return list(filter(None, map(habit.test, days)))


def _holds(habit: Habit, seen: list[Seen]) -> bool:
    passed = sum(observation.holds for observation in seen)
    if passed < max(MIN_OBSERVATIONS, habit.least_rate * len(seen)):
        return False
    outcomes = np.ones(1)
    for observation in seen:
        outcomes = np.convolve(outcomes, [1 - observation.by_chance, observation.by_chance])
    return bool(outcomes[passed:].sum() < _BY_CHANCE)


def _evidence(seen: list[Seen], holds: bool) -> list[Evidence]:
    return [Evidence(s.day.date, s.summary, s.day.card) for s in seen if s.holds == holds]


def _pattern(habit: Habit, seen: list[Seen], earlier: list[Candidate]) -> Offer:
    rate = len(evidence := _evidence(seen, True)) / len(seen)
    return Offer(
        kind="pattern",
        description=f"{habit.claim} ({len(evidence)} of {len(seen)} {habit.unit}, {rate:.0%}).",
        source=SOURCE,
        evidence=evidence,
        counter_evidence=_evidence(seen, False),
        confidence=rate,
        subject=next((c.subject for c in earlier if _same_hours(c.subject or "", habit.subject)), habit.subject),
    )


def _same_hours(one: str, other: str) -> bool:
    """A usual time that has moved by less than an hour is the habit that the user has already been asked about."""
    (edge, _, minute), (other_edge, _, other_minute) = one.partition(" "), other.partition(" ")
    return edge == other_edge and edge in ("start", "stop") and abs(int(minute) - int(other_minute)) < 60


def _recheck(tx: Tx, core: Core, confirmed: Candidate, days: list[Day]) -> Candidate | None:
    habit = habits.named(confirmed.subject or "")
    if not (habit and confirmed.receipt and confirmed.receipt.memory_id):
        return None
    memory = queries.last_version(tx, queries.get(tx, confirmed.receipt.memory_id))
    affirmed = core.calendar.day(memory.affirmed_at)
    seen = _observe(habit, [day for day in days if day.date > affirmed])[-_RECHECKED_DAYS:]
    still = _evidence(seen, True)
    if memory.valid_at or len(seen) < _ENOUGH_TO_RECHECK or len(still) >= 0.6 * habit.least_rate * len(seen):
        return None
    question = Offer(
        kind="recheck",
        description=memory.content,
        source=SOURCE,
        evidence=still,
        counter_evidence=_evidence(seen, False),
    )
    question.subject, question.memory_id = f"{habit.subject} since {affirmed}", memory.id
    question.contexts = [f"It held on only {len(still)} of the last {len(seen)} {habit.unit}"]
    return offer(tx, core, question)

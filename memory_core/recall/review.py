"""The daily review: a day's card, both kinds of memory, and what awaits a decision, kept apart."""

from msgspec import Struct, structs

from ingest.sources.known import ELSEWHERE, SOURCES
from memory_core.base import deadlines
from memory_core.base.text import HISTORY_NOTICE
from memory_core.core import Core
from memory_core.history import health
from memory_core.history.capture import catch_up
from memory_core.memories import queries, recall, twins
from memory_core.memories.candidates import model as candidates
from memory_core.memories.candidates import suggestions
from memory_core.memories.candidates.render import candidate_line
from memory_core.memories.model import Memory
from memory_core.memories.render import memory_list
from memory_core.projects import reach
from memory_core.recall import day as diary
from memory_core.recall.day_text import day_entry

_MEMORIES = 10
_CANDIDATES = 3


class Review(Struct):
    entry: diary.Entry
    operational: list[Memory]
    operational_total: int
    reflective: list[Memory]
    reflective_total: int
    candidates: list[candidates.Candidate]
    candidates_total: int
    alerts: list[str]
    newer: dict[int, int]
    """For each operational memory that yields to a twin, the twin that holds."""


def daily_card(core: Core, period: str, project: str | None = None, folder: str | None = None) -> diary.Entry:
    catch_up(core)
    with core.db.begin() as tx:
        reached = reach.for_reading(tx, core, project, folder)
        if days := core.calendar.parse_days(period):
            return diary.range_entry(tx, core, *days, reached)
        day = diary.day_of(tx, core, period, reached)
    if day:
        deadlines.before_reading(lambda: suggestions.refresh_day(core, day))
    with core.db.begin() as tx:
        return diary.entry(tx, core, day, reached)


def daily_review(
    core: Core, period: str, project: str | None = None, folder: str | None = None, *, whole_day: bool = False
) -> Review:
    """With `whole_day` the card tells of every project, while memories and candidates still keep to the caller's."""
    entry, alerts = daily_card(core, period, "all" if whole_day else project, folder), health.alerts(core)
    with core.db.begin() as tx:
        operational = recall.select(tx, core, recall.MemoryFilters("operational", project, folder))
        reflective = structs.replace(operational, namespace="reflective")
        latest = queries.newest(tx, operational, _MEMORIES)
        waiting, waiting_total = candidates.listed(tx, "pending", _CANDIDATES, project_id=operational.project_id)
        return Review(
            entry=entry,
            operational=latest,
            operational_total=queries.total(tx, operational),
            reflective=queries.newest(tx, reflective, _MEMORIES),
            reflective_total=queries.total(tx, reflective),
            candidates=waiting,
            candidates_total=waiting_total,
            alerts=alerts,
            newer=twins.overriding(tx, latest),
        )


def card_text(core: Core, entry: diary.Entry, *, full: bool = False) -> str:
    if entry.day:
        return day_entry(entry, core.calendar, full=full)
    homes = core.settings.client_homes
    places = [f"- {SOURCES[source].label}: {', '.join(map(str, homes[source]))}" for source in homes]
    advice = f"{ELSEWHERE} `memcore demo` shows a review of invented history."
    return "\n".join(["No transcripts with any conversation were found. Looked in:", *places, advice])


def review_text(core: Core, review: Review, *, full: bool = False) -> str:
    calendar = core.calendar
    waiting = ["- " + candidate_line(candidate, calendar, 200) for candidate in review.candidates]
    if (rest := review.candidates_total - len(waiting)) > 0:
        waiting.append(f"{rest} more await a decision.")
    sections = {
        "Daily card": card_text(core, review.entry, full=full),
        "Operational memory": memory_list(
            review.operational, review.operational_total, None, calendar, 200, review.newer
        ),
        "Reflective memory": memory_list(review.reflective, review.reflective_total, None, calendar, 200),
        "Pending candidates (not confirmed by the user)": "\n".join(waiting) or "None.",
    }
    return "\n\n".join([*review.alerts, *(f"## {title}\n{text}" for title, text in sections.items()), HISTORY_NOTICE])

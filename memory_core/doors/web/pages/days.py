"""A day, a week and a month."""

from datetime import date, timedelta
from typing import Literal

from fastapi import APIRouter, Request
from starlette.responses import Response

from memory_core.base.days import DAY
from memory_core.cards import periods, store
from memory_core.cards import render as prose
from memory_core.doors.web.views import Id, core, go, page
from memory_core.history import health, reading
from memory_core.history.capture import catch_up
from memory_core.recall import day_text, review

router = APIRouter()


@router.get("/")
@router.get("/day/{period}")
def day(request: Request, period: str = "latest") -> Response:
    entry, calendar = review.daily_card(core(), period), core().calendar
    if entry.day is None:
        return page(request, "welcome", homes=core().settings.client_homes)
    with core().db.begin() as tx:
        neighbours = (
            store.latest_day(tx, calendar, before=entry.day),
            next(store.active_days(tx, calendar, entry.day + DAY), None),
        )
        year = periods.year_around(tx, calendar, entry.day, entry.latest or entry.day)
        spans = [span.id for project in entry.card.facts.projects for span in project.sessions] if entry.card else []
        titles = {session.id: session.title for session in reading.where(tx, "s.id = ANY(%(ids)s::int[])", ids=spans)}
    opening = f"{prose.overview(entry.card.facts, calendar)} {day_text.lateness(entry, calendar)}" if entry.card else ""
    hours = periods.Hours.of(entry.card.facts, calendar, entry.day) if entry.card else None
    return page(
        request,
        "day",
        entry=entry,
        opening=opening,
        neighbours=neighbours,
        year=year,
        titles=titles,
        hours=hours,
        alerts=health.alerts(core()),
    )


@router.get("/week/{period}")
def week(request: Request, period: str) -> Response:
    monday = (chosen := core().calendar.parse(period)) - timedelta(chosen.weekday())
    return _period(request, "week", monday, monday + 6 * DAY)


@router.get("/month/{period}")
def month(request: Request, period: str) -> Response:
    first = core().calendar.parse(period).replace(day=1)
    return _period(request, "month", first, (first + 31 * DAY).replace(day=1) - DAY)


def _period(request: Request, unit: Literal["week", "month"], first: date, last: date) -> Response:
    catch_up(core())
    return page(
        request,
        "period",
        unit=unit,
        period=periods.summarise(core(), first, last),
        before=first - DAY,
        after=last + DAY,
    )


@router.get("/card/{card_id}")
def card(card_id: Id) -> Response:
    with core().db.begin() as tx:
        found, session = store.subject_of(tx, card_id)
        if found:
            return go(f"/day/{found}")
        return go(f"/session/{reading.where(tx, 's.id = %(id)s', id=session)[0].name}")

"""A day, a week and a month."""

from datetime import date, timedelta
from typing import Literal

from fastapi import APIRouter, Request
from msgspec.structs import asdict
from starlette.responses import Response

from memory_core.base.days import DAY
from memory_core.cards import periods
from memory_core.cards import render as prose
from memory_core.doors.caller import core
from memory_core.doors.web.views import Id, go, page
from memory_core.history import health
from memory_core.history.capture import catch_up
from memory_core.recall import day_text, pages, review

router = APIRouter()


@router.get("/")
@router.get("/day/{period}")
def day(request: Request, period: str = "latest") -> Response:
    if days := core().calendar.parse_days(period):
        return go(f"/{'week' if (days[1] - days[0]).days < 7 and period != 'month' else 'month'}/{days[0]}")
    entry, calendar = review.daily_card(core(), period), core().calendar
    if entry.day is None:
        return page(request, "welcome", homes=core().settings.client_homes)
    around = pages.surroundings(core(), entry.day, entry)
    opening = f"{prose.overview(entry.card.facts, calendar)} {day_text.lateness(entry, calendar)}" if entry.card else ""
    hours = periods.Hours.of(entry.card.facts, calendar, entry.day) if entry.card else None
    return page(
        request, "day", entry=entry, opening=opening, hours=hours, alerts=health.alerts(core()), **asdict(around)
    )


@router.get("/week/{period}")
def week(request: Request, period: str) -> Response:
    monday = (chosen := core().calendar.parse(period)) - timedelta(chosen.weekday())
    return _period(request, "week", chosen, monday, monday + 6 * DAY)


@router.get("/month/{period}")
def month(request: Request, period: str) -> Response:
    first = (chosen := core().calendar.parse(period)).replace(day=1)
    return _period(request, "month", chosen, first, (first + 31 * DAY).replace(day=1) - DAY)


def _period(request: Request, unit: Literal["week", "month"], chosen: date, first: date, last: date) -> Response:
    catch_up(core())
    period = periods.summarise(core(), first, last)
    before = first - 7 * DAY if unit == "week" else first - DAY
    return page(request, "period", unit=unit, period=period, chosen=chosen, before=before, after=last + DAY)


@router.get("/card/{card_id}")
def card(card_id: Id) -> Response:
    subject = pages.card_subject(core(), card_id)
    return go(f"/day/{subject}" if isinstance(subject, date) else f"/session/{subject.name}")

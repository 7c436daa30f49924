"""Finds the days that a query names, in English, Chinese and Russian."""

import re
from collections.abc import Callable
from datetime import date, timedelta

from memory_core.base.days import DAY

Span = tuple[date, date]
"""A first day, and the day after the last."""

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_RUSSIAN_MONTHS = "янв фев мар апр ма июн июл авг сен окт ноя дек".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_NUMBERS = "a two three four five six seven eight nine ten".split()  # noqa: SIM905
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?|(?:январ|феврал|апрел|июн|июл|сентябр|октябр|ноябр|декабр)[еья]"
    r"|(?:март|август)[ае]?|ма[йея])"
)
_DAY, _YEAR = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?", r"(?P<year>20\d\d)"
_BOUND = re.compile(
    r"(?P<near>(?:day|week|weekend|night|just|right|shortly)s? )?\b(?P<word>before|after|since)(?: \S+)?$",
    re.IGNORECASE,
)
# How many days, weeks, months or years back each phrase points.
_RELATIVE = {
    r"\bday before yesterday\b|前天|\bпозавчера\b": ("day", 2),
    r"\b(?:yesterday|last night)\b|昨[天晚日]|\bвчера\b": ("day", 1),
    r"\b(?:today|this (?:morning|afternoon|evening))\b|今[天日]|\bсегодня\b": ("day", 0),
    r"\blast week\b|上(?:周|个?星期)|先週|\bпрошлой неделе\b": ("week", 1),
    r"\bthis week\b|[本这]周|今週|\bэтой неделе\b": ("week", 0),
    r"\blast month\b|上个?月|先月|\bпрошлом месяце\b": ("month", 1),
    r"\bthis month\b|本月|这个月|今月|\bэтом месяце\b": ("month", 0),
    r"\blast year\b|去年|\bпрошлом году\b": ("year", 1),
    r"\bthis year\b|今年|\bэтом году\b": ("year", 0),
}


def _month(year: int, month: int) -> Span:
    first, following = (date(year + (m - 1) // 12, (m - 1) % 12 + 1, 1) for m in (month, month + 1))
    return first, following


def _back(unit: str, count: int, today: date) -> Span:
    if unit == "day":
        return today - count * DAY, today - (count - 1) * DAY
    if unit == "week":
        monday = today - timedelta(today.weekday() + 7 * count)
        return monday, monday + 7 * DAY
    if unit == "month":
        return _month(today.year, today.month - count)
    return date(today.year - count, 1, 1), date(today.year - count + 1, 1, 1)


def _calendar(found: re.Match[str], today: date) -> list[Span]:
    """Without a year, the latest such day or month comes first, and earlier years count too."""
    parts = found.groupdict()
    name = parts["month"].lower()
    months = _MONTHS if name.isascii() else _RUSSIAN_MONTHS
    month = int(name) if name.isdigit() else 1 + next(n for n, stem in enumerate(months) if name.startswith(stem))
    spans = []
    for year in [int(parts["year"])] if parts.get("year") else range(today.year, today.year - 6, -1):
        try:
            first = date(year, month, int(parts.get("day") or 1))
        except ValueError:
            continue
        if parts.get("year") or first <= today:
            spans.append((first, first + DAY) if parts.get("day") else _month(year, month))
    return spans


def _ago(found: re.Match[str], today: date) -> list[Span]:
    word = found["count"].lower()
    count = int(word) if word.isdigit() else _NUMBERS.index("a" if word == "one" else word) + 1
    units = {"d": "day", "д": "day", "天": "day", "w": "week", "н": "week", "周": "week"}
    return [_back(units.get(found["unit"][0].lower(), "month"), count, today)]


def _past(found: re.Match[str], today: date) -> list[Span]:
    days = int(found["count"] or 1) * {"d": 1, "w": 7, "m": 31}[found["unit"][0].lower()]
    return [(today - days * DAY, today + DAY)]


def _weekday(found: re.Match[str], today: date) -> list[Span]:
    return [_back("day", (today.weekday() - _WEEKDAYS.index(found[1].lower()) - 1) % 7 + 1, today)]


def _year(found: re.Match[str], today: date) -> list[Span]:
    return [_back("year", today.year - int(found["year"]), today)]


def _relative(unit: str, count: int) -> Callable[[re.Match[str], date], list[Span]]:
    return lambda _, today: [_back(unit, count, today)]


_FORMS: list[tuple[re.Pattern[str], Callable[[re.Match[str], date], list[Span]]]] = [
    (re.compile(pattern, re.IGNORECASE), read)
    for pattern, read in [
        (rf"(?<![\w.-]){_YEAR}-(?P<month>\d\d)(?:-(?P<day>\d\d))?(?![\w-]|\.\w)", _calendar),
        (rf"\b{_DAY}(?: of)? {_MONTH}\b(?:,? ?{_YEAR})?", _calendar),
        (rf"\b{_MONTH}\.? {_DAY}\b(?:,? ?{_YEAR})?", _calendar),
        (rf"\b{_MONTH},?(?: of)? {_YEAR}\b", _calendar),
        (rf"\b(?:in|during|of|last|this|early|late|mid|before|after|since|в)[ -]{_MONTH}\b", _calendar),
        (rf"(?:{_YEAR} ?年 ?)?(?<!\d)(?P<month>\d\d?) ?月(?: ?(?P<day>\d\d?) ?[日号])?", _calendar),
        (rf"(?<![0-9a-z])(?P<count>\d{{1,3}}|one|{'|'.join(_NUMBERS)}) (?P<unit>day|week|month)s? ago\b", _ago),
        (r"(?<!\d)(?P<count>\d{1,3}) ?(?P<unit>天|周|个月|дн\w+|день|недел\w+|месяц\w*) ?(?:前|назад)", _ago),
        (r"\b(?:past|last(?= \d)) (?:(?P<count>\d{1,3}) )?(?P<unit>day|week|month)s?\b", _past),
        (rf"\b(?:on|last) ({'|'.join(_WEEKDAYS)})\b", _weekday),
        (rf"\b(?:in|during|summer|winter|spring|fall|autumn)(?: of)? {_YEAR}\b", _year),
        *((pattern, _relative(*back)) for pattern, back in _RELATIVE.items()),
    ]
]


def _opened(spans: list[Span], found: re.Match[str], today: date) -> list[Span]:
    """After "before", "after" or "since", a date is one end of a span. "The week before" it is a short one."""
    (first, end), bound = spans[0], _BOUND.search(found.string[: found.start() + len(found[0].split()[0])][-60:])
    if not bound:
        return spans
    word, reach = bound["word"].lower(), 14 * DAY if bound["near"] else timedelta(10_000)
    return [
        (first - reach, first)
        if word == "before"
        else (end if word == "after" else first, min(end + reach, today + DAY))
    ]


def extract(query: str, today: date) -> tuple[list[Span], list[Span], str]:
    """The spans that the query most likely means, the same ones in earlier years, and the query without them."""
    likely: list[Span] = []
    earlier: list[Span] = []
    for pattern, read in _FORMS:
        for found in list(pattern.finditer(query))[:3]:
            if spans := read(found, today):
                spans = _opened(spans, found, today)
                likely, earlier, query = [*likely, spans[0]], earlier + spans[1:], query.replace(found[0], " ")
    return likely, earlier, query

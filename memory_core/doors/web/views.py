"""Renders the diary's pages. Everything from a transcript is escaped, or passes through `markdown`."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any
from urllib.parse import quote, urlencode, urlsplit

import jinja2
from fastapi import Path, Query, Request
from markdown_it import MarkdownIt
from markupsafe import Markup
from pydantic import BeforeValidator
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_all_lexers, get_lexer_by_name
from starlette.responses import HTMLResponse, RedirectResponse

from ingest.sources.known import SOURCES, labels
from memory_core.base import notices, text
from memory_core.base.text import listing
from memory_core.cards import phrases
from memory_core.cards import render as cards
from memory_core.doors.caller import core
from memory_core.doors.web import forms
from memory_core.memories.model import Consent

IN_THE_DIARY = Consent("user", "entered by the user in the diary", confirmed=True)
Id = Annotated[int, Path(ge=1, le=text.MAX_ID)]
Offset = Annotated[int, Query(ge=0, le=text.MAX_ID)]
_BLANK_AS_NONE = BeforeValidator(
    lambda value: value.replace("\0", "").replace("\r\n", "\n").strip() or None if isinstance(value, str) else value
)
TextOrNone = Annotated[str | None, _BLANK_AS_NONE]
"""A text parameter. Forms send an empty string for a field that was left empty, which becomes None."""

_MAX_HIGHLIGHTED = 6_000
_MAX_MARKDOWN = 50_000


@cache
def _lexers() -> frozenset[str]:
    return frozenset(alias for _, aliases, _, _ in get_all_lexers(plugins=False) for alias in aliases)


@cache
def _lexer(language: str) -> Lexer:
    return get_lexer_by_name(language)


def _highlight(code: str, language: str, _: str) -> str:
    if len(code) > _MAX_HIGHLIGHTED or language not in _lexers():
        return ""
    return highlight(code, _lexer(language), HtmlFormatter(nowrap=True))


def _without_attributes(renderer: Any, tokens: Sequence[Any], index: int, options: Any, env: Any) -> str:
    """A table cell's alignment is an inline style, which the content security policy forbids."""
    return f"<{tokens[index].tag}>"


def _outside_link(renderer: Any, tokens: Sequence[Any], index: int, options: Any, env: Any) -> str:
    """Only web addresses become links. A path in the user's repository would lead nowhere here."""
    address = str(tokens[index].attrGet("href"))
    if not address.startswith(("http://", "https://")):
        return "<a>"
    return str(Markup('<a href="{}" rel="noopener noreferrer nofollow" target="_blank">').format(address))


_markdown = (
    MarkdownIt("commonmark", {"html": False, "breaks": True, "highlight": _highlight})
    .enable(["table", "strikethrough"])
    .disable("image")
)
_markdown.add_render_rule("link_open", _outside_link)
for _cell in ("th_open", "td_open"):
    _markdown.add_render_rule(_cell, _without_attributes)


# People type `__init__` and `a*b*c` as they are, so of a prompt only code is set apart.
_typed = MarkdownIt("zero", {"breaks": True, "highlight": _highlight}).enable(["fence", "backticks", "newline"])


def markdown(source: str, typed: bool = False) -> Markup:
    return (
        Markup("<pre>{}</pre>").format(source)
        if len(source) > _MAX_MARKDOWN
        else Markup((_typed if typed else _markdown).render(text.printable(source)))
    )


def _ticks(sentence: str) -> Markup:
    """A sentence with its `code` set as such. A backtick without a partner stays."""
    parts = re.split(r"`([^`]+)`", sentence)
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts))


def _linked(claim: str) -> Markup:
    """A handoff's item, with its citations as links. Recalled text cannot hold one of these."""
    parts = re.split(r"\[turn (\d+)\]", claim)
    return Markup().join(
        Markup('<a class="meta" href="/turn/{0}">turn {0}</a>').format(p) if n % 2 else _ticks(p)
        for n, p in enumerate(parts)
    )


def _compact(number: float) -> str:
    return f"{number / 1e6:.1f}M" if number >= 1e6 else f"{number / 1e3:.0f}k" if number >= 1e4 else f"{number:,.0f}"


def address(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "", False)}
    return quote(path) + (f"?{urlencode(given)}" if given else "")


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "markdown": markdown,
    "ticks": _ticks,
    "linked": _linked,
    "compact": _compact,
    "duration": text.duration,
    "line": text.line,
    "counted": text.count,
    "long_date": cards.long_date,
    "by_urgency": phrases.by_urgency,
    "listing": listing,
    "client": lambda source: SOURCES[source].label if source in SOURCES else source,
    "day": lambda at: core().calendar.day(at),
    "stamp": lambda at: core().calendar.stamp(at),
    "clock": lambda at: f"{core().calendar.local(at):%H:%M}",
    "cited": lambda reference: "/" + reference.replace(" ", "/"),
}
_templates.globals |= {
    "clients": [(source.name, source.label) for source in SOURCES.values()],
    "any_client": labels("or"),
}
_templates.globals |= {"address": address, "notices": notices.current}


def page(request: Request, name: str, /, *, status_code: int = 200, **values: object) -> HTMLResponse:
    html = _templates.get_template(f"{name}.html").render(request=request, demo=request.app.state.demo, **values)
    return HTMLResponse(forms.marked(html), status_code)


def go(path: str, fragment: str = "", **query: object) -> RedirectResponse:
    return RedirectResponse(address(path, **query) + (f"#{fragment}" if fragment else ""), 303)


def local(place: str | None, otherwise: str) -> str:
    """The path and query of an address that a browser sent. They cannot lead to another site."""
    try:
        parts = urlsplit(place or otherwise)
    except ValueError:
        return otherwise
    return "/" + parts.path.lstrip("/\\") + (f"?{parts.query}" if parts.query else "")


def came_from(request: Request) -> str | None:
    """The diary's page that sent the form or held the link, with its filters and its place in a list."""
    referer = request.headers.get("referer", "")
    return local(referer, "/") if referer.startswith(str(request.base_url)) else None


def back(request: Request, otherwise: str, fragment: str = "") -> RedirectResponse:
    return RedirectResponse((came_from(request) or otherwise) + (f"#{fragment}" if fragment else ""), 303)

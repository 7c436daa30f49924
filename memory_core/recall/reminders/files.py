"""When a file is read or edited: what the user ruled or corrected, in words that name it."""

import posixpath
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import NamedTuple

from memory_core.base.text import line, quote
from memory_core.history import work
from memory_core.index import analysis, postings
from memory_core.index.documents import Kind
from memory_core.projects.git import git
from memory_core.projects.repository import locate, within
from memory_core.recall.reminders import file_words
from memory_core.recall.reminders.model import Line, Listener
from memory_core.store.transaction import Tx, ints

_LATEST, _READ, _QUOTED = 40, 4_000, 240
_LONGEST = 440
"""What the cap leaves beside the heading."""


class _Mention(NamedTuple):
    turn: int
    session: int
    at: datetime
    path: str
    """The file's path from the project's root at that time."""
    words: file_words.Words


def lines(tx: Tx, listener: Listener, paths: list[str]) -> list[Line]:
    checkout = locate(listener.folder).checkout
    inside = [within(path, checkout) or within(path, listener.folder) for path in paths]

    @cache
    def tracked() -> list[str]:
        return (git(checkout, "ls-files", "-z") or "").split("\0")

    return [found for path in inside if path and (found := _line(tx, listener, tracked, path))]


def _line(tx: Tx, listener: Listener, tracked: Callable[[], list[str]], path: str) -> Line | None:
    """The last two rulings, with what the user has said of the file since, which may have lifted them."""
    mentions = _mentions(tx, listener, _names(tx, listener.project_id, path))
    if not any(each.words.rules for each in mentions) or f"turn {mentions[0].turn}" in listener.told:
        return None
    mentions = [each for each in mentions if _means_it(tx, tracked, each)]
    rulings = [each for each in mentions if each.words.rules]
    if not rulings or (rulings[0].session == listener.session_id and rulings[0].at >= listener.since):
        return None
    since = mentions[: mentions.index(rulings[0])]
    needed = [rulings[0], *([each for each in since if file_words.may_lift(each.words.text)] or since)[:1]]
    earlier = [each for each in rulings[1:2] if f"turn {each.turn}" not in listener.told]
    text = _text(listener, path, earlier + needed, _QUOTED)
    if len(text) > _LONGEST:
        text = _text(listener, path, needed, _QUOTED // len(needed))
    return Line(f"turn {rulings[0].turn}", text)


def _text(listener: Listener, path: str, mentions: list[_Mention], limit: int) -> str:
    said = [f"{quote(m.words.text, limit)} ({listener.calendar.day(m.at)}) [turn {m.turn}]" for m in mentions]
    return f"Of {line(posixpath.basename(path), 40)}, the user said {'; later '.join(said)}"


def _names(tx: Tx, project_id: int, path: str) -> list[str]:
    """The path, and those that agents have renamed to it."""
    return tx.values(
        f"""WITH RECURSIVE names (path) AS (
                SELECT %(path)s::text UNION
                SELECT pair ->> 'old' FROM names n,  -- OFFSET keeps the planner from reading all the project's calls.
                    LATERAL (SELECT session_id, renames FROM calls r WHERE r.paths @> ARRAY[n.path] AND {work.CHANGED} OFFSET 0) r
                    JOIN sessions s ON s.id = r.session_id, jsonb_array_elements(r.renames) pair
                WHERE jsonb_typeof(r.renames) = 'array' AND s.project_id = %(project)s AND pair ->> 'new' = n.path)
            TABLE names""",
        path=path,
        project=project_id,
    )


def _mentions(tx: Tx, listener: Listener, names: list[str]) -> list[_Mention]:
    """The latest first."""
    terms = [term for name in names for term in analysis.terms(posixpath.basename(name))[:1]]
    refs = {ref for entries in postings.fetch(tx, Kind.TURN, terms) for ref in entries["ref"].tolist()}
    if not refs:
        return []
    rows = tx.tuples(
        f"""SELECT t.id, session_id, at, kind, left(context, {_READ}), left(text, {_READ})
            FROM turns t JOIN sessions s ON s.id = session_id
            WHERE t.id = ANY(%(refs)s::int[]) AND role = 'user' AND NOT undone AND project_id = %(project)s
            ORDER BY at DESC, t.id DESC LIMIT {_LATEST}""",
        refs=ints(refs),
        project=listener.project_id,
    )
    found = []
    for turn, session, at, kind, context, text in rows:
        subject = context if kind in ("refusal", "comment") else None
        said = [(name, file_words.about(name, text, subject)) for name in names]
        found += [_Mention(turn, session, at, name, words) for name, words in said if words][:1]
    return found


def _means_it(tx: Tx, tracked: Callable[[], list[str]], mention: _Mention) -> bool:
    """Many files may be called `index.ts`. The user meant the only one, or the one that the session changed."""
    written = mention.words.written
    if written == mention.path:
        return True
    if written.endswith(f"/{mention.path}"):
        root = tx.value("SELECT checkout FROM sessions WHERE id = %(id)s", id=mention.session)
        return within(written, root) == mention.path
    changed = tx.values("SELECT DISTINCT unnest(paths) FROM calls WHERE session_id = %(id)s", id=mention.session)
    namesakes = _ending(changed, written) or _ending(tracked(), written)
    return namesakes <= {mention.path}


def _ending(paths: list[str], end: str) -> set[str]:
    return {path for path in paths if f"/{path}".endswith(f"/{end}")}

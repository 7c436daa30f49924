"""What each session was told. Only citations are kept, so that a forgotten text leaves no copy here."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

from memory_core.recall.reminders.model import Line
from memory_core.store.transaction import Tx, as_json

Moment = Literal["start", "prompt", "failure", "file", "subagent"]

_ALWAYS = datetime.min.replace(tzinfo=UTC)
_CITATION = re.compile(r"\[((?:turn|memory|note|call) \d{1,9})\]")


def cited(text: str) -> list[str]:
    return _CITATION.findall(text)


def keys_of(lines: Iterable[Line]) -> list[str]:
    return [key for line in lines for key in (line.key, *_subjects(line))]


def _subjects(line: Line) -> list[str]:
    return [f"call {line.call}"] if line.call else cited(line.text)


def context(tx: Tx, session: str, agent: str) -> tuple[int | None, datetime | None, frozenset[str]]:
    """The agent's own stored session, when its context began if that was seen, and the keys that it has been given."""
    [(session_id, since, told)] = tx.prepared(
        """WITH stored AS (SELECT id, copied_from FROM sessions WHERE name = ANY(%(names)s) LIMIT 1),
                own AS (SELECT * FROM reminders WHERE (session, agent) = (%(session)s, %(agent)s)),
                opening AS (SELECT id, at FROM own WHERE opens ORDER BY id DESC LIMIT 1),
                heard AS (SELECT cited FROM own WHERE id >= coalesce((SELECT id FROM opening), 0)
                          UNION ALL  -- A fork goes on in the context of its original.
                          SELECT cited FROM reminders WHERE session = ANY((SELECT copied_from FROM stored)::text[])
                          AND agent = %(agent)s AND NOT EXISTS (TABLE opening))
           SELECT (SELECT id FROM stored), (SELECT at FROM opening),
                  ARRAY(SELECT item ->> 'ref' FROM heard, jsonb_array_elements(cited) item)""",
        session=session,
        agent=agent,
        names=[agent, f"{session}/agent-{agent}"] if agent else [session],
    )
    return session_id, since or (None if agent else _ALWAYS), frozenset(filter(None, told))


def hold(tx: Tx, session: str) -> None:
    """Until the transaction ends, so that two tool calls made at once are not told the same."""
    tx.run("SELECT pg_advisory_xact_lock(hashtextextended('reminders ' || %(session)s, 0))", session=session)


def add(
    tx: Tx, project_id: int, session: str, agent: str, moment: Moment, keys: list[str], at: datetime, *, opens: bool
) -> None:
    """`opens` says that a new context begins here."""
    tx.run(
        """INSERT INTO reminders (project_id, session, agent, at, moment, opens, cited)
           VALUES (%(project)s, %(session)s, %(agent)s, %(at)s, %(moment)s, %(opens)s, %(cited)s::jsonb)""",
        project=project_id,
        session=session,
        agent=agent,
        at=at,
        moment=moment,
        opens=opens,
        cited=as_json([{"ref": key} for key in dict.fromkeys(keys)]),
    )

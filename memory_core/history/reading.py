"""Lists sessions and reads their turns."""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import datetime

from msgspec import Struct, field

from ingest.sources.known import SOURCES, names
from memory_core.base.errors import MemcoreError, NotFound
from memory_core.history import exchanges
from memory_core.history.rows import CallRow, load
from memory_core.store.transaction import Tx, ints

UNATTENDED = """coalesce(
    (SELECT false FROM turns WHERE session_id = s.id AND (role = 'user' OR approved) LIMIT 1),
    (SELECT true FROM turns WHERE session_id = s.id AND role IN ('machine', 'brief') LIMIT 1), false)"""
"""Whether only programs prompted session `s`."""
WITH_ORIGINS = """sessions c LEFT JOIN sessions p ON (p.name, p.source) = (c.parent, c.source)
    JOIN sessions s ON s.id = coalesce(p.id, c.id)"""
"""Each session `c` with `s`: its parent, or else itself."""
OUTPUT_TOKENS = "CASE WHEN bool_or(placeholder) THEN NULL ELSE coalesce(sum(output), 0) END"
"""The output of some rows of `usage`, or null if a client did not record all of it."""
INPUT_TOKENS = ", ".join(
    f"CASE WHEN NOT bool_or(placeholder AND input + cache_read + cache_write + output = 0) THEN sum({column}) END"
    for column in ("input", "cache_read", "cache_write")
)
"""Their fresh input, cache reads and cache writes, or nulls if a client did not count a reply at all."""

_OPENING = "(SELECT left(text, 200) FROM turns t WHERE t.session_id = s.id AND NOT undone {} ORDER BY seq LIMIT 1)"
_SELECT = f"""SELECT s.id, s.name, source, p.name, cwd, parent, first_at, last_at,
                     coalesce(title, {_OPENING.format("AND role = 'user'")}, {_OPENING.format("AND role <> 'machine'")}, '')
              FROM sessions s LEFT JOIN projects p ON p.id = project_id"""
_TOKENS = ("input_tokens", "cache_read_tokens", "cache_write_tokens")


class Session(Struct, rename={"id": "number", "name": "id"}):
    id: int
    name: str
    """The client's own id. A Claude Code subagent is `<session>/agent-<id>`."""
    source: str
    project: str | None
    cwd: str
    parent: str | None
    first_at: datetime | None
    last_at: datetime | None
    title: str


class Turn(Struct):
    id: int
    role: str
    text: str
    at: datetime
    final: bool
    undone: bool
    model: str | None
    branch: str | None
    kind: str | None
    context: str | None
    approved: bool | None
    tools: list[str] = field(default_factory=list)
    output_tokens: int | None = 0
    after_gap: bool = False
    """It is the agent's, and a turn is missing between it and the last request."""


class Totals(Struct):
    tools: dict[str, int]
    nested_tools: dict[str, int]
    """Called from a script that the model wrote."""
    tokens: dict[str, int | None]


def source_named(name: str | None) -> str | None:
    """The client that a filter names; None for all."""
    if name in (None, "", "all"):
        return None
    for source in SOURCES:
        if str(name).lower().startswith(source):
            return source
    raise MemcoreError(f"{str(name)[:40]!r} is no known client. Use {names()}, or leave the source out.")


def where(tx: Tx, condition: str, **params: object) -> list[Session]:
    return [Session(*row) for row in tx.tuples(f"{_SELECT} WHERE {condition}", **params)]


def recent(
    tx: Tx, limit: int, offset: int = 0, project_id: int | None = None, source: str | None = None
) -> list[Session]:
    return where(
        tx,
        """s.id IN (SELECT id FROM sessions WHERE parent IS NULL AND last_at IS NOT NULL
                    AND (%(project)s::int IS NULL OR project_id = %(project)s) AND source = coalesce(%(source)s, source)
                    ORDER BY last_at DESC, id LIMIT %(limit)s OFFSET %(offset)s) ORDER BY last_at DESC, s.id""",
        project=project_id,
        source=source,
        limit=limit,
        offset=offset,
    )


def find(tx: Tx, prefix: str) -> Session:
    """The session with this id, or the only one whose id starts so."""
    prefix = prefix.strip().replace("\0", "")
    found = where(
        tx,
        """s.id IN (SELECT id FROM sessions WHERE starts_with(name, %(prefix)s) AND strpos(substr(name, %(end)s), '/') = 0
                    ORDER BY length(name) LIMIT 6) ORDER BY length(s.name)""",
        prefix=prefix,
        end=len(prefix) + 1,
    )
    if not found or not prefix:
        raise NotFound(
            f"No session's id starts with {prefix[:60]!r}.", for_callers="`memcore sessions list` gives the ids."
        )
    if len(found) > 1 and found[0].name != prefix:
        raise MemcoreError(f"{prefix!r} starts several ids: {', '.join(s.name for s in found)}. Give more of it.")
    return found[0]


def subagents(tx: Tx, session: Session) -> list[Session]:
    condition = "parent = %(name)s AND source = %(source)s AND last_at IS NOT NULL ORDER BY first_at"
    return where(tx, condition, name=session.name, source=session.source)


def owners(tx: Tx, ids: Collection[int]) -> dict[int, int]:
    """These sessions and their subagents, each with the one of `ids` whose work it counts as."""
    children = tx.tuples(
        """SELECT c.id, s.id FROM sessions s JOIN sessions c ON (c.parent, c.source) = (s.name, s.source)
           WHERE s.id = ANY(%(ids)s::int[])""",
        ids=ints(ids),
    )
    return dict(children) | {session_id: session_id for session_id in ids}


def forked_from(tx: Tx, session: Session) -> list[Session]:
    """The sessions that this one is a fork of, near or far, oldest first. They hold the turns that it began with."""
    return where(
        tx,
        """s.id <> %(id)s AND first_at IS NOT NULL AND s.id IN (WITH RECURSIVE line AS (
               SELECT id, source, copied_from FROM sessions WHERE id = %(id)s
               UNION SELECT o.id, o.source, o.copied_from FROM sessions o
               JOIN line l ON o.source = l.source AND o.name = ANY(l.copied_from))
           SELECT id FROM line) ORDER BY first_at""",
        id=session.id,
    )


def place_of(tx: Tx, turn_id: int) -> tuple[Session, int]:
    """The turn's session, and its place there."""
    for session_id, seq in tx.tuples("SELECT session_id, seq FROM turns WHERE id = %(id)s", id=turn_id):
        return where(tx, "s.id = %(id)s", id=session_id)[0], seq
    raise NotFound(f"There is no turn {turn_id}. A search gives the ids.")


def turns(
    tx: Tx, session_id: int, first_seq: int = -(2**31), last_seq: int = 2**31, longest: int | None = None
) -> list[Turn]:
    """Turns in the order of the file, each with the tools and tokens that followed it up to the next.

    A text over `longest` is cut one character past it, which shows that there is more.
    """
    rows = tx.tuples(
        """SELECT id, role, coalesce(left(text, %(longest)s::int + 1), text), at, final, undone, model, branch,
                  kind, context, approved FROM turns
           WHERE session_id = %(id)s AND seq BETWEEN %(first)s AND %(last)s ORDER BY seq""",
        id=session_id,
        first=first_seq,
        last=last_seq,
        longest=longest,
    )
    found = {row[0]: Turn(*row) for row in rows}
    owned = "WHERE session_id = %(id)s AND turn_id = ANY(%(turns)s::int[])"
    for turn_id, tool in tx.tuples(
        f"SELECT turn_id, tool FROM calls {owned} ORDER BY id", id=session_id, turns=ints(found)
    ):
        found[turn_id].tools.append(tool)
    spent = f"SELECT turn_id, {OUTPUT_TOKENS} FROM usage {owned} GROUP BY turn_id"
    for turn_id, output in tx.tuples(spent, id=session_id, turns=ints(found)):
        found[turn_id].output_tokens = output
    for turn_id in exchanges.pair(tx, found).after_gap & found.keys():
        found[turn_id].after_gap = True
    return list(found.values())


def page(tx: Tx, session_id: int, offset: int, limit: int, longest: int | None = None) -> tuple[list[Turn], int]:
    """Some of a session's turns, and how many it has."""
    query = "SELECT seq FROM turns WHERE session_id = %(id)s ORDER BY seq OFFSET %(offset)s LIMIT %(limit)s"
    places = tx.values(query, id=session_id, offset=offset, limit=limit)
    return turns(tx, session_id, places[0], places[-1], longest) if places else [], count_before(tx, session_id, 2**31)


def calls_of(tx: Tx, session_id: int, turn_ids: list[int]) -> dict[int, list[CallRow]]:
    """The calls that followed each of these turns, in order."""
    condition = "WHERE session_id = %(id)s AND turn_id = ANY(%(turns)s::int[]) ORDER BY at, id"
    calls = load(tx, CallRow, condition, id=session_id, turns=ints(turn_ids))
    return {turn_id: [call for call in calls if call.turn_id == turn_id] for turn_id in turn_ids}


def count_before(tx: Tx, session_id: int, seq: int) -> int:
    return int(
        tx.value("SELECT count(*) FROM turns WHERE session_id = %(id)s AND seq < %(seq)s", id=session_id, seq=seq)
    )


def totals(tx: Tx, session_id: int) -> Totals:
    """The session's own work, undone turns included and subagents not."""
    tools: dict[str, Counter[str]] = defaultdict(Counter)
    for origin, tool in tx.tuples("SELECT origin, tool FROM calls WHERE session_id = %(id)s", id=session_id):
        tools[origin][tool] += 1
    [(responses, *tokens, output)] = tx.tuples(
        f"SELECT count(*), {INPUT_TOKENS}, {OUTPUT_TOKENS} FROM usage WHERE session_id = %(id)s",
        id=session_id,
    )
    counts = {name: total if responses else 0 for name, total in zip(_TOKENS, tokens, strict=True)}
    return Totals(
        dict(tools["agent"]), dict(tools["script"]), {"responses": responses, **counts, "output_tokens": output}
    )

"""What the store holds."""

from datetime import datetime

from msgspec import Struct, structs

from memory_core.base.text import count
from memory_core.core import Core
from memory_core.history.cursors import Cursors
from memory_core.history.reading import OUTPUT_TOKENS
from memory_core.index import upkeep
from memory_core.store.transaction import ints
from memory_core.upkeep import upgrading


class Size(Struct):
    sessions: int
    subagents: int
    turns: int
    last_turn_at: datetime | None
    database_bytes: int
    unembedded: int


class Status(Size):
    projects: int
    prompts: int
    output_tokens: int | None
    cards: int
    memories: int
    pending_candidates: int
    skipped_lines: int
    model: str
    model_ready: bool
    database: str
    home: str
    upgrade: upgrading.Left


def size(core: Core) -> Size:
    """The part of the status that needs no turn to be read."""
    with core.db.begin() as tx:
        [counts] = tx.rows(
            """SELECT count(*) FILTER (WHERE parent IS NULL) AS sessions, count(parent) AS subagents,
                      (SELECT count(*) FROM turns) AS turns, (SELECT max(at) FROM turns) AS last_turn_at,
                      pg_database_size(current_database()) AS database_bytes
               FROM sessions WHERE last_at IS NOT NULL"""
        )
        return Size(**counts._asdict(), unembedded=upkeep.waiting(tx, core.embedder))


def status(core: Core) -> Status:
    held, upgrade, deleted = size(core), upgrading.left(core), Cursors(core).deleted()
    with core.db.begin() as tx:
        [counts] = tx.rows(
            f"""SELECT (SELECT count(*) FROM projects) AS projects,
                      (SELECT count(*) FROM turns WHERE role = 'user') AS prompts,
                      (SELECT {OUTPUT_TOKENS} FROM usage) AS output_tokens,
                      (SELECT count(*) FROM cards WHERE day IS NOT NULL) AS cards,
                      (SELECT count(*) FROM memories WHERE valid_at IS NULL) AS memories,
                      (SELECT count(*) FROM candidates WHERE status = 'pending') AS pending_candidates,
                      (SELECT count(*) FROM damage WHERE cursor_key <> ALL(%(deleted)s::bigint[])) AS skipped_lines""",
            deleted=ints(deleted),
        )
        return Status(
            **counts._asdict(),
            **structs.asdict(held),
            model=core.model.name,
            model_ready=core.model.ready,
            database="external" if core.db.url else "embedded",
            home=str(core.settings.home),
            upgrade=upgrade,
        )


def status_text(core: Core, s: Status) -> str:
    last = f", the last on {core.calendar.stamp(s.last_turn_at)}" if s.last_turn_at else ""
    backlog = (
        f"{s.unembedded:,} waiting to be embedded; `memcore index` does it now" if s.unembedded else "nothing waiting"
    )
    written = "" if s.output_tokens is None else f"; {s.output_tokens:,} output tokens"
    fetched = "" if s.model_ready else " (not fetched yet)"
    upgrade = [f"Upgrade:    {upgrading.left_text(s.upgrade)}"] if s.upgrade != upgrading.Left() else []
    return "\n".join(
        [
            f"History:    {count(s.sessions, 'session')} and {count(s.subagents, 'subagent')} in {count(s.projects, 'project')}",
            f"Turns:      {s.turns:,} ({count(s.prompts, 'prompt')}){last}{written}",
            f"Damage:     {count(s.skipped_lines, 'skipped line')}",
            f"Memory:     {count(s.memories, 'memory', 'memories')}, {count(s.pending_candidates, 'pending candidate')}",
            f"Embeddings: {s.model}{fetched}; {backlog}",
            f"Store:      {s.database} Postgres, {s.database_bytes / 1e6:,.0f} MB; home {s.home}",
            *upgrade,
        ]
    )

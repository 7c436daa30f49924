"""What the store holds."""

from datetime import datetime

from msgspec import Struct

from memory_core.base.text import count
from memory_core.core import Core
from memory_core.history.cursors import Cursors
from memory_core.history.reading import OUTPUT_TOKENS
from memory_core.index import upkeep
from memory_core.store.transaction import ints
from memory_core.upkeep import upgrading


class Status(Struct):
    sessions: int
    subagents: int
    projects: int
    turns: int
    prompts: int
    last_turn_at: datetime | None
    output_tokens: int | None
    cards: int
    memories: int
    pending_candidates: int
    skipped_lines: int
    database_bytes: int
    unembedded: int
    model: str
    model_ready: bool
    database: str
    home: str
    upgrade: upgrading.Left


def status(core: Core) -> Status:
    upgrade, deleted = upgrading.left(core), Cursors(core).deleted()
    with core.db.begin() as tx:
        [counts] = tx.rows(
            f"""SELECT s.*, (SELECT count(*) FROM projects) AS projects, t.*,
                      (SELECT {OUTPUT_TOKENS} FROM usage) AS output_tokens,
                      (SELECT count(*) FROM cards WHERE day IS NOT NULL) AS cards,
                      (SELECT count(*) FROM memories WHERE valid_at IS NULL) AS memories,
                      (SELECT count(*) FROM candidates WHERE status = 'pending') AS pending_candidates,
                      (SELECT count(*) FROM damage WHERE cursor_key <> ALL(%(deleted)s::bigint[])) AS skipped_lines,
                      pg_database_size(current_database()) AS database_bytes
               FROM (SELECT count(*) FILTER (WHERE parent IS NULL) AS sessions, count(parent) AS subagents
                     FROM sessions WHERE last_at IS NOT NULL) s,
                    (SELECT count(*) AS turns, count(*) FILTER (WHERE role = 'user') AS prompts, max(at) AS last_turn_at
                     FROM turns) t""",
            deleted=ints(deleted),
        )
        return Status(
            **counts._asdict(),
            unembedded=upkeep.waiting(tx, core.embedder),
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

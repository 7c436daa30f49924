"""What a backup and a merge need to know about each table, beyond its columns."""

from collections.abc import Mapping

from msgspec import Struct


class Table(Struct, frozen=True):
    """In the SQL here, `h` is a row that the store held, and `b` a row of the backup."""

    name: str
    same: tuple[str, ...] = ()
    """When two rows are one thing, whatever their ids: the first condition that finds a row counts.

    With none, the table is derived or describes the backup's own rows, and the backup's is taken as it is.
    """
    references: Mapping[str, str] = {}
    """For each column that holds an id or an array of ids, the table that they are of."""
    citing: tuple[str, ...] = ()
    """JSON arrays whose items cite by `"ref": "turn 12"` or by `"turns": [12]`."""
    progress: str | None = None
    """Grows whenever row `{r}` changes, so that the later version wins. `{held}` prefixes the other tables of its side."""
    making_room: tuple[str, ...] = ()
    """Statements that let the kept rows in without breaking a constraint."""


_KEY = ("h.key = b.key",)
_DAY_OR_SESSION = ("h.day = b.day", "h.session_id = b.session_id")
_OF_A_TURN = {"session_id": "sessions", "turn_id": "turns"}

# Each store draws a project's key at random, so another store's project is known by what it has in common.
_SAME_PROJECT = (
    *_KEY,
    "h.remote = b.remote",
    """(h.remote IS NULL OR b.remote IS NULL) AND (h.id, b.id) IN (
           SELECT x.project_id, y.project_id FROM held_folders x JOIN folders y USING (machine, path))""",
    "(h.id, b.id) IN (SELECT x.project_id, y.project_id FROM held_sessions x JOIN sessions y USING (key))",
)
_RENAME_PROJECTS = "UPDATE held_projects SET name = name || '-' || id WHERE name IN (SELECT name FROM projects)"
_RENAME_CHECKPOINTS = """UPDATE held_checkpoints h SET name = name || '-' || id
    WHERE (project_id, name) IN (SELECT project_id, name FROM checkpoints)
       OR id NOT IN (SELECT min(id) FROM held_checkpoints GROUP BY project_id, name)"""
_ONE_OPEN_MEMORY_PER_WORDING = (
    # These are about to be overwritten. Until then they must not block a memory of the same wording.
    "UPDATE memories SET valid_at = now(), closed_as = 'merged' WHERE id IN (SELECT id FROM held_memories)",
    """UPDATE held_memories h SET valid_at = now(), closed_as = 'merged', superseded_by = twins.first FROM (
           SELECT id, first_value(id) OVER (PARTITION BY wording, namespace, project_id ORDER BY is_held, id) AS first
           FROM (SELECT *, false AS is_held FROM memories UNION ALL SELECT *, true FROM held_memories) m
           WHERE valid_at IS NULL
       ) twins WHERE h.id = twins.id AND h.id <> twins.first""",
)

TABLES = (
    Table("facts"),
    Table("projects", _SAME_PROJECT, making_room=(_RENAME_PROJECTS,)),
    Table("folders", ("(h.machine, h.path) = (b.machine, b.path)",), {"project_id": "projects"}),
    # The backup's cursors are never ahead of its rows. What they have not reached is read again, which is harmless.
    Table("cursors"),
    Table("damage"),
    Table("sessions", _KEY, {"project_id": "projects"}, progress="coalesce({r}.last_at, '-infinity')"),
    Table("turns", _KEY, {"session_id": "sessions"}, progress="(cardinality({r}.parts), {r}.undone, NOT {r}.final)"),
    Table("calls", _KEY, _OF_A_TURN, progress="(coalesce({r}.ended_at, '-infinity'), {r}.ok IS NOT NULL)"),
    Table("usage", _KEY, _OF_A_TURN, progress="{r}.output"),
    Table("reverts", ("(h.session_id, h.segment) = (b.session_id, b.segment)",), {"session_id": "sessions"}),
    Table("cards", _DAY_OR_SESSION, {"session_id": "sessions"}, making_room=("UPDATE held_cards SET facts = NULL",)),
    Table(
        "memories",
        _KEY,
        {"project_id": "projects", "source_turn": "turns", "superseded_by": "memories"},
        progress="(greatest({r}.affirmed_at, {r}.valid_at), {r}.valid_at IS NOT NULL)",
        making_room=_ONE_OPEN_MEMORY_PER_WORDING,
    ),
    Table(
        "memory_events", ("(h.memory_id, h.at, h.action) = (b.memory_id, b.at, b.action)",), {"memory_id": "memories"}
    ),
    Table(
        "coexisting",
        ("(least(h.older, h.newer), greatest(h.older, h.newer)) = (b.older, b.newer)",),
        {"older": "memories", "newer": "memories"},
        making_room=("UPDATE held_coexisting SET older = newer, newer = older WHERE older > newer",),
    ),
    Table(
        "notes",
        _KEY,
        {"project_id": "projects", "superseded_by": "notes"},
        progress="coalesce({r}.closed_at, '-infinity')",
    ),
    Table(
        "candidates",
        _KEY,
        {"project_id": "projects", "memory_id": "memories"},
        citing=("evidence", "counter_evidence"),
        progress="""(coalesce((SELECT at FROM {held}receipts WHERE candidate_id = {r}.id), '-infinity'),
                     jsonb_array_length({r}.evidence))""",
    ),
    Table(
        "receipts",
        ("h.candidate_id = b.candidate_id",),
        {"candidate_id": "candidates", "memory_id": "memories", "note_id": "notes"},
        progress="{r}.at",
    ),
    Table("remarks", ("(h.subject, h.turn_id) = (b.subject, b.turn_id)",), {"turn_id": "turns"}),
    Table(
        "checkpoints",
        ("(h.project_id, h.name, h.created_at) = (b.project_id, b.name, b.created_at)",),
        {"project_id": "projects", "note_ids": "notes"},
        making_room=(_RENAME_CHECKPOINTS,),
    ),
    Table(
        "narratives",
        _DAY_OR_SESSION,
        {"session_id": "sessions", "turn_ids": "turns", "candidate_ids": "candidates"},
        citing=("highlights", "open_threads"),
        progress="{r}.written_at",
    ),
    Table("narrations", ("(h.id, h.model, h.replies, h.valid) = (b.id, b.model, b.replies, b.valid)",)),
    Table("forgotten"),
    Table("postings"),
    Table("vectors"),
    Table("backlog"),
)
"""Each comes after those that it refers to."""

CITED = {"turn": "turns", "note": "notes", "memory": "memories", "card": "cards"}
"""The table behind each word of a citation."""

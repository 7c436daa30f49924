"""Makes one project of two."""

from datetime import datetime

from memory_core.store.transaction import Tx


def merge(tx: Tx, project_id: int, *, into: int, now: datetime) -> None:
    """Move all that a project has to another, and delete it. The caller holds the history and memories locks."""
    ids = {"from": project_id, "into": into}
    tx.run(
        """UPDATE memories m SET valid_at = %(now)s, closed_as = 'merged', superseded_by = twin.id FROM memories twin
           WHERE (m.project_id, twin.project_id) = (%(from)s, %(into)s) AND m.valid_at IS NULL AND twin.valid_at IS NULL
             AND (m.wording, m.namespace) = (twin.wording, twin.namespace)""",
        now=now,
        **ids,
    )
    tx.run(
        """INSERT INTO dismissals (project_id, lesson)
           SELECT %(into)s, lesson FROM dismissals WHERE project_id = %(from)s ON CONFLICT DO NOTHING""",
        **ids,
    )
    tx.run(
        """UPDATE checkpoints SET name = name || '-' || id
           WHERE project_id = %(from)s AND name IN (SELECT name FROM checkpoints WHERE project_id = %(into)s)""",
        **ids,
    )
    for table in ("folders", "sessions", "notes", "checkpoints", "memories", "candidates", "reminders"):
        tx.run(f"UPDATE {table} SET project_id = %(into)s WHERE project_id = %(from)s", **ids)
    tx.run(
        """WITH gone AS (DELETE FROM projects WHERE id = %(from)s RETURNING is_whole)
           UPDATE projects p SET is_whole = p.is_whole OR gone.is_whole FROM gone WHERE id = %(into)s""",
        **ids,
    )

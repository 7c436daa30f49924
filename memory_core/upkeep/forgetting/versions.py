"""Finds every wording that a memory has had."""

from memory_core.store.transaction import Tx

# An edit's event holds the new wording, because reopening clears `superseded_by`. Version 0.1 left it empty: there
# the new version is the successor or, once the old one was reopened, the memory that was created with the event.
_VERSIONS = """WITH RECURSIVE edits AS (
        SELECT old.id AS old, new.id AS new FROM memory_events e JOIN memories old ON old.id = e.memory_id
        JOIN memories new ON new.content = e.wording AND new.namespace = old.namespace
            AND new.project_id IS NOT DISTINCT FROM old.project_id
        WHERE action = 'edited'
        UNION ALL SELECT e.memory_id, new.id FROM memory_events e JOIN memories new ON new.content = e.wording
            AND new.created_at BETWEEN e.at - interval '5 s' AND e.at + interval '5 s'
        WHERE action = 'moved'
        UNION ALL SELECT old.id, CASE
            WHEN e.id = (SELECT max(id) FROM memory_events WHERE memory_id = old.id) THEN old.superseded_by
            ELSE (SELECT id FROM memories WHERE created_at BETWEEN e.at - interval '5 s' AND e.at + interval '5 s'
                  AND namespace = old.namespace AND id > old.id AND project_id IS NOT DISTINCT FROM old.project_id
                  ORDER BY abs(extract(epoch FROM created_at - e.at)), id LIMIT 1) END
        FROM memory_events e JOIN memories old ON old.id = e.memory_id WHERE action = 'edited' AND e.wording IS NULL),
    links (one, other) AS (
        SELECT old, new FROM edits WHERE new IS NOT NULL
        UNION ALL SELECT new, old FROM edits
        UNION ALL SELECT superseded_by, id FROM memories WHERE closed_as = 'merged'),
    versions AS (SELECT %(id)s::int AS id UNION SELECT other FROM links JOIN versions ON one = id)
    SELECT id FROM versions
    UNION SELECT id FROM memories WHERE valid_at IS NOT NULL AND wording IN (SELECT wording FROM memories JOIN versions USING (id))
    ORDER BY id"""


def of_memory(tx: Tx, memory_id: int) -> list[int]:
    """The memory, its edits before and after, what was merged into them, and closed memories of the same wording.

    A memory that replaced one of them, or that they replaced, is another memory.
    """
    return tx.values(_VERSIONS, id=memory_id)

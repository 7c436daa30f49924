"""Adds to a restored backup the rows that only the store had, all in the caller's transaction.

The store's rows wait in temporary tables, named `held_` and the table's name. `ids_` tables map their ids to new ones.
"""

from msgspec import Struct
from sqlalchemy import ARRAY, Table

from memory_core.store import archive
from memory_core.store.tables import TABLES, references
from memory_core.store.transaction import Tx, quoted

_MERGED = [table for table in TABLES.values() if "same" in table.info]
_CITED = {"turn": "turns", "note": "notes", "memory": "memories", "card": "cards"}
"""The table behind each word of a citation."""

# What lets a table's held rows in without breaking a constraint.
_MAKING_ROOM = {
    "projects": "UPDATE held_projects SET name = name || '-' || id WHERE name IN (SELECT name FROM projects)",
    "cards": "UPDATE held_cards SET facts = NULL",
    # Memories that are about to be overwritten are closed first, so that they block no other of the same wording.
    "memories": """UPDATE memories SET valid_at = now(), closed_as = 'merged' WHERE id IN (SELECT id FROM held_memories);
        UPDATE held_memories h SET valid_at = now(), closed_as = 'merged', superseded_by = twins.first FROM (
            SELECT id, first_value(id) OVER (PARTITION BY wording, namespace, project_id ORDER BY is_held, id) AS first
            FROM (SELECT *, false AS is_held FROM memories UNION ALL SELECT *, true FROM held_memories) m
            WHERE valid_at IS NULL
        ) twins WHERE h.id = twins.id AND h.id <> twins.first""",
    "coexisting": "UPDATE held_coexisting SET older = newer, newer = older WHERE older > newer",
    "checkpoints": """UPDATE held_checkpoints h SET name = name || '-' || id
        WHERE (project_id, name) IN (SELECT project_id, name FROM checkpoints)
           OR id NOT IN (SELECT min(id) FROM held_checkpoints GROUP BY project_id, name)""",
}


class Surplus(Struct):
    """What one table holds beyond the backup."""

    new: int
    changed: int


def set_aside(tx: Tx) -> None:
    for table in _MERGED:
        tx.run(f"CREATE TEMP TABLE held_{table.name} ON COMMIT DROP AS TABLE {table.name}")


def compare(tx: Tx, last_ids: dict[str, int]) -> dict[str, Surplus]:
    """Give the held rows the backup's ids, and leave only those that it lacks or has an earlier version of."""
    for table in _MERGED:
        earlier = {column: target for column, target in references(table).items() if target != table.name}
        _translate(tx, table, earlier)
        if "id" in table.columns:
            _map_ids(tx, table, last_ids.get(table.name, 0))
            own = [column for column in references(table) if column not in earlier]
            _translate(tx, table, dict.fromkeys(["id", *own], table.name))
        for column in table.columns:
            if column.info.get("cites"):
                tx.run(f"UPDATE held_{table.name} h SET {column.name} = ({_translated_citations(column.name)})")
    _align_turns(tx)
    tx.run("CREATE INDEX ON held_receipts (candidate_id)")
    tx.run("CREATE INDEX ON held_memory_events (memory_id)")
    return {table.name: _drop_known(tx, table) for table in _MERGED}


def keep(tx: Tx) -> None:
    """Write what `compare` left."""
    tx.run("SET CONSTRAINTS ALL DEFERRED")  # A changed row may name a new one as its successor.
    columns = archive.tables(tx)
    for table in _MERGED:
        name, match, listed = table.name, _match(table), quoted(columns[table.name])
        if name in _MAKING_ROOM:
            tx.run(_MAKING_ROOM[name])
        if table.info["progress"]:
            values = ", ".join(f'"{column}" = h."{column}"' for column in columns[name])
            tx.run(f"UPDATE {name} b SET {values} FROM held_{name} h WHERE {match}")
        tx.run(
            f"""INSERT INTO {name} ({listed}) SELECT {listed} FROM held_{name} h
                WHERE NOT EXISTS (SELECT FROM {name} b WHERE {match})"""
        )
        if "id" in table.columns:
            tx.run(
                f"SELECT setval('{name}_id_seq', max(id)) FROM {name} HAVING max(id) >= (SELECT last_value FROM {name}_id_seq)"
            )
    _order_turns(tx)
    tx.run("SET CONSTRAINTS ALL IMMEDIATE")


def renumbered(tx: Tx) -> bool:
    """Whether `compare` changed an id that can be cited."""
    return any(tx.value(f"SELECT EXISTS (SELECT FROM ids_{table} WHERE old <> new)") for table in _CITED.values())


def fingerprint(tx: Tx) -> str:
    """Changes with any row that a merge would weigh."""
    sums = (tx.value(f"SELECT sum(hashtextextended(t::text, 0)) FROM {table.name} t") for table in _MERGED)
    return " ".join(map(str, sums))


def _match(table: Table) -> str:
    """When a held row, with its ids translated, is a row of the backup."""
    return "h.id = b.id" if "id" in table.columns else table.info["same"][0]


def _map_ids(tx: Tx, table: Table, last_id: int) -> None:
    """Rows that the backup lacks keep their ids if all lie past the backup's. Otherwise they get unused ones, in order."""
    name = table.name
    tx.run(f"CREATE TEMP TABLE ids_{name} (old integer PRIMARY KEY, new integer NOT NULL) ON COMMIT DROP")
    for same in table.info["same"]:
        tx.run(
            f"""INSERT INTO ids_{name} (old, new) SELECT h.id, min(b.id) FROM held_{name} h JOIN {name} b ON {same}
                GROUP BY h.id ON CONFLICT DO NOTHING"""
        )
    tx.run(
        f"""INSERT INTO ids_{name} (old, new)
            SELECT id, CASE WHEN min(id) OVER () > (SELECT coalesce(max(id), 0) FROM {name}) THEN id
                            ELSE %(last)s + row_number() OVER (ORDER BY id) END
            FROM held_{name} h WHERE NOT EXISTS (SELECT FROM ids_{name} WHERE old = h.id)""",
        last=last_id,
    )


def _translate(tx: Tx, table: Table, targets: dict[str, str]) -> None:
    """An id whose row is gone is dropped, since in the backup it may be another row's."""
    if not targets:
        return
    values = ", ".join(
        f"""ARRAY(SELECT (SELECT new FROM ids_{target} WHERE old = item) FROM unnest(h.{column}) item
                  WHERE EXISTS (SELECT FROM ids_{target} WHERE old = item))"""
        if isinstance(table.columns[column].type, ARRAY)
        else f"(SELECT new FROM ids_{target} WHERE old = h.{column})"
        for column, target in targets.items()
    )
    columns = ", ".join(targets)
    tx.run(
        f"UPDATE held_{table.name} h SET ({columns}) = ROW({values}) WHERE ROW({columns}) IS DISTINCT FROM ROW({values})"
    )


def _translated_citations(column: str) -> str:
    refs = " ".join(
        f"""WHEN item ->> 'ref' ~ '^{word} [0-9]{{1,9}}$' THEN jsonb_strip_nulls(item || jsonb_build_object('ref', (
                SELECT '{word} ' || new FROM ids_{table} WHERE old = split_part(item ->> 'ref', ' ', 2)::int)))"""
        for word, table in _CITED.items()
    )
    turns = """WHEN item ? 'turns' THEN item || jsonb_build_object('turns', ARRAY(
                   SELECT new FROM jsonb_array_elements_text(item -> 'turns') WITH ORDINALITY cited (turn, place)
                   JOIN ids_turns ON old = turn::int ORDER BY cited.place))"""
    return f"""SELECT coalesce(jsonb_agg(CASE {refs} {turns} ELSE item END ORDER BY place), '[]')
               FROM jsonb_array_elements(h.{column}) WITH ORDINALITY items (item, place)"""


def _drop_known(tx: Tx, table: Table) -> Surplus:
    name, match = table.name, _match(table)
    no_later = "true"
    if progress := table.info["progress"]:
        no_later = f"{progress.format(r='h', held='held_')} <= {progress.format(r='b', held='')}"
    tx.run(f"DELETE FROM held_{name} h USING {name} b WHERE {match} AND {no_later}")
    changed = tx.value(f"SELECT count(*) FROM held_{name} h JOIN {name} b ON {match}")
    return Surplus(new=tx.value(f"SELECT count(*) FROM held_{name}") - changed, changed=changed)


def _align_turns(tx: Tx) -> None:
    """Two stores may number one session differently. A held turn keeps its distance from the last turn that both have."""
    tx.run(
        """WITH runs AS (
               SELECT h.id, h.session_id, b.seq - h.seq AS shift,
                      count(b.id) OVER (PARTITION BY h.session_id ORDER BY h.seq) AS run
               FROM held_turns h LEFT JOIN turns b USING (id, session_id)),
           shifts AS (SELECT id, max(shift) OVER (PARTITION BY session_id, run) AS shift FROM runs)
           UPDATE held_turns h SET seq = seq + shift FROM shifts WHERE h.id = shifts.id AND shift <> 0"""
    )


def _order_turns(tx: Tx) -> None:
    """Where each store had turns of its own at one place, time decides. Gaps stay: each marks a request that was left out."""
    tx.run(
        """WITH steps AS (
               SELECT id, session_id, at, seq, CASE WHEN seq > coalesce(max(seq) OVER earlier, 0) + 1 THEN 2 ELSE 1 END AS step
               FROM turns WHERE session_id IN (
                   SELECT session_id FROM turns GROUP BY session_id HAVING count(DISTINCT seq) < count(*)
                   INTERSECT SELECT session_id FROM held_turns)
               WINDOW earlier AS (PARTITION BY session_id ORDER BY at, seq, id ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW)),
           ordered AS (SELECT id, sum(step) OVER (PARTITION BY session_id ORDER BY at, seq, id) AS place FROM steps)
           UPDATE turns t SET seq = place FROM ordered WHERE t.id = ordered.id AND seq <> place"""
    )
    tx.run(
        """UPDATE sessions s SET first_at = span.first, last_at = span.last, last_seq = greatest(span.seq, s.last_seq)
           FROM (SELECT session_id, min(at) AS first, max(at) AS last, max(seq) AS seq FROM turns GROUP BY session_id) span
           WHERE s.id = span.session_id AND s.id IN (SELECT session_id FROM held_turns UNION SELECT id FROM held_sessions)"""
    )

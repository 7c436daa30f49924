"""Applies today's masking to text that was stored under an earlier one."""

from typing import Any

from sqlalchemy import Table

from ingest.masking import redact
from memory_core.base.text import wording
from memory_core.history.indexing import stored_documents
from memory_core.index import upkeep
from memory_core.index.documents import TABLE_OF
from memory_core.store import staleness, tables
from memory_core.store.transaction import Tx, as_json
from memory_core.upkeep.forgetting.erasure import REWRITE_DUE

TABLES = [table for table in tables.TABLES.values() if tables.user_text(table) and table.name != "cards"]
"""Cards are not masked, but written again from the rest."""


def id_column(table: Table) -> str:
    return "id" if "id" in table.columns else table.primary_key.columns[0].name


def mask(table: Table, tx: Tx, ids: range) -> None:
    """Mask these rows, and what is made from them. The caller holds the history and memories locks."""
    names = [column.name for column in tables.user_text(table)]
    rows = tx.tuples(
        f"SELECT {id_column(table)}, {', '.join(names)} FROM {table.name} "
        f"WHERE {id_column(table)} >= %(start)s AND {id_column(table)} < %(stop)s ORDER BY 1",
        start=ids.start,
        stop=ids.stop,
    )
    changes = {}
    for row_id, *values in rows:
        if changed := {name: new for name, old in zip(names, values, strict=True) if (new := _masked(old)) != old}:
            changes[row_id] = changed
    if not changes:
        return
    kinds = [kind for kind, name in TABLE_OF.items() if name == table.name]
    for kind in kinds:
        upkeep.remove(tx, kind, stored_documents(tx, kind, changes))
    for row_id, changed in changes.items():
        _update(tx, table, row_id, changed)
    for kind in kinds:
        upkeep.add(tx, kind, stored_documents(tx, kind, changes))
    staleness.mark_all(tx)
    tx.set_fact(REWRITE_DUE, "yes")


def _masked(value: Any) -> Any:
    match value:
        case str():
            return redact(value)
        case list():
            return [_masked(item) for item in value]
        case dict():
            return {_masked(name): _masked(item) for name, item in value.items()}
    return value


def _update(tx: Tx, table: Table, row_id: int, values: dict[str, Any]) -> None:
    if "content" in values:
        values["wording"] = wording(values["content"])
        if table.name == "memories":
            _merge_into_twin(tx, row_id, values["wording"])
    names = ", ".join(values)
    tx.run(
        f"""UPDATE {table.name} SET ({names}) = (SELECT {names} FROM jsonb_populate_record(NULL::{table.name}, %(row)s::jsonb))
            WHERE {id_column(table)} = %(id)s""",
        row=as_json(values),
        id=row_id,
    )


def _merge_into_twin(tx: Tx, memory_id: int, new_wording: int) -> None:
    """Two open memories that differed only in a secret now say the same."""
    tx.run(
        """UPDATE memories m SET valid_at = now(), closed_as = 'merged', superseded_by = twin.id FROM memories twin
           WHERE m.id = %(id)s AND m.valid_at IS NULL AND twin.id <> m.id AND twin.valid_at IS NULL
             AND twin.wording = %(wording)s AND twin.namespace = m.namespace
             AND twin.project_id IS NOT DISTINCT FROM m.project_id""",
        id=memory_id,
        wording=new_wording,
    )

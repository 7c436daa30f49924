"""A store of the first release. It is spoilt, so that a step which a kill made it skip would show."""

import os
import subprocess
from pathlib import Path

from eval.sandbox import Sandbox
from memory_core.store import archive, schema
from memory_core.store.transaction import Tx, quoted

_MEMORIES = ("Indent with spaces", "Deploy on Tuesdays")
_SECRET = " ghp_" + "aB3dE6gH9jK2" * 3


def write(box: Sandbox, home: Path, released: Path | None) -> None:
    """Without that release's program, this one stands in."""
    commands = [["ingest"], *(["memory", "add", text] for text in _MEMORIES)]
    if released:
        for command in [*commands, ["stop"]]:
            subprocess.run([released, *command], env=os.environ | {"PYTHONPATH": ""}, capture_output=True, check=True)
    else:
        for command in commands:
            box.cli(*command)
        with box.core.db.begin() as tx:
            _back_to_first_revision(tx)
    with box.core.db.begin_unmigrated() as tx:
        tx.run("UPDATE turns SET text = text || %(secret)s WHERE mod(id, 5) = 0", secret=_SECRET)
        tx.run("UPDATE calls SET command = command || %(secret)s WHERE mod(id, 5) = 0", secret=_SECRET)
        tx.run("UPDATE memories SET content = content || %(secret)s", secret=_SECRET)
        tx.run("UPDATE postings SET term = term # 1")
    for path in sorted(home.rglob("*.jsonl"))[::3]:  # As a client does in time, so re-reading cannot mend all.
        path.unlink()


def _back_to_first_revision(tx: Tx) -> None:
    last_ids = archive.sequences(tx)
    tx.run("DELETE FROM facts WHERE name ~ '^(masking|words|vectors) of '")
    tx.run("UPDATE cursors SET edition = '0'")
    for table in archive.tables(tx):
        tx.run(f"CREATE TEMP TABLE held_{table} ON COMMIT DROP AS SELECT to_jsonb(x) AS row FROM {table} x")
    archive.drop_tables(tx)
    schema.upgrade(tx, schema.REVISIONS[0])
    for table, columns in archive.tables(tx).items():
        tx.run(
            f"""INSERT INTO {table} ({quoted(columns)})
                SELECT old.* FROM held_{table}, jsonb_populate_record(NULL::{table}, row) old"""
        )
    archive.advance_sequences(tx, last_ids)

"""What a release with one more revision does to a store."""

import json
import shutil
import stat
import zipfile
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from memory_core.store import archive, schema
from memory_core.store.tables import TABLES
from tests.support.recorded import install
from tests.support.stores import fill, tables

REVISION = schema.REVISIONS[-1]
BACKUP = f"backups/before-migration-{REVISION}.zip"


@contextmanager
def next_release(user, statement):
    folder = shutil.copytree(schema._FOLDER, user.root / "migrations")
    (folder / "versions/r9000_next.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9000', {REVISION!r}\n"
        f"def upgrade():\n    op.execute({statement!r})\n",
        encoding="utf-8",
    )
    with patch.multiple(schema, _FOLDER=folder, REVISIONS=[*schema.REVISIONS, "9000"]):
        yield


def test_the_backup_from_before_a_migration_restores_in_both_releases(user, new_user):
    user.enter_project()
    fill(user)
    user.tool("context_remember", type="fact", content="Kept in a folder with no remote")
    before, backup = tables(user), user.home / BACKUP
    with next_release(
        user, "ALTER TABLE memories ADD mood text DEFAULT 'new'; UPDATE memories SET content = upper(content)"
    ):
        migrated = tables(user)
        assert stat.S_IMODE(backup.stat().st_mode) == 0o600
        user.cli("memory", "add", "Written after the migration")
        user.cli("db", "restore", backup, "--replace", "--yes")
        assert user.sql("SELECT content, mood FROM memories ORDER BY id") == [
            ("USE TABS", "new"),
            ("USE SPACES", "new"),
        ]
        assert tables(user) == migrated
    older = new_user()
    older.cli("db", "restore", backup)
    assert tables(older) == before
    older.folder = user.folder
    assert "Kept in a folder with no remote" in older.tool("context_resume")


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [("DELETE FROM memories; SELECT 1 / 0", "division by zero"), ("DELETE FROM memories", "Cannot write")],
)
def test_a_migration_changes_nothing_if_it_or_its_backup_fails(user, statement, complaint):
    fill(user)
    before = tables(user)
    if complaint == "Cannot write":
        (user.home / BACKUP).mkdir()
    with next_release(user, statement):
        assert complaint in user.fails("status")
    assert tables(user) == before


def test_a_new_column_in_every_table_breaks_nothing_and_is_reset_by_nothing(embedding_user):
    user = embedding_user.enter_project()
    # The rows of these two are only ever joined or used up.
    lasting = [name for name in TABLES if name not in ("postings", "backlog")]

    def marked():
        return {name: user.sql(f"SELECT count(extra) FROM {name}") for name in lasting}

    with next_release(user, "; ".join(f"ALTER TABLE {name} ADD extra text" for name in TABLES)):
        session = (
            user.claude().ask("Always use pnpm for installs").say("Looking.", final=False).run("pytest", "1 passed")
        )
        result = session.lines.pop()
        session.save()
        user.cli("nightly")
        user.cli("memory", "add", "Use tabs")
        user.cli("remember", "--type", "task", "Add tax")
        user.cli("checkpoint", "create", "one")
        user.cli("index")
        user.cli("db", "backup", user.root / "unmarked.zip")
        for name in lasting:
            user.sql(f"UPDATE {name} SET extra = 'kept' RETURNING 1")
        before = marked()

        session.lines.append(result)
        session.say("Done.").ask("Thanks").save()
        user.cli("ingest")
        assert user.sql("SELECT passed, extra FROM calls") == [(True, "kept")]
        install(user)
        user.cli("memory", "edit", 1, "Use spaces")
        user.cli("notes", "close", 1)
        user.cli("candidates", "confirm", 1)
        user.cli("nightly")
        assert "[turn 1]" in user.cli("search", "pnpm", "--project", "all")
        assert "[memory 2]" in user.tool("temporal_query", query_string="spaces or tabs?")
        assert marked() == before

        user.cli("db", "backup", user.root / "marked.zip")
        user.cli("export", user.root / "marked.jsonl")
        user.cli("db", "restore", user.root / "unmarked.zip", "--yes")
        assert user.sql("SELECT extra FROM notes UNION ALL SELECT extra FROM calls WHERE id = 1") == [("kept",)] * 2
        user.cli("db", "restore", user.root / "marked.zip", "--replace", "--yes")
        assert marked() == before
        user.cli("import", user.root / "marked.jsonl", "--replace", "--yes")
        assert marked() == before


def test_a_backup_is_read_by_the_names_of_its_columns(user):
    fill(user)
    before, path = tables(user), user.root / "backup.zip"
    user.cli("db", "backup", path)
    with zipfile.ZipFile(path) as backup:
        members = {name: backup.read(name) for name in backup.namelist()}
    manifest = json.loads(members.pop(archive.MANIFEST))
    manifest["columns"] = {table: columns[::-1] for table, columns in manifest["columns"].items()}
    with zipfile.ZipFile(path, "w") as backup:
        backup.writestr(archive.MANIFEST, json.dumps(manifest))
        for name, data in members.items():
            backup.writestr(name, b"".join(b"\t".join(row.split(b"\t")[::-1]) + b"\n" for row in data.splitlines()))
    user.cli("db", "restore", path, "--replace", "--yes")
    assert tables(user) == before

"""What a release with one more revision does to a store."""

import shutil
import stat
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from memory_core.store import schema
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


@pytest.mark.parametrize("complaint", ["division by zero", "Cannot write"])
def test_a_migration_changes_nothing_if_it_or_its_backup_fails(user, complaint):
    fill(user)
    before = tables(user)
    if complaint == "Cannot write":
        (user.home / BACKUP).mkdir()
    with next_release(user, "DELETE FROM memories" + "; SELECT 1 / 0" * (complaint == "division by zero")):
        assert complaint in user.fails("status")
    assert tables(user) == before

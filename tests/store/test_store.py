"""Migrations, external servers and backups."""

import stat
import zipfile

import pytest

from memory_core.store import archive
from memory_core.store.transaction import Tx
from tests.support.stores import fill, tables


def test_five_first_commands_at_once_share_one_server_and_one_migration(new_user):
    user = new_user("embedded", "Application Support/记忆")
    user.claude().ask("Round the cart total").say("Done.").save()
    children = [user.start("review") for _ in range(5)]
    outputs = [child.communicate(timeout=120) for child in children]
    assert all("“Round the cart total” [turn 1]" in out for out, _ in outputs), outputs
    assert user.json("status")["turns"] == 2
    assert stat.S_IMODE(user.home.stat().st_mode) == 0o700
    assert "Stopped" in user.cli("stop")
    assert user.json("status")["turns"] == 2


def test_a_newer_releases_database_is_refused(user):
    user.sql("UPDATE alembic_version SET version_num = '9999' RETURNING 1")
    user.close()
    assert "newer release" in user.fails("status")


@pytest.mark.parametrize("lock", [Tx.lock, Tx.try_lock])
def test_a_writer_sees_the_facts_that_the_one_before_it_left(user, lock):
    with user.core.db.begin() as tx:
        assert tx.fact("turn") is None
        with user.core.db.begin() as other:
            other.set_fact("turn", "theirs")
        lock(tx, "history")
        assert tx.fact("turn") == "theirs"
        tx.set_fact("turn", "ours")
        assert tx.fact("turn") == "ours"


def test_an_unreachable_database_is_one_sentence_without_the_password(new_user, tmp_path):
    for url in (f"postgresql://me:hunter2@/x?host={tmp_path}", "postgres:/me:hunter2@nowhere"):
        error = new_user(url).fails("status")
        assert "MEMCORE_DATABASE_URL" in error
        assert "hunter2" not in error


def test_a_backup_covers_every_table(user):
    with user.core.db.begin() as tx:
        assert {*archive.tables(tx), "alembic_version"} == set(
            tx.values("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        )


def test_restore_brings_back_every_table_and_reuses_no_id(user):
    fill(user)
    before, backup = tables(user), user.root / "backup.zip"
    user.cli("db", "backup", backup)
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    user.cli("memory", "add", "Written after the backup")
    assert "Nothing was changed" in user.fails("db", "restore", backup)
    assert "before-restore" in user.cli("db", "restore", backup, "--replace", "--yes")
    assert tables(user) == before
    assert "[memory 4]" in user.cli("memory", "add", "Written after the restore")


def test_a_damaged_backup_changes_nothing(user):
    fill(user)
    before, backup = tables(user), user.root / "backup.zip"
    user.cli("db", "backup", backup)
    with zipfile.ZipFile(backup) as opened:
        member = opened.getinfo("memories")
    data = bytearray(backup.read_bytes())
    data[member.header_offset + 80] ^= 0xFF
    for damaged in (data, data[: len(data) // 2], b"hello"):
        backup.write_bytes(damaged)
        assert "damaged" in user.fails("db", "restore", backup, "--yes")
    assert tables(user) == before

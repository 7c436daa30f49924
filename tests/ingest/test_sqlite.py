"""Another program's database is read while it is in use."""

import os
import sqlite3
import sys
from contextlib import closing

import pytest

from ingest.sources import sqlite
from ingest.sources.discovery import problem
from ingest.sources.reader import UnknownFormat
from memory_core.base.changes import Changes


@pytest.fixture
def path(tmp_path):
    (folder := tmp_path / "100% é #1").mkdir()
    return folder / "chats.db"


@pytest.fixture
def writer(path):
    with closing(sqlite3.connect(path, isolation_level=None, timeout=0)) as connection:
        connection.executescript("PRAGMA journal_mode = wal; CREATE TABLE said (text); INSERT INTO said VALUES ('a')")
        yield connection


def said(path):
    with sqlite.snapshot(path) as database:
        return [text for (text,) in database.execute("SELECT text FROM said")]


def signature(path):
    return sqlite.describe("toy", path.parent, path).signature


def test_the_log_is_read_and_the_writer_never_waits(path, writer):
    before = signature(path)
    with sqlite.snapshot(path) as database:
        assert database.execute("SELECT count(*) FROM said").fetchone() == (1,)
        assert signature(path) == before
        writer.execute("INSERT INTO said VALUES ('b')")
    assert said(path) == ["a", "b"] and signature(path) != before


def test_a_closed_database_gains_no_files_and_a_rewrite_under_the_reader_is_noticed(path, writer):
    writer.close()
    assert said(path) == ["a"] and os.listdir(path.parent) == [path.name]
    with pytest.raises(OSError, match="changed while"), sqlite.snapshot(path), closing(sqlite3.connect(path)) as other:
        other.executescript("INSERT INTO said VALUES (zeroblob(9000))")


def test_an_unknown_schema_is_named(path, writer):
    writer.execute("ALTER TABLE said RENAME TO spoken")
    with pytest.raises(UnknownFormat) as raised:
        said(path)
    assert problem("db", raised.value).endswith("unknown to this version of Memory Core (no such table: said)")


@pytest.mark.skipif(sys.platform != "linux", reason="inotify")
def test_the_watcher_notices_the_log_but_no_subfolder(path, writer, tmp_path):
    (path.parent / "snapshots").mkdir()
    changes = Changes(lambda: {path.parent: False}, tmp_path / "own")
    changes.watch()
    changes.caught_up(changes.pending())
    (path.parent / "snapshots" / "object").touch()
    assert changes.pending() is None
    writer.execute("INSERT INTO said VALUES ('b')")
    assert changes.pending() is not None

"""The contract between capture and a source: a new one, one that fails, and ids that repeat."""

import json
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from ingest.sources import batches
from ingest.sources.claude import reader as claude
from ingest.sources.claude.reader import ClaudeReader
from ingest.sources.known import SOURCES
from tests.support import toy_source
from tests.support.harness import MONDAY, repository
from tests.support.recorded import install

LATER = MONDAY + timedelta(hours=1)


def texts(user):
    return sorted(text for (text,) in user.sql("SELECT text FROM turns"))


def warnings(user):
    checks = json.loads(user.attempt("doctor", "--json").out)
    return "\n".join(check["detail"] for check in checks if check["name"] == "capture" and check["state"] != "ok")


def test_a_sqlite_source_takes_one_folder_and_one_line(user, monkeypatch):
    monkeypatch.setitem(SOURCES, "toy", toy_source.SOURCE)
    (home := user.root / "toy").mkdir()
    user.configure(TOY_HOME=home)
    user.claude().ask("A zeppelin elsewhere").save()
    for role, text in [("user", "Moor the zeppelin"), ("assistant", "Moored")]:
        with closing(sqlite3.connect(home / "chats.db")) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS messages (chat, cwd, role, at, text)")
            database.execute("INSERT INTO messages VALUES ('a', '/dock', ?, ?, ?)", [role, MONDAY.isoformat(), text])
        report = user.json("ingest")
    assert (report["new_turns"], report["bytes_read"]) == (1, len("Moored"))
    found = user.tool("context_search", query="zeppelin", source="toy")
    assert "Toy Chat" in found and "Moor the" in found and "elsewhere" not in found
    assert user.json("ingest", "--full")["new_turns"] == 0


def test_a_source_that_cannot_list_its_transcripts_holds_up_no_other(user, monkeypatch):
    user.claude_home.mkdir()
    user.codex().ask("zeppelin").save()
    monkeypatch.setattr(ClaudeReader, "find", lambda home, unreadable: {}["missing"])
    assert "zeppelin" in user.tool("context_search", query="zeppelin")
    assert f"{user.claude_home}: KeyError" in user.cli("ingest")
    assert f"{user.claude_home}: KeyError" in warnings(user)


@pytest.mark.parametrize("where", ["reader", "database"])
def test_a_file_that_fails_is_reported_and_holds_up_no_other(user, monkeypatch, where):
    user.claude("/home/dev/a").ask("zeppelin one").save()
    bad = user.claude("/home/dev/b").ask("poison").ask("after").save()
    user.codex("/home/dev/b").ask("zeppelin two").save()
    parsed, read = [], ClaudeReader.read

    def failing(self, line):
        read(self, line)
        if b"poison" in line:
            parsed.append(line)
            if where == "reader":
                raise KeyError("poison")
            self.records[-1].role = None

    with monkeypatch.context() as patch:
        patch.setattr(ClaudeReader, "read", failing)
        patch.setattr("ingest.sources.jsonl.cursor.PIECE", 1)
        for _ in range(3):
            found = user.tool("context_search", query="zeppelin")
            assert "zeppelin one" in found and "zeppelin two" in found
        assert len(parsed) == 1
        assert str(bad.path) in warnings(user)
        report = user.cli("ingest")
        assert str(bad.path) in report and "poison" not in report
        assert texts(user) == ["zeppelin one", "zeppelin two"]
    assert user.json("ingest")["unreadable"] == []
    assert texts(user) == ["after", "poison", "zeppelin one", "zeppelin two"]


def counting(user, name, at=MONDAY):
    """A session with a provider that numbers its replies and calls from 0."""
    session = user.claude(f"/home/dev/{name}", at).ask(f"ask {name}").say(f"start {name}")
    session.run(f"make {name}", "", len(name)).say(f"end {name}")
    session.lines = [re.sub(r'"(msg|toolu)_[0-9a-f-]{37}', r'"\1_', line) for line in session.lines]
    return session


def fork(user, session):
    copy = user.claude(session.cwd, session.at + timedelta(days=1))
    copy.lines = session.path.read_text(encoding="utf-8").splitlines(keepends=True)
    copy.save()


def read_as_the_first_release(user, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(claude, "is_globally_unique", lambda provider_id: True)
        patch.setattr(ClaudeReader, "version", 1)
        user.cli("ingest")


def test_sessions_that_use_the_same_ids_stay_apart_while_a_fork_merges(user):
    first = counting(user, "a").save()
    counting(user, "bb", LATER).save()
    fork(user, first)
    for arguments in ([], ["--full"]):
        user.cli("ingest", *arguments)
        assert texts(user) == ["ask a", "ask bb", "end a", "end bb", "start a", "start bb"]
        assert user.sql("SELECT command, exit_code FROM calls ORDER BY 1") == [("make a", 1), ("make bb", 2)]
        assert user.sql("SELECT count(*) FROM usage") == [(6,)]


def test_rows_under_the_first_releases_keys_keep_their_ids(user, monkeypatch):
    session = counting(user, "a")
    lines, session.lines = session.lines[2:], session.lines[:2]
    session.save()
    read_as_the_first_release(user, monkeypatch)
    before = user.sql("SELECT id, key, text FROM turns ORDER BY id")
    user.cli("ingest")
    session.lines = lines
    fork(user, session.save())
    counting(user, "bb", LATER).save()
    user.cli("ingest")
    assert user.sql("SELECT id, key, text FROM turns ORDER BY id")[:2] == before
    assert texts(user) == ["ask a", "ask bb", "end a", "end bb", "start a", "start bb"]
    owners = user.sql("SELECT command, text FROM calls JOIN turns t ON t.id = turn_id ORDER BY 1")
    assert owners == [("make a", "start a"), ("make bb", "start bb")]


def test_what_was_forgotten_under_such_a_key_stays_so_and_blocks_no_later_session(user, monkeypatch):
    session = counting(user, "a").save()
    read_as_the_first_release(user, monkeypatch)
    [(turn,)] = user.sql("SELECT id FROM turns WHERE text = 'start a'")
    with monkeypatch.context() as patch:
        patch.setattr(ClaudeReader, "version", 1)
        user.cli("forget", "turn", turn, "--yes")
    fork(user, session)
    counting(user, "bb", datetime.now(UTC) + timedelta(days=1)).save()
    user.cli("ingest", "--full")
    assert texts(user) == ["ask a", "ask bb", "end a", "end bb", "start bb"]
    assert user.sql("SELECT command FROM calls") == [("make bb",)]


def test_exclude_matches_the_name_that_a_project_was_given(user):
    folder = repository(user.root / "work[1]")
    user.cli("projects", "add", folder, "--name", "hush")
    user.configure('exclude = ["hush"]')
    user.claude(folder).ask("confidential").save()
    user.claude().ask("public").save()
    user.cli("ingest")
    assert texts(user) == ["public"]


def test_a_second_process_reads_the_same_as_this_one(new_user, monkeypatch):
    here, ahead = new_user(), new_user()
    install(here)
    install(ahead)
    here.cli("ingest")
    monkeypatch.setattr(batches, "BATCH_BYTES", 0)
    monkeypatch.setattr(batches, "read", None)
    ahead.cli("ingest")
    assert ahead.history() == here.history() != new_user().history()

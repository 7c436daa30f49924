"""A store that was replaced, and what a restore keeps."""

import json
import re
import shlex
import shutil
import zipfile
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from memory_core.store import archive, embedded
from memory_core.store.tables import TABLES, references
from tests.support.browsing import client_of
from tests.support.harness import MONDAY, repository
from tests.support.serving import hook
from tests.support.stores import tables

NEW = "this store is new"


def swap(user, new_database):
    user.configure(MEMCORE_DATABASE_URL=new_database("template0"))


def advised(text):
    return shlex.split(re.search(r"`memcore (db restore .*?)`", text)[1])


def backups(user):
    return {path.name: path.read_bytes() for path in (user.home / "backups").glob("*.zip")}


def memories(user):
    return user.sql("SELECT id, content, closed_as, superseded_by FROM memories ORDER BY id")


def as_first_release(user):
    """Take out of the home, the store and the backups all that release 0.1 did not write."""
    user.sql("DELETE FROM facts WHERE name = %(name)s RETURNING 1", name=archive.STORE_IDS)
    (user.home / "store-id").unlink()
    for path in sorted((user.home / "backups").glob("*.zip")):
        with zipfile.ZipFile(path) as backup:
            members = {name: backup.read(name) for name in backup.namelist()}
        manifest = json.loads(members[archive.MANIFEST])
        members[archive.MANIFEST] = json.dumps({name: manifest[name] for name in ("revision", "machine", "ids")})
        members["facts"] = re.sub(rb"store ids\t.*\n", b"", members["facts"])
        with zipfile.ZipFile(path, "w") as backup:
            for name, data in members.items():
                backup.writestr(name, data)


def test_every_door_says_that_a_deleted_store_is_new_and_how_to_restore_it(new_user):
    user = new_user("embedded", "a home")
    user.cli("memory", "add", "Use tabs")
    user.cli("nightly")
    user.close()
    embedded.stop(user.home)
    shutil.rmtree(user.home / "postgres")
    command = advised(user.attempt("memory", "list").err)
    assert advised(user.tool("temporal_query", query_string="tabs")) == command
    doctor = user.attempt("doctor")
    assert (doctor.code, advised(doctor.out)) == (1, command)
    with client_of(user) as client:
        assert advised(hook(user)) == command
        assert NEW in client.get("/api/projects").headers["x-memcore-notice"]
        assert NEW in client.get("/", follow_redirects=True).text
        user.cli(*command)
        assert NEW not in client.get("/", follow_redirects=True).text
    listed = user.attempt("memory", "list")
    assert ("Use tabs" in listed.out, listed.err) == (True, "")


@pytest.mark.parametrize("first_release", [False, True])
def test_the_earlier_stores_backups_stay_until_the_user_decides(user, new_database, first_release):
    user.configure("backups = 2\n")
    user.cli("memory", "add", "Use tabs")
    today = datetime.now(UTC)
    for days in (-1, 0):
        user.now = today + timedelta(days)
        user.cli("nightly")
    if first_release:
        as_first_release(user)
    before = backups(user)
    user.configure("backups = 2\n", MEMCORE_DATABASE_URL=new_database("template0"))
    user.cli("memory", "add", "Use spaces")
    for days in (0, 1, 2, 40):
        user.now = today + timedelta(days)
        assert advised(user.attempt("nightly").err)[-1].endswith(f"nightly-{today.date()}.zip")
    assert "earlier store" in user.fails("db", "backup", user.home / "backups" / min(before))
    assert before.items() <= backups(user).items()
    assert len(backups(user)) == 4
    user.cli("db", "restore", max((user.home / "backups").glob("new-store-*")), "--yes")
    assert NEW in user.attempt("status").err
    user.cli("db", "accept")
    assert user.attempt("nightly").err == ""
    assert min(before) not in backups(user)


def test_a_store_of_the_first_release_is_not_taken_for_new(user):
    user.cli("memory", "add", "Use tabs")
    user.cli("nightly")
    as_first_release(user)
    assert user.attempt("status").err == ""


def test_each_machine_is_told_of_an_emptied_database_until_one_restores_it(user, new_user):
    other = new_user(url := user.env["MEMCORE_DATABASE_URL"])
    other.cli("memory", "add", "Use tabs")
    user.cli("nightly")
    with psycopg.connect(url) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    assert "There is no backup" in other.attempt("status").err
    user.cli(*advised(user.attempt("status").err))
    assert other.attempt("status").err == ""


@pytest.mark.parametrize("name", ["old.zip", "old.jsonl"])
def test_a_restore_keeps_what_exists_nowhere_else_unless_told_to_drop_it(user, name):
    user.folder = repository(user.root / "work")
    path, zipped = user.root / name, name.endswith(".zip")
    restore = ["db", "restore", path] if zipped else ["import", path]
    session = user.claude().ask("Always use pnpm for installs").say("Noted.").save()
    user.cli("nightly")
    user.cli("memory", "add", "Use tabs")
    user.cli("memory", "add", "Deploy on Fridays")
    user.cli("remember", "--type", "task", "Add tax")
    user.now = datetime(2026, 5, 4, 12, tzinfo=UTC)
    user.cli(*(["db", "backup"] if zipped else ["export"]), path)
    user.now, old = None, memories(user)
    session.ask("Rename the quokka module").edit("quokka.py").say("Renamed.").save()
    user.cli("ingest")
    shutil.rmtree(user.claude_home)
    user.cli("memory", "edit", 1, "Use spaces")
    user.cli("memory", "archive", 2)
    user.cli("notes", "close", 1)
    user.cli("checkpoint", "create", "one")
    user.cli("candidates", "confirm", 1)
    before = tables(user)

    asked = user.attempt(*restore, "--replace", stdin="n\n")
    assert all(part in asked.out for part in ("2026-05-04 12:00", "2 memories", "2 turns", "1 checkpoint", "dropped"))
    assert tables(user) == before
    assert "Kept" in user.cli(*restore, stdin="y\n")
    derived = dict.fromkeys(["cursors", "cards", "postings", "backlog"])
    assert tables(user) | derived == before | derived
    assert "[turn 3]" in user.cli("search", "quokka", "--project", "all")
    assert "Dropped" in user.cli(*restore, "--replace", "--yes")
    assert (memories(user), user.json("status")["turns"]) == (old, 2)


def test_a_new_stores_rows_are_renumbered_around_the_backups(embedding_user, new_database):
    user = embedding_user
    user.folder = repository(user.root / "work")
    user.claude("/home/dev/zoo").ask("Feed the wombat").edit("wombat.py").say("Fed.").save()
    user.cli("ingest")
    shutil.rmtree(user.claude_home)
    session = user.claude(at=MONDAY + timedelta(1)).ask("Fix the cart").say("Fixed.").save()
    user.cli("memory", "add", "Use tabs")
    user.cli("memory", "add", "Deploy on Fridays")
    user.cli("remember", "--type", "task", "Add tax")
    user.cli("checkpoint", "create", "one")
    user.cli("index")
    user.cli("nightly")
    turns = user.sql("SELECT id, text FROM turns ORDER BY id")

    swap(user, new_database)
    session.ask("Always use pnpm for installs").edit("quokka.py").say("Noted.").save()
    user.cli("memory", "add", "Deploy on Fridays")
    user.cli("memory", "add", "Write tests last")
    user.cli("memory", "edit", 2, "Write tests first")
    user.cli("remember", "--type", "task", "Add shipping")
    user.cli("checkpoint", "create", "one")
    user.cli("nightly")
    user.cli("candidates", "confirm", 1)
    user.claude("/mnt/other/zoo").ask("Another zoo").save()
    user.cli("index")
    user.cli("ingest")
    command = advised(user.attempt("status").err)
    assert "different ids" in user.cli(*command, "--yes")

    assert user.sql("SELECT id, text FROM turns ORDER BY id LIMIT 4") == turns
    assert [row[1:] for row in memories(user)[:2]] == [("Use tabs", None, None), ("Deploy on Fridays", None, None)]
    assert user.sql(
        "SELECT m.content, m.closed_as, n.content FROM memories m JOIN memories n ON n.id = m.superseded_by ORDER BY m.id"
    ) == [("Deploy on Fridays", "merged", "Deploy on Fridays"), ("Write tests last", "superseded", "Write tests first")]
    [(turn,)] = user.sql("SELECT id FROM turns WHERE text LIKE 'Always%%'")
    assert user.sql(
        """SELECT evidence -> 0 ->> 'ref', source_turn FROM candidates c
           JOIN receipts r ON candidate_id = c.id JOIN memories m ON m.id = r.memory_id"""
    ) == [(f"turn {turn}", turn)]
    assert user.sql("SELECT content FROM checkpoints c JOIN notes n ON n.id = ANY(note_ids) ORDER BY c.id") == [
        ("Add tax",),
        ("Add shipping",),
    ]
    assert user.sql("SELECT count(*), count(DISTINCT project_id) FROM sessions") == [(3, 3)]
    assert user.sql("SELECT count(DISTINCT project_id) FROM notes") == [(1,)]
    assert f"[turn {turn}]" in user.cli("search", "pnpm", "--project", "all")
    assert "quokka.py" in user.cli("search", "quokka", "--project", "all")
    assert "quokka.py" in user.cli("card", "2026-03-03")
    user.cli("index")
    assert user.sql("SELECT count(*) FROM vectors") == [(7 + 6 + 2,)]
    history = user.history()
    user.cli("ingest", "--full")
    assert user.history() == history
    merged = memories(user)
    user.cli(*command, "--yes")
    assert (memories(user), user.history()) == (merged, history)
    assert "Stored" in user.cli("memory", "add", "Written after the restore")


def test_what_either_store_forgot_stays_forgotten(user, new_user):
    user.claude().ask("First zebra").ask("Second okapi").ask("Third").save()
    other = new_user()
    shutil.copytree(user.claude_home, other.claude_home)
    user.cli("forget", "turn 1", "--yes")
    user.cli("db", "backup", user.root / "old.zip")
    other.cli("forget", "turn 2", "--yes")
    other.cli("db", "restore", user.root / "old.zip", "--yes")
    other.cli("ingest", "--full")
    assert other.sql("SELECT text FROM turns") == [("Third",)]
    assert not re.search("zebra|okapi", other.everything_stored())


def test_a_forgotten_project_does_not_take_along_what_was_written_there_since(user):
    user.folder = repository(user.root / "work")
    user.cli("remember", "--type", "fact", "Old zebra")
    user.cli("db", "backup", user.root / "old.zip")
    user.cli("forget", "project work", "--yes")
    user.cli("remember", "--type", "fact", "New okapi")
    user.cli("db", "restore", user.root / "old.zip", "--yes")
    assert user.sql("SELECT content FROM notes") == [("New okapi",)]


def test_a_session_that_went_on_after_the_backup_is_indexed_and_in_order(user, new_database):
    session = user.claude().ask("Forget me").ask("Count the wombats").say("Counted.").save()
    user.cli("nightly")
    user.cli("forget", "turn 1", "--yes")
    user.sql("UPDATE turns SET text = 'Counted. Three quokkas.', parts = parts || 1::bigint WHERE id = 3 RETURNING 1")
    command = ["db", "restore", *(user.home / "backups").glob("nightly-*"), "--yes"]
    user.cli(*command)
    assert "[turn 3]" in user.cli("search", "quokkas", "--project", "all")
    assert user.sql("SELECT ref FROM backlog ORDER BY ref") == [(2,), (3,)]

    swap(user, new_database)
    session.ask("And the emus").save()
    user.cli("ingest")
    user.sql("UPDATE turns SET seq = seq - 1 RETURNING 1")  # Release 0.1 left no gap for a forgotten request.
    user.cli(*command)
    assert user.sql("SELECT seq, text FROM turns ORDER BY seq") == [
        (2, "Count the wombats"),
        (3, "Counted."),
        (4, "And the emus"),
    ]


def test_turns_that_each_store_alone_has_are_ordered_by_time(user):
    user.claude().ask("Left out").say("One").ask("Two").ask("Three").save()
    user.cli("ingest")
    user.sql("DELETE FROM turns WHERE text = 'Left out' RETURNING 1")
    user.sql("UPDATE turns SET session_id = -1 WHERE text = 'Two' RETURNING 1")
    user.sql("UPDATE turns SET seq = 3 WHERE text = 'Three' RETURNING 1")
    user.cli("db", "backup", user.root / "old.zip")
    user.sql("DELETE FROM turns WHERE text = 'Three' RETURNING 1")
    user.sql("UPDATE turns SET session_id = 1, key = 7 WHERE text = 'Two' RETURNING 1")
    user.cli("db", "restore", user.root / "old.zip", "--yes")
    assert user.sql("SELECT seq, text FROM turns WHERE session_id = 1 ORDER BY seq") == [
        (2, "One"),
        (3, "Two"),
        (4, "Three"),
    ]


def test_a_reopened_memory_takes_its_wording_back(user):
    user.cli("memory", "add", "use tabs")
    user.cli("memory", "edit", 1, "Use tabs")
    user.cli("db", "backup", user.root / "old.zip")
    user.cli("memory", "reopen", 1)
    before = memories(user)
    user.cli("db", "restore", user.root / "old.zip", "--yes")
    assert memories(user) == before


def test_an_export_is_imported_again_after_a_change(user):
    user.cli("memory", "add", "Use tabs")
    user.cli("export", export := user.root / "store.jsonl")
    user.cli("import", export, "--replace", "--yes")
    assert "already imported" in user.cli("import", export, "--replace")
    user.cli("memory", "archive", 1)
    assert "Restored" in user.cli("import", export, "--replace", "--yes")
    assert memories(user) == [(1, "Use tabs", None, None)]


@pytest.mark.parametrize("form", ["jsonl", "markdown"])
def test_an_export_into_an_unread_pipe_holds_no_transaction(user, form):
    user.folder = repository(user.root / "work")
    notes = (json.dumps({"type": "fact", "content": f"{number} " + "word " * 40}) + "\n" for number in range(600))
    (user.root / "notes.jsonl").write_text("".join(notes), encoding="utf-8")
    user.cli("import", user.root / "notes.jsonl")
    with user.start("export", "--format", form) as export:
        export.stdout.read(2_000)
        open_transactions = user.sql(
            """SELECT count(*) FROM pg_stat_activity
               WHERE datname = current_database() AND application_name = 'memcore' AND xact_start IS NOT NULL"""
        )
        assert export.poll() is None
        assert "599 word" in export.stdout.read()
    assert open_transactions == [(1,)]  # Only the one that asks.


def test_every_reference_between_merged_tables_is_declared_in_order(user):
    declared = {(table.name, *reference) for table in TABLES.values() for reference in references(table).items()}
    names = list(TABLES)
    foreign_keys = user.sql(
        """SELECT conrelid::regclass::text, attname::text, confrelid::regclass::text FROM pg_constraint
           JOIN pg_attribute ON attrelid = conrelid AND attnum = conkey[1] WHERE contype = 'f'"""
    )
    assert set(foreign_keys) < declared
    assert all(names.index(target) <= names.index(name) for name, _, target in declared)

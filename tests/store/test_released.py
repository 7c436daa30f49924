"""What release 0.1 wrote keeps opening whole."""

import hashlib

import psycopg
import pytest

from memory_core.index import postings
from memory_core.index.documents import Kind
from tests.support.harness import ROOT

RELEASED = ROOT / "tests/fixtures/release-0.1"
# Every table that cannot be made again from the others, and the vectors, which take hours to make.
KEPT = {
    "projects": 1,
    "sessions": 2,
    "turns": 9,
    "calls": 5,
    "usage": 10,
    "memories": 4,
    "memory_events": 2,
    "notes": 3,
    "checkpoints": 1,
    "candidates": 2,
    "receipts": 1,
    "forgotten": 2,
    "vectors": 16,
}


def rows(url, table):
    with psycopg.connect(url) as connection:
        return [row for (row,) in connection.execute(f"SELECT to_jsonb(t) FROM {table} t")]


def released_store(new_database):
    url = new_database("template0")
    with psycopg.connect(url) as connection:
        connection.execute((RELEASED / "store.sql").read_bytes())
    return url


def test_revision_0001_is_frozen():
    text = (ROOT / "migrations/versions/r0001_core.py").read_text(encoding="utf-8")
    assert (
        hashlib.sha256(text.encode()).hexdigest() == "166a3e84e6569530a716f91f45288d509af8742cb23548632cfe94d29df15b5a"
    )


@pytest.mark.parametrize("form", ["store", "backup", "export"])
def test_what_the_first_release_wrote_opens_whole_with_the_same_ids(new_user, new_database, form):
    original = released_store(new_database)
    if form == "store":
        user = new_user(released_store(new_database))
        user.cli("status")
    elif form == "backup":
        user = new_user()
        user.cli("db", "restore", RELEASED / "backup.zip")
    else:
        user = new_user()
        user.cli("import", RELEASED / "export.jsonl")

    for table, count in KEPT.items():
        before, after = rows(original, table), rows(user.env["MEMCORE_DATABASE_URL"], table)
        assert len(before) == len(after) == count, table
        without_new_columns = [{column: row[column] for column in before[0]} for row in after]
        assert [row for row in before if row not in without_new_columns] == [], table

    user.cli("nightly")
    assert "[turn 7]" in user.cli("search", "wombat")
    assert "[memory 2]" in user.tool("temporal_query", query_string="indent with spaces")
    assert "[note 3]" in user.cli("resume", "--project", "shop")
    card = user.cli("card", "2026-03-02")
    assert all(part in card for part in ("[card 1]", "[turn 1]", "rounded once", "abc1234"))
    assert "[memory 5]" in user.cli("memory", "add", "Written after the upgrade")

    # The first session's transcript comes back, as far as the forgotten turn, and a new session follows.
    session = (
        user.claude()
        .ask("Fix the rounding in the cart 购物车\ttotal")
        .plan({"Round once": "completed", "Add tax": "pending"})
    )
    session.edit("cart.py").run("pytest", "3 passed in 0.1s").commit("abc1234", "Round the total once")
    session.say("The total is now rounded once, at checkout.").ask("The launch is called zebra").save()
    user.claude("/home/dev/zoo").ask("Feed the okapi").save()
    user.cli("ingest", "--full")
    assert user.sql("SELECT id, text FROM turns WHERE id > 10 OR id = 3") == [(11, "Feed the okapi")]
    assert user.sql("SELECT count(*) FROM calls") == [(KEPT["calls"],)]
    assert "zebra" not in user.everything_stored()


def test_the_word_index_of_the_first_release_is_rebuilt_by_passage(new_user, new_database):
    user = new_user(released_store(new_database))
    with user.core.db.begin_unmigrated() as tx:  # That release indexed so long a text as one piece.
        tx.run("UPDATE turns SET text = repeat('The wombat digs. ', 50) WHERE id = 7")
    user.cli("ingest")
    with user.core.db.begin() as tx:
        [entries] = postings.fetch(tx, Kind.TURN, ["wombat"])
    assert sorted(entries["chunk"][entries["ref"] == 7]) == [0, 1, 2]

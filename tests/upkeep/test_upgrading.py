"""What an earlier reader, masking or analysis stored is brought up to today's."""

import os
from contextlib import contextmanager

import pytest
from msgspec import structs

from ingest import masking
from ingest.records import Call, Interim, Result, Rollback, SessionFacts, Turn, Usage
from ingest.sources import batches
from ingest.sources.claude.reader import ClaudeReader
from ingest.sources.codex.reader import CodexReader
from ingest.sources.jsonl import cursor
from memory_core.history import capture, exchanges
from memory_core.history.batch import Batch
from memory_core.index import packing, postings, upkeep
from memory_core.upkeep import remasking, upgrading
from tests.support.recorded import install


def worse(record):
    """Misses some turns, and gets the rest wrong."""
    match record:
        case Turn() if record.key % 4 == 0:
            return []
        case Turn():
            return [structs.replace(record, text=f"garbled {record.text}", final=not record.final, role="user")]
        case Call():
            return [structs.replace(record, command="garbled", turn=None)]
        case Result():
            return [structs.replace(record, ok=False, output="garbled")]
        case Usage():
            return [structs.replace(record, output=record.output + 1000)]
        case SessionFacts() if record.cwd:
            return [structs.replace(record, cwd="/gone/elsewhere", remote=None)]
        case Interim() | Rollback():
            return []
    return [record]


@contextmanager
def old_reader(change=worse):
    begin = Batch.__init__

    def begin_worse(self, tx, places, pieces):
        pieces = [structs.replace(p, records=[r for record in p.records for r in change(record)]) for p in pieces]
        begin(self, tx, places, pieces)

    with pytest.MonkeyPatch.context() as patch:
        for reader in (ClaudeReader, CodexReader):
            patch.setattr(reader, "version", reader.version - 1)
        patch.setattr(Batch, "__init__", begin_worse)
        yield


def indexed(user):
    """Each word of each turn, without the ids."""
    keys = dict(user.sql("SELECT id, key FROM turns"))
    rows = user.sql("SELECT term, entries FROM postings WHERE term >> 32 = 2")
    return sorted(
        (term, keys.get(ref, 0)) for term, data in rows for ref in packing.np.frombuffer(data, packing.ENTRY)["ref"]
    )


@pytest.mark.parametrize("way", ["whole", "in pieces", "interrupted"])
@pytest.mark.parametrize("direction", [1, -1], ids=["forwards", "backwards"])
def test_after_an_upgrade_the_store_equals_a_fresh_one_and_keeps_its_ids(new_user, monkeypatch, way, direction):
    fresh, user = new_user(), new_user()
    install(fresh)
    install(user)
    fresh.cli("ingest")
    with old_reader():
        user.cli("ingest")
    ids = dict(user.sql("SELECT key, id FROM turns"))
    assert upgrading.left(user.core).transcripts
    for number, path in enumerate(sorted(user.claude_home.rglob("*.jsonl"))[::direction]):
        os.utime(path, (number, number))  # So that a fork is read after its original, or before it.
    if way != "whole":
        monkeypatch.setattr(cursor, "PIECE", 6_000)
        monkeypatch.setattr(batches, "_BATCH_RECORDS", 5)
    if way == "interrupted":
        write, numbers = Batch.write, iter(range(1, 10_000))

        def write_or_die(self, packer):
            written = write(self, packer)
            if next(numbers) in (2, 7, 15):
                raise SystemExit(9)
            return written

        monkeypatch.setattr(Batch, "write", write_or_die)
        for _ in range(3):
            user.fails("ingest")
    user.cli("ingest")
    assert user.history() == fresh.history()
    assert indexed(user) == indexed(fresh)
    assert all(ids.get(key, number) == number for key, number in user.sql("SELECT key, id FROM turns"))
    assert "garbled" not in user.everything_stored()
    assert upgrading.left(user.core) == upgrading.Left()


def test_prompts_are_weighed_again_once_they_have_been_read_again(user):
    user.claude().ask("Never push to main.").save()
    with old_reader(lambda record: [structs.replace(record, text="garbled") if isinstance(record, Turn) else record]):
        assert user.json("candidates", "list") == []
    user.cli("ingest")
    assert [candidate["description"] for candidate in user.json("candidates", "list")] == ["Never push to main."]


def test_a_turn_that_the_client_has_dropped_from_its_file_outlives_an_upgrade(user):
    path = user.claude().ask("First").ask("Dropped").ask("Last").save().path
    with old_reader(lambda record: [record]):
        user.cli("ingest")
    path.write_bytes(b"".join(line for line in path.read_bytes().splitlines(True) if b"Dropped" not in line))
    user.cli("ingest")
    assert user.sql("SELECT text FROM turns ORDER BY seq") == [("First",), ("Dropped",), ("Last",)]


def test_an_older_machine_undoes_nothing_but_stores_new_turns(new_user, new_database):
    database = new_database()
    newer, older = new_user(database), new_user(database)
    install(newer)
    install(older)
    session = newer.claude().ask("First").save()
    newer.cli("ingest")
    before = newer.history()
    with old_reader():
        older.cli("ingest")
    assert newer.history() == before
    session.ask("Second").save()
    with old_reader(lambda record: [record]):
        newer.cli("ingest")
    assert newer.sql("SELECT count(*) FROM turns WHERE text IN ('First', 'Second')") == [(2,)]


def test_what_was_forgotten_stays_so_with_its_gap_and_what_has_no_transcript_stays(user):
    user.claude().ask("One").say("Missed").ask("Private").say("Working").run("echo walrus").say("Answer").save()
    gone = user.claude("/home/dev/other").ask("Gone").save()
    with old_reader(lambda record: [] if getattr(record, "text", "") == "Missed" else [record]):
        user.cli("ingest")
        for text in ("Private", "Working"):
            [(turn,)] = user.sql("SELECT id FROM turns WHERE text = %(text)s", text=text)
            user.cli("forget", "turn", turn, "-y")
    gone.path.unlink()
    user.cli("search", "Missed")
    ids = dict(
        user.sql(
            "SELECT text, id FROM turns ORDER BY session_id = (SELECT session_id FROM turns WHERE text = 'Gone'), seq"
        )
    )
    assert list(ids) == ["One", "Missed", "Answer", "Gone"]
    assert "walrus" not in user.everything_stored()
    with user.core.db.begin() as tx:
        pairing = exchanges.pair(tx, ids.values())
    assert (pairing.request_of, pairing.after_gap) == ({ids["Missed"]: ids["One"]}, {ids["Answer"]})


def test_new_turns_are_read_before_old_files_are_read_again(user):
    user.claude().ask("Old").save()
    with old_reader(lambda record: [record]):
        user.cli("ingest")
    user.claude("/home/dev/other").ask("New").save()
    assert capture.catch_up(user.core).new_turns == 1
    assert upgrading.left(user.core) == upgrading.Left(transcripts=1)


def test_newer_masking_reaches_every_copy_and_joins_memories_that_become_alike(user, monkeypatch):
    user.enter_project()
    session = user.claude(user.folder).ask("The code is walrus1").run("unlock walrus1", "walrus1 failed", 1).save()
    user.cli("ingest")
    session.path.unlink()
    user.cli("card", "2026-03-02")
    user.cli("remember", "--type", "fact", "The door opens with walrus1")
    for code in ("walrus1", "walrus2"):
        user.tool("upsert_preference", content=f"Unlock with {code}")
    monkeypatch.setattr(masking, "VERSION", masking.VERSION + 1)
    monkeypatch.setattr(remasking, "redact", lambda text: text.replace("walrus1", "[x]").replace("walrus2", "[x]"))
    assert "upgrade" in user.attempt("doctor").out
    user.cli("ingest")
    assert "walrus" not in user.everything_stored()
    assert user.json("search", "walrus1") == []
    assert "The code is [x]" in user.cli("search", "code")
    assert user.sql("SELECT closed_as, superseded_by FROM memories ORDER BY id") == [(None, None), ("merged", 1)]
    assert user.sql("SELECT value FROM facts WHERE name = 'rewrite due'") == [("yes",)]


def test_the_word_index_is_rebuilt_and_forget_leaves_nothing_meanwhile(user, monkeypatch):
    user.claude().ask("alpha one").ask("beta two").ask("gamma three").ask("delta four").save()
    analyse = packing.packed_terms
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "packed_terms", lambda text: analyse(text[::-1]))
        user.cli("ingest")
    monkeypatch.setattr(postings, "VERSION", postings.VERSION + 1)
    monkeypatch.setattr(upgrading, "_ROWS", 2)
    upgrading.run(user.core, seconds=0)
    reply = user.tool("context_search", query="alpha")
    assert ("alpha one" in reply, "being rebuilt" in reply) == (True, True)
    user.tool("context_forget", ref="turn 3")
    assert 0 not in {key for _, key in indexed(user)}
    user.cli("nightly")
    assert "delta four" in user.cli("search", "delta")
    assert user.json("search", "atled") == []


def test_newer_vectors_are_queued_again(user, monkeypatch):
    user.claude().ask("One").ask("Two").save()
    user.cli("ingest")
    with user.core.db.begin() as tx:
        tx.run("DELETE FROM backlog WHERE ref = 1")
    monkeypatch.setattr(upkeep, "VECTORS_VERSION", upkeep.VECTORS_VERSION + 1)
    user.cli("ingest")
    assert user.sql("SELECT ref FROM backlog ORDER BY ref") == [(1,), (2,)]


def test_a_new_store_has_nothing_to_upgrade(user):
    user.claude().ask("One").save()
    capture.ingest(user.core)
    assert not upgrading.run(user.core)

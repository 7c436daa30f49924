"""The second process that reads a large ingest."""

import time

import psutil

from ingest.sources import batches
from ingest.sources.discovery import identify
from memory_core.store import embedded
from tests.support.chats import said


def test_suspending_an_ingest_does_not_cut_a_batch_short_where_python_is_unbuffered(user, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    starts = [batches.Start(identify(user.claude().ask("A long prompt. " * 20_000).save().path), None)]
    load = batches.pickle.load

    def load_after_a_pause(pipe):
        pipe.peek(1)  # The reader is now within a write that the pipe cannot hold.
        for reader in psutil.Process().children():
            if batches.__name__ in " ".join(reader.cmdline()):
                reader.suspend()
                while reader.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
                    time.sleep(0.001)
                reader.resume()
        monkeypatch.setattr(batches.pickle, "load", load)
        return load(pipe)

    monkeypatch.setattr(batches.pickle, "load", load_after_a_pause)
    with batches.read_ahead(starts) as parsed:
        assert list(parsed) == list(batches.read(starts))


def test_a_large_first_ingest_reads_while_the_store_is_being_made(new_user, monkeypatch):
    user, start, readers = new_user("embedded"), embedded.start, []
    user.claude().ask("one").save()

    def note_readers_and_start(home):
        readers.extend(p for p in psutil.Process().children() if batches.__name__ in " ".join(p.cmdline()))
        start(home)

    monkeypatch.setattr(batches, "BATCH_BYTES", 0)
    monkeypatch.setattr(embedded, "start", note_readers_and_start)
    assert said(user) == ["one"]
    assert len(readers) == 1

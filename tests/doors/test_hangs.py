"""No read waits for a writer, and every call ends: with an answer, or with an error that names the cause."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from datetime import timedelta

import psutil
import psycopg
import pytest

from memory_core.base import paths
from memory_core.store import cluster, embedded
from memory_core.upkeep import nightly
from tests.support.harness import MONDAY, shut_down
from tests.support.serving import Session, eventually, hook, kill, service

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="suspends processes and mounts file systems")
BEHIND = "This may be behind"


@contextmanager
def suspended(*processes):
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in filter(psutil.Process.is_running, processes):
            process.resume()


@contextmanager
def a_stuck_writer(user):
    """Holds what an ingest or a restore holds when it is suspended."""
    with user.core.lock("ingest"), user.core.db.begin() as tx:
        tx.lock("history", "memories", "vectors")
        yield


def test_reads_answer_beside_a_stuck_writer_and_say_that_they_may_be_behind(user):
    chat = user.claude().ask("The zeppelin leaks").say("Patched.").save()
    user.cli("search", "zeppelin")
    chat.ask("Always moor the zeppelin").save()
    with a_stuck_writer(user):
        for tool, arguments in [("context_search", {"query": "zeppelin"}), ("get_daily_review", {})]:
            text = user.tool(tool, **arguments)
            assert (BEHIND in text, "zeppelin leaks" in text, "moor" in text) == (True, True, False)
        result = user.attempt("sessions", "show", chat.path.stem)
        assert (result.code, BEHIND in result.err, "zeppelin leaks" in result.out) == (0, True, True)
        assert "[card None]" not in result.out
    text = user.tool("context_search", query="zeppelin")
    assert (BEHIND in text, "moor" in text) == (False, True)


def test_a_write_beside_a_stuck_writer_names_it_and_stores_nothing(user):
    with a_stuck_writer(user):
        assert "Another memcore process is writing" in user.tool_error("upsert_preference", content="Use tabs")
    assert user.json("memory", "list") == []


def test_rewriting_tables_gives_way_to_an_open_read(user):
    user.claude().ask("one").say("two").save()
    user.cli("forget", "turn", "2", "--yes")
    with psycopg.connect(user.env["MEMCORE_DATABASE_URL"]) as reader:
        reader.execute("SELECT FROM turns")
        assert "next nightly job" in user.attempt("nightly").err
        assert list(user.home.glob("backups/nightly-*.zip"))
    before = user.sql("SELECT pg_relation_filenode('turns')")
    assert user.attempt("nightly").err == ""
    assert user.sql("SELECT pg_relation_filenode('turns')") != before


def test_a_suspended_postgres_is_named_and_stop_mends_it(new_user):
    user = new_user("embedded")
    session = Session(user)
    session.call("upsert_preference", content="Use tabs")
    server = psutil.Process(embedded.server_pid(user.home))
    with suspended(server, *server.children()):
        assert "Postgres is suspended" in session.call("context_search", query="tabs")
        assert "Postgres is suspended" in user.fails("memory", "list")
        user.cli("stop")
    assert "Use tabs" in session.call("review_long_term_memory")
    session.close()


def test_a_suspended_service_is_named_and_its_late_answer_is_dropped(user):
    session = Session(user)
    session.call("upsert_preference", content="Use tabs")
    with suspended(psutil.Process(service(user)["pid"])):
        session.send("tools/call", name="review_long_term_memory", arguments={})
        assert "Use tabs" in user.process("memory", "list").out
        assert "failed  service" in user.attempt("doctor").out
        assert "does not answer" in session.receive()["error"]["message"]
    assert "Use tabs" in session.call("review_long_term_memory")
    with suspended(psutil.Process(service(user)["pid"])):
        user.cli("stop")
    assert "Use tabs" in session.call("review_long_term_memory")
    session.close()


def test_the_service_and_postgres_outlive_their_sockets(new_user):
    user = new_user("embedded")
    first = Session(user)
    first.call("upsert_preference", content="Use tabs")
    shutil.rmtree(paths.socket_dir(user.home))
    second = Session(user)
    for session in (first, second):
        assert "Use tabs" in session.call("review_long_term_memory")
        session.close()
    assert "the service and the embedded Postgres" in user.cli("stop")


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=160m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("cannot mount a file system")
    yield folder
    shut_down(folder / "memcore")
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with pytest.raises(OSError, match="No space"), (disk / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))


@pytest.mark.parametrize("running", [True, False])
def test_on_a_full_disk_reads_work_and_every_door_names_the_cause(new_user, small_disk, running):
    user = new_user("embedded")
    user.home = small_disk / "memcore"
    user.configure(MEMCORE_HOME=user.home)
    chat = user.claude(user.folder).ask("The zeppelin leaks").say("Patched.").save()
    user.cli("search", "zeppelin")
    user.close()
    if not running:
        user.cli("stop")
    fill(small_disk)
    chat.ask("Moor the zeppelin").save()
    session = Session(user)
    for text in (session.call("context_search", query="zeppelin"), session.call("get_daily_card"), hook(user)):
        assert ("zeppelin leaks" in text, "disk is full" in text) == (True, True)
    assert "disk is full" in session.call("upsert_preference", content="Use tabs")
    assert "failed  disk" in user.attempt("doctor").out
    (small_disk / "filler").unlink()
    assert "Moor the zeppelin" in session.call("context_search", query="zeppelin")
    session.close()


def test_a_nightly_job_counts_for_sessions_in_every_zone(user):
    user.now = MONDAY
    user.configure(TZ="Pacific/Kiritimati").cli("nightly")
    assert not nightly.is_due(user.configure(TZ="Pacific/Pago_Pago").core)
    user.now += timedelta(days=1)
    assert nightly.is_due(user.core)


@pytest.mark.parametrize("last_user", ["a command", "a killed service"])
def test_postgres_ends_after_its_last_user(new_user, last_user):
    user = new_user("embedded").configure("exit_after = 0.5")
    if last_user == "a command":
        assert json.loads(user.process("status", "--json").out)["database"] == "embedded"
    else:
        session = Session(user)
        session.call("review_long_term_memory")
        kill(user)
        session.close()
    eventually(lambda: embedded.server_pid(user.home) is None)


def test_on_macos_a_commit_reaches_the_drive(tmp_path, monkeypatch):
    os.makedirs((files := cluster.Cluster(tmp_path)).data)
    monkeypatch.setattr(sys, "platform", "darwin")
    files.configure(18)
    assert "wal_sync_method = 'fsync_writethrough'" in (files.data / "postgresql.conf").read_text(encoding="utf-8")


def test_a_command_ends_quietly_when_its_reader_has_gone(user):
    user.env["PYTHONUNBUFFERED"] = ""
    child = user.start("status")
    child.stdout.close()
    assert child.communicate(timeout=60)[1] == ""

"""Many clients, several machines, and a database that changes under the product."""

import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psycopg
import pytest

from eval import corpus
from memory_core.store import embedded
from tests.support.harness import MONDAY, repository
from tests.support.serving import Session, eventually, service

CLIENTS, ROUNDS = 16, 3


def attempt(session, tool, **arguments):
    session.send("tools/call", name=tool, arguments=arguments)
    result = session.receive()["result"]
    return not result.get("isError"), result["content"][0]["text"]


def ok(session, tool, **arguments):
    succeeded, text = attempt(session, tool, **arguments)
    assert succeeded, text
    return text


def first_id(text):
    return int(re.search(r"\[\w+ (\d+)\]", text)[1])


def replace_latest(session, tool, argument, **arguments):
    """Correct item 1 or, on being told what replaced it, that one. Returns which was replaced, and by which."""
    target = 1
    while not (reply := attempt(session, tool, **arguments, **{argument: target}))[0]:
        successor = re.search(r"by \w+ (\d+); use that one", reply[1])
        assert successor, reply[1]
        target = int(successor[1])
    return target, first_id(reply[1])


def work(session, number, together):
    together.wait()
    edit = replace_latest(session, "edit_memory", "memory_id", content=f"Indent by {number + 10}")
    note = replace_latest(session, "context_remember", "supersedes", type="decision", content=f"Ship {number + 10}")
    for step in range(ROUNDS):
        ok(session, "upsert_preference", content=f"All agree on rule{step}")
        ok(session, "context_remember", type="fact", content=f"All know fact{step}")
        own = first_id(ok(session, "upsert_preference", content=f"Prefer tool{number}x{step}"))
        assert first_id(ok(session, "temporal_query", query_string=f"tool{number}x{step}")) == own
        reads = [("context_search", {"query": "return value"}), ("get_daily_review", {}), ("context_resume", {})]
        tool, arguments = reads[(number + step) % len(reads)]
        ok(session, tool, **arguments)
    return edit, note


def test_sixteen_clients_write_and_read_during_an_ingest(new_user):
    user, clean = new_user().enter_project(), new_user()
    sessions = [session.ready() for session in [Session(user, ready=False) for _ in range(CLIENTS)]]
    ok(sessions[0], "upsert_preference", content="Indent by 2")
    ok(sessions[0], "context_remember", type="decision", content="Ship 1")
    corpus.generate(clean.claude_home, clean.codex_home, megabytes=8)
    together = threading.Barrier(CLIENTS + 1)
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(work, session, number, together) for number, session in enumerate(sessions)]
        together.wait()
        for client in ("claude", "codex"):
            shutil.copytree(clean.root / client, user.root / client)
        ingests = 0
        while not all(client.done() for client in clients):
            user.cli("ingest", "--full")
            ingests += 1
    edits, notes = zip(*(client.result() for client in clients), strict=True)
    for session in sessions:
        session.close()
    assert ingests
    for table, replaced in (("memories", edits), ("notes", notes)):
        assert user.sql(f"SELECT id, superseded_by FROM {table} WHERE superseded_by > 0 ORDER BY 1") == sorted(replaced)
    assert user.sql("SELECT count(*) FROM memories WHERE valid_at IS NULL") == [(1 + ROUNDS + CLIENTS * ROUNDS,)]
    assert user.sql("SELECT count(*) FROM memory_events WHERE action = 'reaffirmed'") == [((CLIENTS - 1) * ROUNDS,)]
    assert user.sql("SELECT count(*) FROM notes WHERE closed_at IS NULL") == [(1 + ROUNDS,)]
    clean.cli("ingest")
    assert user.history() == clean.history()
    assert user.sql("SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()") == [(0,)]


@pytest.fixture
def machines(new_user, new_database):
    url = new_database()
    return new_user(url, "laptop"), new_user(url, "desktop")


def test_two_machines_that_start_at_once_see_each_others_work(new_user, new_database):
    url = new_database("template0")
    machines = new_user(url, "laptop"), new_user(url, "desktop")
    for machine in machines:
        machine.claude(name=machine.root.name).ask(f"Fix the {machine.root.name} build").say("Fixed.").save()
    for child in [machine.start("ingest") for machine in machines]:
        assert child.communicate(timeout=120)[1] == ""
    sessions = {machine.root.name: Session(machine) for machine in machines}
    for name, session in sessions.items():
        ok(session, "upsert_preference", content=f"Back up the {name}")
        ok(session, "get_daily_card")
    for machine in machines:
        machine.codex(name=f"later-{machine.root.name}").ask(f"Polish the {machine.root.name} theme").save()
        ok(sessions[machine.root.name], "context_search", query="theme")
    for session, other in zip(sessions.values(), reversed(sessions), strict=True):
        assert f"Fix the {other} build" in ok(session, "context_search", query=f"{other} build")
        assert f"Back up the {other}" in ok(session, "temporal_query", query_string=other)
        assert f"Polish the {other} theme" in ok(session, "get_daily_card", full=True)
        session.close()
    assert [machine.json("status")["turns"] for machine in machines] == [6, 6]


def test_transcripts_at_one_path_on_two_machines_keep_their_own_cursors(machines, tmp_path):
    mount, writers = tmp_path / "claude", {}
    for machine in machines:
        machine.configure(CLAUDE_CONFIG_DIR=mount)
        writers[machine] = machine.claude(name=machine.root.name)
        writers[machine].path = writers[machine].path.with_name("same.jsonl")

    def ingest(machine):
        machine.claude_home.rename(mount)
        report = machine.json("ingest")
        mount.rename(machine.claude_home)
        return report["bytes_read"]

    for prompt in ("First", "Second"):
        for machine, writer in writers.items():
            added = len(writer.ask(f"{prompt} on the {machine.root.name}").lines[0])
            writer.save()
            assert ingest(machine) == added
    assert [ingest(machine) for machine in machines] == [0, 0]
    assert [text for (text,) in machines[0].sql("SELECT text FROM turns ORDER BY id")] == [
        f"{prompt} on the {name}" for prompt in ("First", "Second") for name in ("laptop", "desktop")
    ]


def test_a_session_that_is_copied_to_another_machine_is_stored_once(machines):
    laptop, desktop = machines
    laptop.claude().ask("Begin").say("Begun.").save()
    desktop.claude().ask("Begin").say("Begun.").ask("Go on").save()
    for child in [machine.start("ingest") for machine in machines]:
        assert child.communicate(timeout=120)[1] == ""
    assert laptop.sql("SELECT text FROM turns ORDER BY seq") == [("Begin",), ("Begun.",), ("Go on",)]


@pytest.mark.parametrize(("second_remote", "shared"), [("shop", True), ("blog", False), (None, False)])
def test_one_folder_name_on_two_machines_is_one_project_only_by_its_remote(machines, tmp_path, second_remote, shared):
    folder = tmp_path / "app"
    for number, (machine, remote) in enumerate(zip(machines, ("shop", second_remote), strict=True)):
        shutil.rmtree(folder, ignore_errors=True)
        machine.folder = repository(folder, remote and f"git@example.com:team/{remote}.git")
        machine.claude(folder, MONDAY + timedelta(hours=number)).ask(f"Deploy from the {machine.root.name}").save()
        machine.tool("context_remember", type="fact", content=f"Noted on the {machine.root.name}")
        machine.cli("ingest")
    desktop = machines[1]
    found, handoff = desktop.tool("context_search", query="deploy"), desktop.tool("context_resume")
    assert ("Deploy from the desktop" in found, "Noted on the desktop" in handoff) == (True, True)
    assert ("Deploy from the laptop" in found, "Noted on the laptop" in handoff) == (shared, shared)
    assert "Deploy from the laptop" in desktop.tool("context_search", query="deploy", project="all")


def test_a_service_outlives_a_database_that_goes_away(new_user):
    host = new_user("embedded").home
    embedded.start(host)
    user = new_user(psycopg.conninfo.make_conninfo(**embedded.connection_params(host)))
    session = Session(user)
    ok(session, "upsert_preference", content="Before the outage")
    pid = service(user)["pid"]
    embedded.stop(host)
    user.claude().ask("Said during the outage").save()
    for tool, arguments in (("upsert_preference", {"content": "Refused"}), ("context_search", {"query": "outage"})):
        succeeded, text = attempt(session, tool, **arguments)
        assert not succeeded
        assert "The database is not available" in text
    embedded.start(host)
    assert "[memory 2]" in ok(session, "upsert_preference", content="After the outage")
    eventually(lambda: user.sql("SELECT text FROM turns") == [("Said during the outage",)])
    assert user.sql("SELECT content FROM memories ORDER BY id") == [("Before the outage",), ("After the outage",)]
    assert service(user)["pid"] == pid
    session.close()


def test_a_running_machine_stops_writing_once_another_has_migrated(machines):
    laptop, desktop = machines
    laptop.tool("upsert_preference", content="Before")
    desktop.sql("UPDATE alembic_version SET version_num = '9999' RETURNING 1")
    assert "newer release" in laptop.tool_error("upsert_preference", content="After")
    with desktop.core.db.begin_unmigrated() as tx:
        assert tx.values("SELECT content FROM memories") == ["Before"]


def test_a_database_that_comes_back_empty_is_filled_again(user):
    user.claude().ask("Still on disk").save()
    user.tool("upsert_preference", content="Gone with the database")
    with psycopg.connect(user.env["MEMCORE_DATABASE_URL"]) as admin:
        admin.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    assert "[memory 1]" in user.tool("upsert_preference", content="Begun again")
    assert "Still on disk" in user.tool("context_search", query="disk")

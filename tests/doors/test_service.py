"""The service, through real processes."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import time

import anyio
import httpx2
import psutil
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult

from ingest.sources.claude.reader import ClaudeReader
from memory_core.__main__ import _EVERYDAY
from memory_core.doors import control, link
from memory_core.doors.cli import app
from memory_core.store import embedded
from tests.support.harness import ROOT, repository
from tests.support.serving import Session, eventually, hook, kill, service, stdio


def test_ten_sessions_share_one_service_and_each_keeps_its_project(user):
    sessions = []
    for number in range(10):
        user.folder = user.root / f"project{number}"
        (user.folder / "ingest").mkdir(parents=True)
        (user.folder / "ingest/__init__.py").write_text(
            "raise SystemExit('the project was imported')", encoding="utf-8"
        )
        user.env["PYTHONPATH"] = str(user.folder)
        sessions.append(Session(user, ready=False))
    for number, session in enumerate(sessions):
        session.ready().call("context_remember", type="fact", content=f"Fact {number}")
    for number, session in enumerate(sessions):
        assert session.call("context_resume").count("Fact ") == 1
        assert f"Fact {number}" in session.call("context_resume")
    record = service(user)
    assert psutil.Process(record["pid"]).cwd() == str(user.home)
    assert stat.S_IMODE(os.stat(os.path.dirname(record["address"])).st_mode) == 0o700
    for session in sessions:
        session.close()
    user.cli("stop")
    assert service(user) is None


def test_a_session_outlives_the_service_and_postgres(new_user):
    user = new_user("embedded")
    session = Session(user)
    session.call("upsert_preference", content="First")
    first = kill(user)
    assert "[memory 2]" in session.call("upsert_preference", content="Second")
    assert service(user)["pid"] != first
    postgres = psutil.Process(embedded.server_pid(user.home))
    for process in [postgres, *postgres.children()]:
        process.kill()
    assert session.call("review_long_term_memory").count("[memory") == 2
    session.close()


def test_a_write_in_flight_is_reported_and_not_repeated(user):
    user.enter_project()
    session = Session(user)
    session.call("context_remember", type="fact", content="Known project")
    with user.core.db.begin() as tx:
        tx.lock("memories")
        session.send("tools/call", name="context_record_test", arguments={"command": "pytest", "passed": True})
        eventually(lambda: user.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        kill(user)
    assert "It was not repeated" in session.receive()["error"]["message"]
    assert "pytest" not in session.call("context_resume")
    session.close()


def test_a_cancelled_call_is_not_answered_and_the_session_goes_on(user):
    session = Session(user)
    with user.core.db.begin() as tx:
        tx.lock("memories")
        session.send("tools/call", name="upsert_preference", arguments={"content": "Slow"})
        eventually(lambda: user.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        session.write({"method": "notifications/cancelled", "params": {"requestId": session.sent}})
        assert session.call("context_checkpoints") == "No checkpoints."
    session.close()


def test_an_oversized_request_is_refused_and_the_session_goes_on(user):
    session = Session(user)
    session.send("tools/call", name="upsert_preference", arguments={"content": "x" * 9_000_000})
    refusal = session.receive()
    assert (refusal["id"], "over the limit of 8 MB" in refusal["error"]["message"]) == (2, True)
    assert session.call("review_long_term_memory") == "None yet."
    session.close()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_elicitation_passes_through(user, mode):
    async def accept(context, params):
        return ElicitResult(action="accept", content={"remember": True})

    async def main():
        async with Client(stdio(user), mode=mode, elicitation_callback=accept) as client:
            assert len((await client.list_tools()).model_dump_json(by_alias=True, exclude_none=True)) <= 16_000
            await client.call_tool(
                "upsert_preference", {"content": "I plan early", "namespace": "reflective", "confirmed_by_user": True}
            )

    anyio.run(main)
    assert "answered yes" in user.json("memory", "show", 1)["memory"]["consent"]


def test_it_captures_embeds_and_runs_the_nightly_job_unasked(embedding_user):
    user = embedding_user
    session = Session(user)
    user.codex().ask("Written while the service is up").save()
    eventually(lambda: user.sql("SELECT 1 FROM vectors"))
    eventually(lambda: list(user.home.glob("backups/nightly-*.zip")))
    for number in range(20):
        user.claude(name=f"session-{number}").ask(f"needle{number}x").save()
        assert f"needle{number}x" in session.call("context_search", query=f"needle{number}x")
    assert "needle7x" in user.process("search", "needle7x").out
    session.close()


def test_a_changed_config_holds_from_the_next_call(user):
    session = Session(user)
    user.configure('exclude = ["secret"]')
    assert "No transcripts" in session.call("get_daily_card")
    user.claude("/home/dev/secret").ask("confidential").save()
    assert "confidential" not in session.call("get_daily_card")
    user.configure("exclude = [")
    assert "config.toml" in session.call("get_daily_card")
    assert "failed  config" in session.call("context_doctor")
    session.close()


def test_it_leaves_and_postgres_stays_only_while_a_command_is_connected(new_user):
    user = new_user("embedded").configure("exit_after = 0.2")
    user.cli("nightly")
    Session(user).close()
    eventually(lambda: not service(user))
    time.sleep(1.5)
    assert embedded.server_pid(user.home)
    user.close()
    eventually(lambda: embedded.server_pid(user.home) is None)


def test_after_an_upgrade_a_session_gets_the_new_service(user, tmp_path):
    for package in ("ingest", "memory_core", "migrations"):
        shutil.copytree(ROOT / package, tmp_path / "site" / package)
    user.env["PYTHONPATH"] = str(tmp_path / "site")
    session = Session(user)
    (tmp_path / "site/memory_core/__init__.py").write_text('__version__ = "9.9"', encoding="utf-8")
    eventually(lambda: not service(user))
    assert session.call("review_long_term_memory") == "None yet."
    assert service(user)["version"] == "9.9"
    session.close()


def test_mcp_over_http_needs_the_token(user):
    user.enter_project()
    server = user.start("serve")
    url = server.stdout.readline().split(" at ")[1].split(",")[0]
    token = (user.home / "token").read_text(encoding="ascii")
    assert httpx2.post(url, json={}, headers={"authorization": "Bearer wrong"}, trust_env=False).status_code == 401

    async def main():
        headers = {"authorization": f"Bearer {token}", "x-memcore-folder": str(user.folder)}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            return await client.call_tool("context_remember", {"type": "fact", "content": "Over HTTP"})

    assert "Stored [note 1]" in anyio.run(main).content[0].text
    server.terminate()
    assert server.communicate(timeout=30)[1] == ""
    assert server.returncode == 0


def test_the_hook_gives_the_handoff_once_and_within_the_limit(user):
    user.folder = repository(user.root / "shop")
    user.codex(user.folder).ask("Fix the cart").save()
    user.tool("upsert_preference", content="Answer briefly")
    for number in range(40):
        user.tool("context_remember", type="fact", content=f"{number} " + "😀" * 200)
    session = Session(user)
    context = hook(user, session_id="one")
    assert "Fix the cart" in context
    assert "Answer briefly" in context
    assert 3000 < len(context.encode("utf-16-le")) // 2 <= 10_000
    assert hook(user, session_id="one", source="resume") == ""
    assert "Fix the cart" in hook(user, session_id="one", source="compact")
    session.close()


@pytest.mark.parametrize("trouble", ["bad input", "no database", "no home", "stopped service"])
def test_on_trouble_the_hook_points_to_context_resume(user, trouble):
    if trouble == "no database":
        user.env["MEMCORE_DATABASE_URL"] = f"postgresql:///x?host={user.root}"
    if trouble == "no home":
        user.env["MEMCORE_HOME"] = str(user.home / "config.toml")
    if trouble == "stopped service":
        Session(user).close()
        os.kill(service(user)["pid"], signal.SIGSTOP)
    result = user.process("hook", "session-start", stdin="{oops" if trouble == "bad input" else "{}")
    if trouble == "stopped service":
        kill(user)
    assert (result.code, "context_resume" in result.out) == (0, True)


def test_what_a_session_starts_imports_only_the_standard_library():
    script = "import sys; before = set(sys.modules); import memory_core.__main__, memory_core.doors.forwarder, memory_core.doors.hook; "
    script += "print(*sorted({name.partition('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names))"
    assert subprocess.check_output([sys.executable, "-c", script], encoding="utf-8") == "ingest memory_core\n"


def test_a_changed_format_is_reported_and_read_again_by_a_better_reader(user, monkeypatch):
    session = user.claude().ask("Before the change")
    for number in range(10):
        session.record("prompt-v2", message={"content": f"After {number}"})
    session.save()
    assert "grew but yielded no turns" in user.cli("review")
    assert "grew but yielded no turns" in eventually(lambda: "not ready" not in (text := hook(user)) and text)
    control.stop(user.home)
    checks = {check["name"]: check for check in json.loads(user.attempt("doctor", "--json").out)}
    assert (checks["format"]["state"], checks["database"]["state"]) == ("failed", "ok")
    assert all(check["fix"] for check in checks.values() if check["state"] != "ok")

    read = ClaudeReader.read
    monkeypatch.setattr(ClaudeReader, "version", ClaudeReader.version + 1)
    monkeypatch.setattr(ClaudeReader, "read", lambda self, line: read(self, line.replace(b"prompt-v2", b"user")))
    review = user.cli("review")
    assert "After 9" in review
    assert "yielded no turns" not in review


def test_a_command_prints_the_same_whether_or_not_the_service_answers_it(user):
    user.claude().ask("Always use uv.").say("Noted.").save()
    user.cli("memory", "add", "Use tabs")
    user.cli("nightly")
    commands = [
        ("memory", "search", "tabs"),
        ("memory", "show", "1"),
        ("memory", "twins"),
        *((group, "list") for group in ("memory", "candidates", "sessions", "projects")),
    ]
    alone = []
    for command in commands:
        alone.append(user.process(*command))
        control.stop(user.home)
    assert user.process("diary", "--no-open").code == 0
    assert [user.process(*command) for command in commands] == alone
    assert all(result.code == 0 and result.out for result in alone)


def test_a_command_leaves_a_service_whose_jobs_wait_for_an_agent(embedding_user):
    user = embedding_user
    assert user.process("search", "tabs").code == 0
    pid = eventually(lambda: service(user))["pid"]
    user.claude().ask("Always use tabs.").save()
    eventually(lambda: user.sql("SELECT 1 FROM turns"))
    assert "Always use tabs" in user.process("search", "tabs").out
    assert f"running as process {pid}" in user.attempt("doctor").out
    time.sleep(1.5)
    assert not user.sql("SELECT 1 FROM vectors")
    Session(user).close()
    eventually(lambda: user.sql("SELECT 1 FROM vectors"))
    assert service(user)["pid"] == pid


def test_a_commands_service_leaves_by_itself(user):
    user.configure("exit_after = 0.2").process("status")
    log = user.home / "logs/service.log"
    eventually(lambda: log.exists() and "nobody is here" in log.read_text(encoding="utf-8"))


def test_no_service_follows_a_failure_or_comes_up_after_stop(user):
    assert user.process("memory", "show", "7").code
    assert not list(user.home.glob("locks/service-*"))
    control.order(user.core.settings.home)
    control.stop(user.home)
    time.sleep(1)
    assert not control.is_running(user.home, link.service_name())


def test_each_everyday_command_is_in_the_module_that_is_loaded_for_it():
    for words, module in _EVERYDAY.items():
        found = app.command(module)
        for word in words:
            found = found.commands[word]
        assert found.callback.__module__ == f"memory_core.doors.cli.{module}"


def test_a_command_that_the_service_answers_writes_once_and_in_the_callers_project(user, tmp_path):
    user.folder = repository(tmp_path / "shop")
    assert user.process("diary", "--no-open").code == 0
    assert "[note 1]" in user.process("remember", "-t", "fact", "The intro is short", "--file", "README.md").out
    assert "[memory 1]" in user.process("memory", "add", "Use tabs", "--project", "current").out
    assert "no memory 7" in user.process("memory", "add", "Use spaces", "--supersedes", "7").err
    assert [(m["content"], m["project"], m["source"]) for m in user.json("memory", "list")] == [
        ("Use tabs", "shop", "user")
    ]
    assert user.sql("SELECT count(*) FROM notes") == [(1,)]
    assert "README.md unchanged" in user.cli("resume", "--json")

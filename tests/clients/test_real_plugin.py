"""The plugin installs in the real Claude Code and Codex, and beside setup nothing is doubled."""

import json
import sys
from pathlib import Path

import pytest

from memory_core.recall.reminders.remind import HEADING
from tests.support.chats import tell
from tests.support.clients.api import Call
from tests.support.clients.claude import Claude
from tests.support.clients.codex import Codex
from tests.support.clients.machine import scratch_machine
from tests.support.harness import ROOT, User
from tests.support.setting_up import findings

PREFERENCE = "Write weights in grams, never in ounces."
HANDOFF = "# Handoff: shop"
PLUGIN_TOOLS = {Claude: "mcp__plugin_memcore_memory-core", Codex: "mcp__memory_core"}
REMEDY = "uv tool install"


@pytest.fixture
def machine(tmp_path):
    with scratch_machine(tmp_path) as machine:
        # Codex passes no PYTHONPATH to a server, and the plugin must run the code under test.
        program = machine.home / "bin/memcore"
        script = f'#!/bin/sh\nPYTHONPATH="{ROOT}" exec "{Path(sys.executable).with_name("memcore")}" "$@"\n'
        program.unlink()
        program.write_text(script, encoding="utf-8")
        program.chmod(0o755)
        yield machine


@pytest.fixture
def user(machine, monkeypatch):
    user = User(machine.home, None, monkeypatch).configure(PATH=machine.env["PATH"])
    yield user
    user.close()


def chat(client):
    """Which servers answered a read. The handoff and a subagent's reminder must each come once."""
    servers = {"plugin": PLUGIN_TOOLS[type(client)], "setup": "mcp__memcore"}
    reads = {name: Call("temporal_query", {"query_string": "weights"}, tools) for name, tools in servers.items()}
    errand = client.delegate("Count the files.")
    told = client.ask("Where were we?", *reads.values(), errand, "Done.")
    assert told.opening.count(HANDOFF) == 1
    assert (errand.opening.count(HEADING), errand.opening.count(PREFERENCE)) == (1, 1)
    results = {name: told.result(read) for name, read in reads.items()}
    unknown = {Claude: "No such tool", Codex: "unsupported call"}[type(client)]
    return {name: PREFERENCE in result for name, result in results.items() if unknown not in result}


def troubles(user, client):
    return [name for name, check in findings(user).items() if check.state != "ok" and name.startswith(client.label)]


@pytest.mark.parametrize("kind", [Claude, Codex])
def test_the_plugin_serves_once_with_setup_before_or_after_it(machine, user, kind):
    client, name = kind(machine), kind.__name__.lower()
    tell(user, "Describe the layout of the cart page.", cwd=machine.project)
    user.cli("memory", "add", PREFERENCE)
    user.cli("setup", name, "--yes")
    machine.run("memcore", "hook", "session-start")  # This starts the service.
    client.install_plugin()
    if kind is Codex:
        client.trust_hooks()
        client.configure_memcore()
    assert troubles(user, client) == []
    assert chat(client) == {"setup": True}

    assert "still has the plugin" in user.cli("uninstall", name, "--yes")
    assert troubles(user, client) == []
    assert "the plugin provides the server and the hooks" in user.cli("setup", name, "--yes")
    assert chat(client) == {"plugin": True}

    write = Call("upsert_preference", {"content": "Always deploy on Fridays."}, PLUGIN_TOOLS[kind])
    refusal = client.ask("Remember that.", write, "I could not.").result(write)
    assert {Claude: "haven't granted", Codex: "cancelled"}[kind] in refusal
    user.cli("ingest")
    stored = user.everything_stored()
    assert "Where were we?" in stored
    assert [ours for ours in ("# Handoff", HEADING, "[memory 1]") if ours in stored] == []


def test_doctor_sees_that_codex_does_not_trust_the_plugin_yet(machine, user):
    codex = Codex(machine)
    codex.install_plugin()
    assert troubles(user, codex) == ["Codex hook trust"]
    codex.trust_hooks()
    assert troubles(user, codex) == []
    user.configure(PATH=machine.home / "tmp")
    assert troubles(user, codex) == ["Codex plugin"]


def test_without_the_program_the_user_is_told_and_the_chat_goes_on(machine):
    claude, codex = Claude(machine), Codex(machine)
    claude.install_plugin()
    codex.install_plugin()
    codex.trust_hooks()
    away = (machine.home / "bin/memcore").rename(machine.home / "away")
    try:
        chats = [claude.ask("Hello.", claude.shell("true"), "Hi.")]
        with codex.app_server() as server:
            chats.append(server.ask(server.start_thread(), "Hello.", codex.shell("true"), "Hi."))
    finally:
        away.rename(machine.home / "bin/memcore")
    assert not any(REMEDY in each.conversation(-1) for each in chats)
    [transcript] = machine.claude_home.glob("projects/*/*.jsonl")
    notes = [json.loads(line).get("attachment", {}) for line in transcript.read_bytes().splitlines()]
    assert [REMEDY in note["content"] for note in notes if note.get("type") == "hook_system_message"] == [True]
    runs = [message["params"]["run"] for message in server.received if message["method"] == "hook/completed"]
    assert [REMEDY in each["text"] for run in runs for each in run["entries"] if each["kind"] == "warning"] == [True]

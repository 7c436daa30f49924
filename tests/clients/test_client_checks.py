"""Doctor sees what is missing from each client's config."""

import json
import sys
from pathlib import Path

import pytest

from memory_core.clients import known, setup
from memory_core.clients.edits import ReminderHook
from memory_core.clients.installation import Installation
from memory_core.clients.ledger import Part
from tests.support.setting_up import connect, data_of, findings, install, put, text_of, without_programs

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the fake programs are shell scripts")


@pytest.fixture
def user(user):
    return without_programs(user)


def test_checks_follow_the_state_of_each_client(user):
    assert findings(user) == {}
    put(user, {"claude/settings.json": '{"cleanupPeriodDays": 1}', ".cursor/mcp.json": "{"})
    found = findings(user)
    assert {name: check.state for name, check in found.items()} == {
        "Claude Code server": "warning",
        "Claude Code hook": "warning",
        "Claude Code reminders": "warning",
        "Claude Code transcripts": "warning",
        "Cursor": "failed",
    }
    assert found["Claude Code hook"].fix == "Run `memcore setup claude`."
    user.cli("setup", "claude", "--yes")
    assert findings(user)["Claude Code server"].state == findings(user)["Claude Code hook"].state == "ok"
    user.configure(MEMCORE_HOME=user.root / "other")
    assert "another memory" in findings(user)["Claude Code hook"].detail


def test_codex_trust_counts_only_for_the_hook_as_it_stands(user):
    connect(user, Installation(Path("/opt/é/memcore"), Path("/data")), "codex")
    assert "until you trust it" in findings(user)["Codex hook trust"].detail
    # Codex 0.177 gives this hash for the hook above.
    digest = "sha256:f6cb795789d6eb0164eebd8a1e16c3cd1c2a8204503adc0f117cb3e594ea3e62"
    state = f'[hooks.state."{user.codex_home}/hooks.json:session_start:0:0"]\ntrusted_hash = "{digest}"\n'
    put(user, {"codex/config.toml": text_of(user, "codex/config.toml") + state})
    assert findings(user)["Codex hook trust"].detail.startswith("UserPromptSubmit, PostToolUse, SubagentStart: ")
    assert "changed since you trusted it" in user.cli("setup", "--yes")


def test_doctor_sees_that_codex_runs_no_hooks(user):
    put(user, {"codex/config.toml": "[features]\nhooks = false\n"})
    user.cli("setup", "codex", "--yes")
    assert findings(user)["Codex hooks"].detail == "All hooks are turned off."


@pytest.mark.parametrize(("client", "file"), [("claude", "claude/settings.json"), ("codex", "codex/hooks.json")])
def test_setup_adds_reminders_to_an_earlier_installation_behind_the_users_hooks(user, client, file):
    mine = {"matcher": "Bash", "hooks": [{"type": "mcp_tool", "server": "lint", "tool": "hook"}]}
    put(user, {file: json.dumps({"hooks": {"PostToolUse": [mine]}})})
    before = text_of(user, file)
    [chosen] = known.choose(install(user), [client])
    targets = chosen.targets()
    for target in targets:
        target.edits = [edit for edit in target.edits if not isinstance(edit, ReminderHook)]
    setup.apply(user.home, [Part(chosen.name, chosen.label, targets)])
    earlier = data_of(user, file)["hooks"]
    assert "no memcore hook for UserPromptSubmit, PostToolUse" in findings(user)[f"{chosen.label} reminders"].detail

    user.cli("setup", client, "--yes")
    hooks = data_of(user, file)["hooks"]
    assert hooks["SessionStart"] == earlier["SessionStart"]
    assert hooks["PostToolUse"][0] == mine and hooks["PostToolUse"][1]["hooks"][0]["server"] == "memcore"
    assert findings(user)[f"{chosen.label} reminders"].state == "ok"
    user.cli("uninstall", "--yes")
    assert text_of(user, file) == before

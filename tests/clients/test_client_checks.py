"""Doctor sees what is missing from each client's config."""

import sys
from pathlib import Path

import pytest

from memory_core.clients.installation import Installation
from tests.support.setting_up import connect, findings, put, text_of, without_programs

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
    assert findings(user)["Codex hook trust"].state == "ok"
    assert "changed since you trusted it" in user.cli("setup", "--yes")

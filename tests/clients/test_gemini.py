"""Setup and doctor for Gemini CLI."""

import sys
import tomllib

import pytest

from tests.support.setting_up import data_of, findings, put, text_of, without_programs

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the fake programs are shell scripts")

SETTINGS, POLICY = ".gemini/settings.json", ".gemini/policies/memcore.toml"
THEIRS = '// mine\n{\n  "hooks": {"AfterTool": [{"hooks": [{"type": "command", "command": "date"}]}]}\n}\n'


@pytest.fixture
def user(user):
    return without_programs(user)


def troubles(user):
    return {name for name, check in findings(user).items() if check.state != "ok"}


def test_setup_adds_only_its_own_entries_and_uninstall_takes_them_out(user):
    put(user, {SETTINGS: THEIRS})
    assert troubles(user) == {"Gemini CLI server", "Gemini CLI hook", "Gemini CLI reminders"}
    user.cli("setup", "--yes")
    once = text_of(user, SETTINGS)
    user.cli("setup", "--yes")
    assert text_of(user, SETTINGS) == once
    assert troubles(user) == set()
    hooks = data_of(user, SETTINGS)["hooks"]
    timeouts = {event: [group["hooks"][0].get("timeout") for group in groups] for event, groups in hooks.items()}
    assert timeouts == {"SessionStart": [10_000], "BeforeAgent": [5_000], "AfterTool": [None, 5_000]}
    (rule,) = tomllib.loads(text_of(user, POLICY))["rule"]
    assert "context_search" in rule["toolName"]
    assert "context_forget" not in rule["toolName"]
    user.cli("uninstall", "--yes")
    assert text_of(user, SETTINGS) == THEIRS
    assert not (user.root / POLICY).exists()


@pytest.mark.parametrize(
    ("setting", "trouble"),
    [
        ('"hooksConfig": {"enabled": false}', "Gemini CLI hooks"),
        ('"mcp": {"allowed": ["docs"]}', "Gemini CLI tools"),
        ('"mcp": {"excluded": ["memcore"]}', "Gemini CLI tools"),
    ],
)
def test_doctor_notices_what_is_turned_off(user, setting, trouble):
    put(user, {SETTINGS: f"{{{setting}}}"})
    user.cli("setup", "--yes")
    assert troubles(user) == {trouble}

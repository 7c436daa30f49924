"""Setup, uninstall and doctor on OpenCode's files."""

import pytest

from tests.support.setting_up import data_of, findings, put, snapshot, text_of, without_programs

CONFIG, PLUGIN = ".config/opencode/opencode.jsonc", ".config/opencode/plugins/memcore.js"


@pytest.fixture
def user(user):
    return without_programs(user)


def states(user):
    return [findings(user)[f"OpenCode {part}"].state for part in ("server", "hook")]


def test_setup_keeps_the_users_file_and_uninstall_restores_it(user):
    put(user, {CONFIG: '{\n  // Mine\n  "mcp": {"maps": {"type": "remote"},},\n}\n'})
    before = snapshot(user)
    assert states(user) == ["warning", "warning"]
    user.cli("setup", "opencode", "--yes")
    assert "// Mine" in text_of(user, CONFIG) and list(data_of(user, CONFIG)["mcp"]) == ["maps", "memcore"]
    assert states(user) == ["ok", "ok"]
    user.cli("uninstall", "--yes")
    assert snapshot(user) == before


def test_a_second_setup_mends_the_entry_where_it_is(user):
    entry = '{"mcp": {"memcore": {"command": ["/gone/memcore", "mcp", "--mine"], "timeout": 9}}}'
    put(user, {CONFIG: "{}", (older := CONFIG.removesuffix("c")): entry})
    assert states(user)[0] == "failed"
    user.cli("setup", "opencode", "--yes")
    mended = data_of(user, older)["mcp"]["memcore"]
    assert (mended["command"][1:], mended["timeout"], text_of(user, CONFIG)) == (["mcp", "--mine"], 9, "{}")
    put(user, {PLUGIN: text_of(user, PLUGIN) + "broken("})
    assert states(user) == ["ok", "warning"]


def test_someone_elses_plugin_of_that_name_is_left_alone(user):
    put(user, {PLUGIN: "export const Mine = 1\n"})
    before = snapshot(user)
    assert "Move it away" in user.fails("setup", "opencode", "--yes")
    assert snapshot(user) == before

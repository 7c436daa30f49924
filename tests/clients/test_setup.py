"""Setup adds only its own entries, and uninstall takes out exactly those."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path, PureWindowsPath

import pytest

from ingest.sources.known import variables
from memory_core.base.errors import MemcoreError
from memory_core.clients import changes, known, shell_path
from memory_core.clients.installation import Installation, executable
from memory_core.doors import control
from memory_core.index.embedding.model import Model
from tests.support.harness import repository
from tests.support.setting_up import connect, data_of, fake, findings, install, put, snapshot, text_of, without_programs

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the fake programs are shell scripts")

VSCODE = "Library/Application Support/Code/User" if sys.platform == "darwin" else ".config/Code/User"
FILES = {
    "claude/.claude.json": '{\n  "numStartups": 3,\n  "mcpServers": {\n    "docs": {"command": "docs"}\n  }\n}',
    "claude/settings.json": (
        '{\r\n\t"permissions": {"allow": ["Bash(ls)", "mcp__memcore__context_read"]},\r\n'
        '\t"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "date"}]}]}\r\n}\r\n'
    ),
    "codex/config.toml": '# mine\nmodel = "x"  # fast\n\n[mcp_servers.docs]\ncommand = "docs"\n\n# looks\n[tui]\na = 1\n',
    ".cursor/mcp.json": '\ufeff{\n    "mcpServers": {\n        "docs": {"url": "http://a//b"} // 文档\n    }\n}\n',
    ".cursor/hooks.json": '{"version": 1, "hooks": {"sessionStart": [{"command": "./mine.sh"}]}}\n',
    f"{VSCODE}/mcp.json": '// top\n{\n\t"servers": {\n\t\t/* none, } */\n\t},\n\t"inputs": [],\n}\n',
}


@pytest.fixture
def user(user):
    return without_programs(user.enter_project())


def test_setup_registers_the_server_in_every_installed_client(user):
    put(user, FILES)
    user.cli("setup", "--yes")
    saved = ("MEMCORE_HOME", "MEMCORE_MODEL_DIR", *variables())
    env = {name: os.environ[name] for name in saved if os.environ.get(name)}
    entry = {"command": str(executable()), "args": ["mcp"], "env": env}
    typed = {"type": "stdio"} | entry
    assert os.access(executable(), os.X_OK)
    assert data_of(user, "claude/.claude.json")["mcpServers"] == {"docs": {"command": "docs"}, "memcore": typed}
    assert data_of(user, "codex/config.toml")["mcp_servers"] == {"docs": {"command": "docs"}, "memcore": entry}
    assert data_of(user, ".cursor/mcp.json")["mcpServers"] == {"docs": {"url": "http://a//b"}, "memcore": typed}
    assert data_of(user, f"{VSCODE}/mcp.json") == {"servers": {"memcore": typed}, "inputs": []}
    assert not list(user.root.rglob("claude_desktop_config.json"))


def test_only_tools_that_destroy_nothing_run_unprompted(user):
    user.cli("setup", "claude", "--yes")
    rules = data_of(user, "claude/settings.json")["permissions"]["allow"]
    allowed = {rule.removeprefix("mcp__memcore__") for rule in rules}
    offered = {tool.name for tool in user.connected(lambda client: client.list_tools()).tools}
    assert allowed < offered
    assert offered - allowed == {
        "upsert_preference",
        "resolve_pattern",
        "edit_memory",
        "archive_memory",
        "context_forget",
    }


def test_layout_comments_modes_and_links_survive(user):
    put(user, FILES)
    config, kept = user.codex_home / "config.toml", user.root / "dotfiles.toml"
    config.rename(kept)
    config.symlink_to(kept)
    kept.chmod(0o640)
    user.cli("setup", "--yes")
    for name, before in FILES.items():
        after = iter(text_of(user, name))
        assert all(character in after for character in before), f"{name} lost something"
    settings = text_of(user, "claude/settings.json")
    assert settings.count("\n") == settings.count("\r\n")
    assert '}, // 文档\n        "memcore": {\n            "type"' in text_of(user, ".cursor/mcp.json")
    assert config.is_symlink() and kept.stat().st_mode & 0o777 == 0o640
    backups = {path.read_bytes().decode() for path in (user.home / changes.BACKUPS).iterdir()}
    assert backups == set(FILES.values())


def test_a_second_setup_asks_nothing_and_writes_nothing(user):
    put(user, FILES)
    user.cli("setup", "--yes", "--project")
    files = [path for path in user.root.rglob("*") if path.is_file() and "locks" not in path.parts]
    before = [(path.stat().st_ino, path.stat().st_mtime_ns) for path in files]
    assert user.cli("setup", "--project").count("already set up") == 5
    assert [(path.stat().st_ino, path.stat().st_mtime_ns) for path in files] == before


@pytest.mark.parametrize("files", [FILES, {}, dict.fromkeys(FILES, "")], ids=["full", "absent", "empty"])
def test_uninstall_gives_back_the_same_bytes_and_keeps_the_data(user, files):
    put(user, files)
    user.tool("upsert_preference", content="Use port 8080")
    before = snapshot(user)
    user.cli("setup", *known.CLIENTS, "--yes", "--project")
    assert snapshot(user) != before
    user.cli("uninstall", "--yes")
    assert snapshot(user) == before
    assert "Use port 8080" in user.everything_stored()
    assert (user.home / "environment.json").exists()
    assert "Nothing to take out" in user.cli("uninstall")


def test_uninstall_keeps_what_changed_since(user):
    put(user, FILES)
    user.cli("setup", "--yes")
    later = {name: lambda text: text.replace("{", '{"later": 1,', 1) for name in FILES}
    later["codex/config.toml"] = lambda text: text + '\n# trust\n[projects."/a"]\ntrust_level = "trusted"\n'
    put(user, {name: change(text_of(user, name)) for name, change in later.items()})
    user.cli("setup", "--yes")
    user.cli("uninstall", "--yes")
    assert {name: text_of(user, name) for name in FILES} == {name: later[name](FILES[name]) for name in FILES}


def test_uninstall_removes_the_tables_that_setup_made_and_no_others(user):
    put(user, {"claude/settings.json": '{"hooks": {}}'})
    user.cli("setup", "claude", "codex", "--yes")
    put(user, {"claude/settings.json": json.dumps(data_of(user, "claude/settings.json") | {"theme": "dark"})})
    user.cli("uninstall", "claude", "--yes")
    assert data_of(user, "claude/settings.json") == {"hooks": {}, "theme": "dark"}
    assert "memcore" in data_of(user, "codex/config.toml")["mcp_servers"]


def test_uninstall_stops_the_service(user):
    user.cli("setup", "codex", "--yes")
    user.process("hook", "session-start", stdin="{}")
    try:
        assert "Stopped the service" in user.cli("uninstall", "--yes")
        assert not control.running(user.home)
    finally:
        control.stop(user.home)


def test_setup_takes_over_its_entries_when_the_record_is_lost(user):
    user.cli("setup", "claude", "--yes")
    (user.home / "setup.json").unlink()
    user.cli("setup", "claude", "--yes")
    user.cli("uninstall", "--yes")
    assert "memcore" not in text_of(user, "claude/settings.json") + text_of(user, "claude/.claude.json")


@pytest.mark.parametrize(
    "config",
    [
        'mcp_servers = { docs = { command = "docs" } }\n',
        "mcp_servers = {}\n",
        'mcp_servers.docs.command = "docs"\n',
        '[mcp_servers]\ndocs = { command = "docs" }',
        "note = '''\n[mcp_servers.memcore]\n'''\nrows = [\n  [1],\n]\r\n",
        '[mcp_servers.a]\ncommand = "a"\n[tui]\n[mcp_servers.b]\ncommand = "b"\n',
    ],
)
def test_any_toml_layout_is_set_up_updated_and_cleaned(user, config):
    put(user, {"codex/config.toml": config})
    connect(user, install(user, Path("/old/memcore")), "codex")
    put(user, {"codex/config.toml": "later = 1\n" + text_of(user, "codex/config.toml")})
    connect(user, install(user, Path("/new/memcore")), "codex")
    assert data_of(user, "codex/config.toml")["mcp_servers"]["memcore"]["command"] == "/new/memcore"
    user.cli("uninstall", "--yes")
    assert data_of(user, "codex/config.toml") == {"later": 1} | tomllib.loads(config)


def test_a_moved_install_is_updated_in_place_and_keeps_the_users_additions(user):
    connect(user, install(user, Path("/old/memcore"), unprompted=["edit_memory"]), "claude", "codex")
    hooks = data_of(user, "codex/hooks.json")
    hooks["hooks"]["SessionStart"].append({"hooks": [{"type": "command", "command": "date"}]})
    config = text_of(user, "codex/config.toml").replace('"mcp"', '"mcp", "--toolset", "memory"')
    config += 'tool_timeout_sec = 5\n[tui]\n[mcp_servers.memcore.tools.edit_memory]\napproval_mode = "approve"\n'
    put(user, {"codex/hooks.json": json.dumps(hooks), "codex/config.toml": config})
    assert findings(user)["Codex server"].state == findings(user)["Claude Code hook"].state == "failed"
    user.cli("setup", "--yes")
    assert text_of(user, "codex/config.toml") == config.replace("/old/memcore", str(executable()))
    assert text_of(user, "codex/hooks.json") == json.dumps(hooks).replace("/old/memcore", str(executable()))
    assert "edit_memory" not in text_of(user, "claude/settings.json")
    user.cli("uninstall", "--yes")
    assert text_of(user, "codex/config.toml") == "[tui]\n"


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("codex/config.toml", "model = ", "Cannot parse"),
        ("codex/config.toml", "a = 1".encode("utf-16"), "not UTF-8"),
        ("codex/config.toml", '[mcp_servers.memcore]\ncommand = "other"\n', "runs something else"),
        ("codex/hooks.json", '{"hooks": {"SessionStart": {}}}', "hooks.SessionStart should be a list"),
        ("codex/hooks.json", "[]", "the top level should be"),
        ("claude/settings.json", "{} // no comments here", "Cannot parse"),
        (".cursor/mcp.json", '{"mcpServers": null}', "mcpServers should be"),
        (".cursor/mcp.json", '{"mcpServers": {"memcore": {"url": "http://a"}}}', "runs something else"),
        ("elsewhere/AGENTS.md", "<!-- memcore:begin -->\nMy notes\n", "memcore:end"),
    ],
)
def test_one_bad_file_stops_setup_before_any_change(user, name, text, complaint):
    put(user, FILES | {name: text})
    before = snapshot(user)
    error = user.fails("setup", "--yes", "--project")
    assert complaint in error and name in error
    assert snapshot(user) == before


@pytest.mark.parametrize(("options", "answer"), [(["--dry-run"], ""), ([], "n\n"), ([], "")])
def test_a_dry_run_or_a_no_shows_the_plan_and_changes_nothing(user, options, answer):
    put(user, FILES)
    before = snapshot(user)
    result = user.attempt("setup", *options, stdin=answer)
    assert f"edit {user.codex_home / 'config.toml'}: the server `memcore`" in result.out
    assert result.code == (0 if options else 1)
    assert snapshot(user) == before and not (user.home / "environment.json").exists()


def test_what_a_client_writes_during_setup_is_kept(user):
    put(user, {"claude/.claude.json": "{}"})
    target = known.choose(install(user), ["claude"])[0].targets()[0]
    writes = [{}, {"claude/.claude.json": '{"numStartups": 4}'}]
    changes.make(user.home, lambda: changes.adding("claude", target, None), lambda record: put(user, writes.pop()))
    assert list(data_of(user, "claude/.claude.json")) == ["numStartups", "mcpServers"]


def test_the_database_url_is_saved_privately_and_goes_nowhere_else(user, monkeypatch):
    monkeypatch.chdir(user.root)
    url = f"{user.env['MEMCORE_DATABASE_URL']} password=hunter2"
    user.configure(MEMCORE_DATABASE_URL=url, MEMCORE_MODEL_DIR="models")
    result = user.attempt("setup", *known.CLIENTS, "--yes", "--project")
    saved = user.home / "environment.json"
    assert [path for path in user.root.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()] == [saved]
    assert "hunter2" not in result.out + result.err
    assert saved.stat().st_mode & 0o777 == 0o600
    assert json.loads(saved.read_bytes())["MEMCORE_MODEL_DIR"] == str(user.root / "models")


def test_a_client_is_found_by_its_program_which_is_never_run(user):
    assert "Found no client" in user.cli("setup", "--no-path")
    calls = fake(user, "codex")
    assert "type /hooks" in user.cli("setup", "--yes")
    assert (user.codex_home / "hooks.json").exists() and not user.claude_home.exists() and calls() == []
    assert "no known client" in user.fails("setup", "emacs")


def test_the_hook_command_survives_the_shell(user):
    calls = fake(user, "memcore")
    program = user.root / "it's $HOME" / "memcore"
    program.parent.mkdir()
    (user.root / "bin/memcore").rename(program)
    for _ in range(2):
        connect(user, Installation(program, Path("/a b/`id`")), "claude")
    [group] = data_of(user, "claude/settings.json")["hooks"]["SessionStart"]
    subprocess.run(group["hooks"][0]["command"], shell=True, check=True)
    assert calls() == ["hook session-start --home /a b/`id`"] and group["hooks"][0]["timeout"] == 10


def test_windows_hooks_are_quoted_for_powershell_only_where_needed():
    plain = Installation(PureWindowsPath(r"C:\a\memcore.exe"), PureWindowsPath(r"C:\m"))
    assert plain.hook() == plain.hook(powershell=True) == "C:/a/memcore.exe hook session-start --home C:/m"
    spaced = Installation(PureWindowsPath(r"C:\it's here\memcore.exe"), PureWindowsPath(r"C:\m n"))
    assert spaced.hook(powershell=True) == "& 'C:/it''s here/memcore.exe' hook session-start --home 'C:/m n'"


def test_on_windows_claude_code_starts_a_path_with_a_space_without_a_shell(user):
    def handlers(program, platform):
        connect(user, install(user, program, platform=platform), "claude")
        assert findings(user)["Claude Code hook"].state == "ok"
        return [
            each for group in data_of(user, "claude/settings.json")["hooks"]["SessionStart"] for each in group["hooks"]
        ]

    fake(user, "memcore")
    plain, spaced = user.root / "bin/memcore", user.root / "my tools/memcore"
    spaced.parent.symlink_to(plain.parent)
    args, rest = ["hook", "session-start", "--home", str(user.home)], {"type": "command", "timeout": 10}
    assert handlers(spaced, "linux") == [{"command": f"'{spaced}' {' '.join(args)}"} | rest]
    assert handlers(spaced, "win32") == [{"command": str(spaced), "args": args} | rest]
    assert handlers(plain, "win32") == [{"command": f"{plain} {' '.join(args)}"} | rest]
    handlers(spaced, "win32")
    user.cli("uninstall", "--yes")
    assert not (user.claude_home / "settings.json").exists()


def test_desktop_apps_are_found_in_each_systems_folders(user):
    def folders(platform):
        chosen = known.choose(install(user, platform=platform), ["vscode", "claude-desktop"])
        return [str(client.folder.relative_to(user.root)) for client in chosen]

    user.configure(APPDATA=user.root / "Roaming", LOCALAPPDATA=user.root / "Local")
    assert folders("darwin") == ["Library/Application Support/Code/User", "Library/Application Support/Claude"]
    assert folders("win32") == ["Roaming/Code/User", "Roaming/Claude"]
    (user.root / (packaged := "Local/Packages/Claude_abc/LocalCache/Roaming/Claude")).mkdir(parents=True)
    assert folders("win32")[1] == packaged


def test_setup_reads_the_transcripts_and_survives_a_failed_download(user, monkeypatch):
    def offline(model):
        raise MemcoreError("Could not fetch the embedding model")

    monkeypatch.setattr(Model, "fetch", offline)
    user.claude().ask("Add a basket").save()
    assert user.attempt("setup", "--yes").err == ""
    assert user.sql("SELECT text FROM turns") == [("Add a basket",)] and user.sql("SELECT 1 FROM cards")
    user.close()
    (user.home / "config.toml").unlink()
    result = user.attempt("setup", "--yes")
    assert result.code == 0 and "`memcore index` tries again" in result.err


def test_project_blocks_go_to_the_top_of_the_repository(new_user):
    user = new_user()
    root = repository(user.root / "shop")
    user.configure(PATH=user.root / "bin")
    put(user, {"shop/AGENTS.md": "# Rules\n", "shop/src/a.py": ""})
    user.folder = root / "src"
    user.cli("setup", "codex", "--yes")
    assert text_of(user, "shop/AGENTS.md") == "# Rules\n" and not (root / ".codex").exists()
    user.cli("setup", "--project", "--yes")
    assert "context_resume" in text_of(user, "shop/AGENTS.md")
    assert data_of(user, "shop/.codex/config.toml")["mcp_servers"]["memcore"]["args"] == ["mcp"]
    put(user, {"shop/AGENTS.md": text_of(user, "shop/AGENTS.md") + "\nMore rules\n"})
    user.cli("uninstall", "--project", "--yes")
    assert text_of(user, "shop/AGENTS.md") == "# Rules\n\nMore rules\n" and not (root / ".codex").exists()
    assert (user.codex_home / "hooks.json").exists()


def test_the_path_is_offered_separately_and_then_works(user):
    assert "The PATH stays as it is" in user.cli("setup", "codex", stdin="y\nn\n")
    assert (user.codex_home / "hooks.json").exists() and not (user.root / ".bashrc").exists()
    user.cli("setup", stdin="y\n")
    shell = subprocess.run(["/bin/sh", "-c", ". ~/.bashrc; memcore --version"], env=user.env, capture_output=True)
    assert shell.stdout.decode() == user.cli("--version")
    user.configure(PATH=user.root / ".local/bin")
    assert "/moved/memcore" in shell_path.part(install(user, Path("/moved/memcore"))).targets[0].edits[0].text


def test_another_program_named_memcore_is_left_alone(user):
    put(user, {".local/bin/memcore": "mine"})
    result = user.attempt("setup", "codex", "--yes")
    assert result.code == 0 and "Cannot put `memcore` on the PATH" in result.err
    assert text_of(user, ".local/bin/memcore") == "mine"

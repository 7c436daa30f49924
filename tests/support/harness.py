"""A user with a home, transcripts and a database of their own, who reaches the product through its doors."""

import contextlib
import contextvars
import io
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import anyio
import pytest
from mcp import Client

from ingest.sources.known import variables
from memory_core.base import paths
from memory_core.base.settings import load_settings
from memory_core.core import Core
from memory_core.doors import caller, control
from memory_core.doors.cli.app import run
from memory_core.doors.mcp.server import build
from memory_core.store import embedded
from memory_core.upkeep.demo.writers import ClaudeWriter, CodexWriter

ROOT = Path(__file__).parents[2]
RECORDED = ROOT / "tests/fixtures/recorded"
SHARED = ROOT.parent / "shared"
MODELS = Path(os.environ.get("MEMCORE_MODEL_DIR") or ROOT / ".cache/models")
MEMCORE = [sys.executable, "-P", "-m", "memory_core"]
MONDAY = datetime(2026, 3, 2, 9, tzinfo=UTC)


@dataclass
class Result:
    code: int
    out: str
    err: str


class User:
    def __init__(self, root, database_url, monkeypatch):
        self.root, self._monkeypatch = root, monkeypatch
        self.home, self.claude_home, self.codex_home = root / "memcore", root / "claude", root / "codex"
        self.folder = root  # The home folder is no project: reads see everything, and notes are refused.
        self.folder.mkdir(parents=True, exist_ok=True)
        self.now = None
        self._core = None
        self.env = {
            **dict.fromkeys(variables(), ""),  # Each client then keeps to its usual place under HOME.
            "HOME": str(root),
            "MEMCORE_HOME": str(self.home),
            "CLAUDE_CONFIG_DIR": str(self.claude_home),
            "CODEX_HOME": str(self.codex_home),
            "MEMCORE_DATABASE_URL": database_url or "",
            "MEMCORE_MODEL_DIR": str(root / "no-models"),
            "XDG_CONFIG_HOME": str(root / ".config"),
            "TZ": "UTC",
        }
        self.configure()

    def configure(self, text="", **env):
        self.close()
        self.env |= {name: str(value) for name, value in env.items()}
        self.home.mkdir(exist_ok=True)
        zone = "" if "timezone" in text else f'timezone = "{self.env["TZ"]}"\n'
        (self.home / "config.toml").write_text(f"auto_download = false\n{zone}{text}", encoding="utf-8")
        return self

    def enter_project(self):
        """Move to a folder without git, which the first note makes a project."""
        self.folder = self.root / "elsewhere"
        self.folder.mkdir(exist_ok=True)
        return self

    def _become(self):
        for name, value in self.env.items():
            self._monkeypatch.setenv(name, value)

    @property
    def core(self):
        self._become()
        if self._core is None:
            self._core = Core(load_settings(), lambda: self.now or datetime.now(UTC))
        return self._core

    def close(self):
        if self._core:
            self._core.db.close()
        self._core = None

    def claude(self, cwd="/home/dev/shop", at=MONDAY, **options):
        return ClaudeWriter(self.claude_home, str(cwd), at, **options)

    def codex(self, cwd="/home/dev/shop", at=MONDAY, **options):
        return CodexWriter(self.codex_home, str(cwd), at, **options)

    def as_caller(self, function):
        context = contextvars.copy_context()
        context.run(caller.current.set, caller.Caller(self.core, str(self.folder)))
        return context.run(function)

    def attempt(self, *arguments, stdin=""):
        """Run a command in this process."""
        out, err = io.StringIO(), io.StringIO()
        self._monkeypatch.setattr(sys, "stdin", io.StringIO(stdin))
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            try:
                code = self.as_caller(lambda: run([str(argument) for argument in arguments]))
            except SystemExit as exited:
                code = exited.code
        return Result(code or 0, out.getvalue(), err.getvalue())

    def cli(self, *arguments, stdin=""):
        result = self.attempt(*arguments, stdin=stdin)
        assert result.code == 0, result.err
        return result.out

    def json(self, *arguments):
        return json.loads(self.cli(*arguments, "--json"))

    def fails(self, *arguments):
        result = self.attempt(*arguments)
        assert result.code != 0, result.out
        return result.err

    def start(self, *arguments, **options):
        """Run a command as a process of its own."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [*MEMCORE, *map(str, arguments)]
        return subprocess.Popen(
            command, env=os.environ | self.env, cwd=self.folder, encoding="utf-8", **pipes | options
        )

    def process(self, *arguments, stdin=""):
        child = self.start(*arguments)
        out, err = child.communicate(stdin, timeout=120)
        return Result(child.returncode, out, err)

    def connected(self, scenario, **options):
        """Run an async function with an MCP client that is connected in memory."""

        async def main():
            async with Client(build(), **options) as client:
                return await scenario(client)

        return self.as_caller(lambda: anyio.run(main))

    def _call(self, name, arguments, options):
        result = self.connected(lambda client: client.call_tool(name, arguments), **options)
        assert result.structured_content is None
        return result.is_error, result.content[0].text

    def tool(self, tool, /, _client=None, **arguments):
        failed, text = self._call(tool, arguments, _client or {})
        assert not failed, text
        return text

    def tool_error(self, tool, /, _client=None, **arguments):
        failed, text = self._call(tool, arguments, _client or {})
        assert failed, text
        return text

    def sql(self, query, **params):
        with self.core.db.begin() as tx:
            return tx.tuples(query, **params)

    def everything_stored(self):
        """Every table as text, to search for what must not be there."""
        tables = self.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return "\n".join(row for (table,) in tables for (row,) in self.sql(f"SELECT t::text FROM {table} t"))

    def history(self):
        """T1 without the ids that depend on the order of reading."""
        return {
            "sessions": self.sql("SELECT source, name, parent, cwd, first_at, last_at FROM sessions ORDER BY 1, 2"),
            "turns": self.sql(
                """SELECT s.name, t.key, role, text, at, final, undone, model, branch
                   FROM turns t JOIN sessions s ON s.id = session_id ORDER BY s.name, seq"""
            ),
            "calls": self.sql(
                """SELECT c.key, s.name, t.key, c.at, tool, origin, command, suite, paths, plan, ok, exit_code, passed,
                          summary, commits
                   FROM calls c JOIN sessions s ON s.id = c.session_id LEFT JOIN turns t ON t.id = turn_id ORDER BY 1"""
            ),
            "usage": self.sql(
                """SELECT u.key, s.name, t.key, u.at, input, cache_read, cache_write, output
                   FROM usage u JOIN sessions s ON s.id = u.session_id LEFT JOIN turns t ON t.id = turn_id ORDER BY 1"""
            ),
        }


def shut_down(home):
    """Stop what runs in a home, and remove its sockets' folder, which may lie outside it."""
    control.stop(home)
    embedded.stop(home)
    shutil.rmtree(paths.socket_dir(home))


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    done = subprocess.run(
        ["git", *identity, "-C", folder, *map(str, arguments)], capture_output=True, encoding="utf-8", check=True
    )
    return done.stdout.strip()


def commit(folder, subject, **files):
    """Commit files, named with `_` for the dot, and return the short hash."""
    for name, text in files.items():
        (folder / ".".join(name.rsplit("_", 1))).write_text(text, encoding="utf-8")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", subject)
    return git(folder, "rev-parse", "--short=7", "HEAD")


def repository(folder, remote=None):
    needs("git")
    folder.mkdir(parents=True)
    git(folder, "init", "-q", "-b", "main")
    commit(folder, f"Start {folder}", README_md="# A project\n")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def needs(program):
    """The path of a program that is no Python package. Without it a test is skipped, but never in CI."""
    if found := shutil.which(program):
        return found
    (pytest.fail if os.environ.get("MEMCORE_TEST_ALL") else pytest.skip)(f"{program} is not installed")

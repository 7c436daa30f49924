"""A scratch home with both clients installed, whose programs inherit nothing from the tests' environment."""

import os
import shlex
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.clients.api import ScriptedApi
from tests.support.clients.network import loopback_only
from tests.support.harness import ROOT, repository

PATIENCE_SECONDS = 90


def _installed_clients():
    """Only ever from MEMCORE_TEST_CLIENTS: a client on the PATH is somebody's own, and of an unknown version."""
    if not (prefix := os.environ.get("MEMCORE_TEST_CLIENTS")):
        give_up = pytest.fail if os.environ.get("MEMCORE_TEST_ALL") else pytest.skip
        give_up("Set MEMCORE_TEST_CLIENTS to an npm prefix that holds the clients named in .ci/run")
    modules = Path(prefix).resolve() / "node_modules"
    # The native programs, because npm's launchers need Node.js on the scratch PATH or an install script.
    claude = min(modules.glob("@anthropic-ai/claude-code-*/claude"))
    return {
        "claude": claude,
        "codex": _codex(modules, "@openai/codex"),
        "opencode": max(modules.glob("opencode-*/bin/opencode"), key=lambda path: "baseline/" in str(path)),
        "codex-legacy": _codex(modules, "codex-legacy"),
    }


def _codex(modules, package):
    """Each version's program is a package of the same name, so npm keeps all but one inside their own folders."""
    program = "@openai/codex-*/vendor/*/bin/codex"
    assert (modules / package).is_dir(), f"{package} is not in {modules}; .ci/run names the clients"
    return next((modules / package / "node_modules").glob(program), None) or next(modules.glob(program))


class Machine:
    def __init__(self, home, clients, network, api):
        self.home, self.api, self.network = home, api, network
        self.project = repository(home / "shop")
        self.claude_home, self.codex_home, self.memcore_home = home / "claude", home / "codex", home / "memcore"
        self._bin = home / "bin"
        for folder in (self.claude_home, self.codex_home, self.memcore_home, self._bin, home / "tmp"):
            folder.mkdir()
        for name, program in (clients | {"memcore": Path(sys.executable).with_name("memcore")}).items():
            (self._bin / name).symlink_to(program)
        launcher = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -B -m pytest -p no:cacheprovider "$@"\n'
        (self._bin / "pytest").write_text(launcher, encoding="utf-8")
        (self._bin / "pytest").chmod(0o755)
        (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n", encoding="utf-8")
        (self.memcore_home / "config.toml").write_text("auto_download = false\n", encoding="utf-8")
        self.env = {
            "PATH": f"{self._bin}:{os.defpath}",
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "MEMCORE_HOME": str(self.memcore_home),
            "CLAUDE_CONFIG_DIR": str(self.claude_home),
            "CODEX_HOME": str(self.codex_home),
            "PYTHONPATH": str(ROOT),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            # Where no namespace can be had, these keep the clients from the internet.
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), api.url),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1"),
        }

    def launch(self, program, arguments, env):
        command = [*self.network.enter, self._bin / program, *arguments]
        return {"args": command, "env": self.env | (env or {}), "cwd": self.project, "encoding": "utf-8"}

    def start(self, program, *arguments, env=None):
        """Start `claude`, `codex`, `codex-legacy` or `memcore` in the project, with pipes to talk to it."""
        return subprocess.Popen(**self.launch(program, arguments, env), stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def run(self, program, *arguments, env=None, code=0):
        """Run it to its end with that exit code, and return its output."""
        options = self.launch(program, arguments, env)
        done = subprocess.run(**options, stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE_SECONDS)
        assert done.returncode == code, f"{program} {arguments}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def processes(self):
        """What still runs in this machine's network or folders, even if it has left its parent."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if self.network.holds(process.pid) or Path(process.cwd()).is_relative_to(self.home):
                    found.append(process)
        return found


@contextmanager
def scratch_machine(home):
    """On the way out, it runs `memcore stop` and fails if any process is left."""
    clients = _installed_clients()
    with loopback_only() as network, ScriptedApi(network.listener) as api:
        machine = Machine(home.resolve(), clients, network, api)
        try:
            yield machine
        finally:
            try:
                machine.run("memcore", "stop")
            finally:
                left = _end_leftovers(machine)
        assert left == []


def _end_leftovers(machine):
    psutil.wait_procs(machine.processes(), timeout=5)
    commands = []
    for process in machine.processes():
        with suppress(psutil.NoSuchProcess):
            commands.append(process.cmdline())
            process.kill()
    return commands

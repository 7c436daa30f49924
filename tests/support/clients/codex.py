"""Drives `codex exec` and `codex app-server`."""

import itertools
import json
import threading
from contextlib import contextmanager

import tomlkit

from tests.support.clients.api import Call, Delegation
from tests.support.clients.machine import PATIENCE_SECONDS
from tests.support.harness import ROOT


class Codex:
    label = "Codex"

    def __init__(self, machine, home=None):
        self._machine, self.home = machine, home or machine.codex_home
        self._config, self._env = self.home / "config.toml", {"CODEX_HOME": str(self.home)}
        self.home.mkdir(exist_ok=True)
        settings = {
            "model": "gpt-5.5",
            # Codex's own sandbox keeps .git read-only, and so forbids a commit.
            "sandbox_mode": "danger-full-access",
            # A login shell would replace the scratch PATH.
            "allow_login_shell": False,
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
        }
        self._config.write_text(tomlkit.dumps(settings), encoding="utf-8")
        self.use_provider("scripted")

    def use_provider(self, name):
        """Make this the only provider. Its name begins the paths of its requests."""
        config = tomlkit.parse(self._config.read_text(encoding="utf-8"))
        config["model_provider"] = name
        config["model_providers"] = tomlkit.table(is_super_table=True)
        config["model_providers"][name] = {
            "name": name,
            "base_url": f"{self._machine.api.url}/{name}/v1",
            "wire_api": "responses",
            "request_max_retries": 0,
            "stream_max_retries": 0,
        }
        self._config.write_text(tomlkit.dumps(config), encoding="utf-8")

    def configure_memcore(self, **settings):
        """Run the code under test, and wait for its tools however busy the machine is."""
        config = tomlkit.parse(self._config.read_text(encoding="utf-8"))
        config["mcp_servers"]["memcore"].update({"required": True} | settings)
        config["mcp_servers"]["memcore"]["env"]["PYTHONPATH"] = self._machine.env["PYTHONPATH"]
        self._config.write_text(tomlkit.dumps(config), encoding="utf-8")

    def ask(self, prompt, *steps, resume=None):
        """Run one turn. Whatever needs approval is cancelled."""
        with self._machine.api.playing(steps) as exchange:
            options = ["resume", resume] if resume else []
            out = self._machine.run("codex", "exec", "--json", *options, prompt, env=self._env)
        exchange.session = json.loads(out.partition("\n")[0])["thread_id"]
        return exchange

    def install_plugin(self):
        self._machine.run("codex", "plugin", "marketplace", "add", str(ROOT), env=self._env)
        self._machine.run("codex", "plugin", "add", "memcore@memory-core", env=self._env)

    def shell(self, command):
        return Call("exec_command", {"cmd": command, "yield_time_ms": 30_000})

    def delegate(self, brief):
        return Delegation("spawn_agent", {"message": brief}, "multi_agent_v1")

    def edit(self, name, old, new):
        """The steps that replace one line of a file in the project."""
        return [Call("apply_patch", f"*** Begin Patch\n*** Update File: {name}\n@@\n-{old}\n+{new}\n*** End Patch\n")]

    @contextmanager
    def app_server(self, program="codex"):
        with self._machine.start(program, "app-server", env=self._env) as process:
            # Killing a server that hangs ends the read that waits for it.
            watchdog = threading.Timer(PATIENCE_SECONDS, process.kill)
            watchdog.start()
            try:
                yield AppServer(self._machine, process)
            finally:
                process.stdin.close()
                process.stdout.read()
                watchdog.cancel()

    def trust_hooks(self):
        """Trust every hook as it now stands, as a user does with /hooks, and return them."""
        with self.app_server() as server:
            (listed,) = server.call("hooks/list", cwds=[str(self._machine.project)])["data"]
            trust = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in listed["hooks"]}
            server.call(
                "config/batchWrite", edits=[{"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": trust}]
            )
        return listed["hooks"]


class RpcError(Exception):
    pass


class AppServer:
    """The JSON-RPC connection of an editor. It keeps what the server sends unasked, and declines its requests
    unless `reply` is changed."""

    def __init__(self, machine, process):
        self._machine, self._process, self._numbers = machine, process, itertools.count(1)
        self.received = []
        self.reply = {"action": "decline", "decision": "decline"}
        self.call("initialize", clientInfo={"name": "tests", "version": "1"}, capabilities={"experimentalApi": True})
        self._send(method="initialized")

    def _send(self, **message):
        print(json.dumps(message), file=self._process.stdin, flush=True)

    def _receive(self):
        line = self._process.stdout.readline()
        assert line, "codex app-server ended"
        message = json.loads(line)
        if "method" in message:
            self.received.append(message)
            if "id" in message:
                self._send(id=message["id"], result=self.reply)
        return message

    def call(self, method, /, **params):
        """The result of any method, such as thread/list, thread/fork, thread/revert or thread/resume."""
        self._send(id=next(self._numbers), method=method, params=params)
        while "method" in (reply := self._receive()):
            pass
        if "error" in reply:
            raise RpcError(reply["error"]["message"])
        return reply["result"]

    def start_thread(self, **params):
        return self.call("thread/start", cwd=str(self._machine.project), **params)["thread"]["id"]

    def ask(self, thread, prompt, *steps):
        """Run one turn in a loaded thread."""
        with self._machine.api.playing(steps) as exchange:
            turn = self.call("turn/start", threadId=thread, input=[{"type": "text", "text": prompt}])["turn"]["id"]
            while not (ended := self._ended(turn)):
                self._receive()
            assert ended["status"] == "completed", ended
        exchange.session, exchange.turn = thread, turn
        return exchange

    def _ended(self, turn):
        ended = (message["params"]["turn"] for message in self.received if message["method"] == "turn/completed")
        return next((each for each in ended if each["id"] == turn), None)

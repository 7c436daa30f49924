"""The service and its sessions, as real processes."""

import json
import os
import signal
import time

from mcp import StdioServerParameters

from memory_core.doors import control
from tests.support.harness import MEMCORE


def stdio(user, *arguments):
    command, *rest = MEMCORE
    return StdioServerParameters(
        command=command, args=[*rest, "mcp", *arguments], env=os.environ | user.env, cwd=user.folder
    )


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def service(user):
    records = list(control.running(user.home).values())
    assert len(records) <= 1
    return records[0] if records else None


def kill(user):
    os.kill(pid := service(user)["pid"], signal.SIGKILL)
    eventually(lambda: not service(user))
    return pid


class Session:
    """A forwarder, spoken to line by line."""

    def __init__(self, user, ready=True, handshake=True, capabilities=None):
        self.child, self.sent = user.start("mcp"), 0
        if not handshake:
            return
        client = {"name": "test", "version": "1"}
        self.send("initialize", protocolVersion="2025-11-25", capabilities=capabilities or {}, clientInfo=client)
        if ready:
            self.ready()

    def ready(self):
        assert "result" in self.receive()
        self.write({"method": "notifications/initialized"})
        return self

    def write(self, message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.child.stdin, flush=True)

    def send(self, method, **params):
        self.sent += 1
        self.write({"id": self.sent, "method": method, "params": params})

    def receive(self):
        return json.loads(self.child.stdout.readline())

    def call(self, tool, **arguments):
        self.send("tools/call", name=tool, arguments=arguments)
        answer = self.receive()
        assert answer["id"] == self.sent
        return answer["result"]["content"][0]["text"]

    def close(self):
        assert self.child.communicate(timeout=30) == ("", "")


def hook(user, **event):
    result = user.process(
        "hook", "session-start", stdin=json.dumps({"cwd": str(user.folder), "source": "startup", **event})
    )
    assert result.code == 0
    return result.out and json.loads(result.out)["hookSpecificOutput"]["additionalContext"]

"""In the real Claude Code and Codex, each reminder reaches the model, and a dead service changes nothing."""

import os
import signal

import pytest

from memory_core.doors import control
from memory_core.recall.reminders.remind import HEADING
from tests.support.clients.claude import Claude
from tests.support.clients.codex import Codex
from tests.support.clients.scenes import ABOUT_COURIER, ABOUT_FILE, MISUSE, PREFERENCE, QUESTION, REMEDY, drop_handoff
from tests.support.harness import git
from tests.support.serving import eventually


def chat(machine, client):
    git(machine.project, "checkout", "postage.py")
    errand, edit = client.delegate("Count the files."), client.edit("postage.py", "PRICE = 400", "PRICE = 450")
    exchange = client.ask(QUESTION, errand, client.shell(MISUSE), *edit, "Done.")
    assert (machine.project / "postage.py").read_text(encoding="utf-8") == "PRICE = 450\n"
    assert "Count the files." in errand.opening
    return exchange, errand


@pytest.mark.parametrize("kind", [Claude, Codex])
def test_each_moment_reaches_the_model_unless_the_service_is_dead(machine, history, kind):
    client = kind(machine)
    machine.run("memcore", "setup", "--yes")
    if kind is Codex:
        client.trust_hooks()
        client.configure_memcore()
        assert "Trusted." in machine.run("memcore", "doctor")
    drop_handoff(machine.codex_home / "hooks.json" if kind is Codex else machine.claude_home / "settings.json")

    machine.run("memcore", "hook", "session-start")  # This starts the service.
    told, errand = chat(machine, client)
    assert ABOUT_COURIER in told.opening.partition(HEADING)[2]
    assert PREFERENCE in errand.opening.partition(HEADING)[2]
    assert [REMEDY in told.conversation(number) for number in (1, 2)] == [False, True]
    assert [ABOUT_FILE in told.conversation(number) for number in (2, 3)] == [False, True]

    if kind is Codex:  # It shows the prompt hook a subagent's brief, and names the subagent only as the thread.
        errand = client.delegate("Find out: why was the courier webhook dropped?")
        told = client.ask(QUESTION, errand, "Done.")
        assert all(ABOUT_COURIER in each.opening.partition(HEADING)[2] for each in (told, errand))

    [(name, record)] = control.running(machine.memcore_home).items()
    os.kill(record["pid"], signal.SIGKILL)
    lock = eventually(lambda: control.claim(machine.memcore_home, name))  # No other can start.
    try:
        alone, errand = chat(machine, client)
    finally:
        lock.release()
    for conversation in (alone.conversation(-1), errand.opening):
        for trace in (HEADING, "hook additional context", "hook error", "is not available"):
            assert trace not in conversation

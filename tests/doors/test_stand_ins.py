"""A chat goes on unchanged while the service is dead, stuck or starting."""

import os
import signal
import sys
import threading

import pytest

from memory_core.doors import control
from tests.support.serving import Session, hook, kill, service


def lists(session):
    found = {}
    for kind in ("prompts", "resources", "tools"):
        session.send(f"{kind}/list")
        found[kind] = session.receive()["result"][kind]
    return found


def remind(session, prompt="Why is the basket empty?"):
    return session.call("hook", hook_event_name="UserPromptSubmit", session_id="s", prompt=prompt)


@pytest.fixture
def user(user):
    yield user
    control.stop(user.home)


def test_tools_are_listed_and_hooks_are_silent_before_the_service_is_up(user):
    first = Session(user)
    listed = lists(first)
    first.close()
    name = next(iter(control.running(user.home)))
    kill(user)
    lock = control.claim(user.home, name)  # No service can start meanwhile.
    session = Session(user)
    assert lists(session) == listed
    assert remind(session) == ""
    lock.release()
    assert session.call("review_long_term_memory") == "None yet."
    session.close()


def test_the_first_chat_gets_its_handoff_from_a_service_that_is_slow_to_start(user):
    user.enter_project()
    user.tool("context_remember", type="decision", content="Prices are whole cents")
    Session(user).close()
    name = next(iter(control.running(user.home)))
    kill(user)
    threading.Timer(2.7, control.claim(user.home, name).release).start()
    assert "Prices are whole cents" in hook(user)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGSTOP")
def test_a_stuck_service_leaves_hooks_silent_and_its_late_answers_are_dropped(user):
    session = Session(user)
    os.kill(pid := service(user)["pid"], signal.SIGSTOP)
    try:
        assert [remind(session), remind(session), remind(session, "x" * 9_000_000)] == ["", "", ""]
    finally:
        os.kill(pid, signal.SIGCONT)
    assert session.call("review_long_term_memory") == "None yet."
    session.close()

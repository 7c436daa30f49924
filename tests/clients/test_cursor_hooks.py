"""Cursor's hooks, run as setup wrote them, on events in the shapes that its docs give."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_core.doors import hook_events
from memory_core.recall.reminders import events
from tests.support.browsing import client_of
from tests.support.harness import repository
from tests.support.setting_up import data_of, findings, put

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the hooks are run by a POSIX shell")


def test_the_handoff_comes_once_though_claude_codes_hook_runs_too_and_a_reminder_follows(user):
    shop = repository(user.root / "shop")
    user.claude(shop).ask("Never edit rates.py by hand, it is generated.").say("Understood.").save()
    user.cli("setup", "claude", "cursor", "--yes", "--no-path")
    hooks = {event: listed[0]["command"] for event, listed in data_of(user, ".cursor/hooks.json")["hooks"].items()}
    claudes = data_of(user, "claude/settings.json")["hooks"]["SessionStart"][0]["hooks"][0]["command"]

    def told(commands, name, chat, **fields):
        event = {"hook_event_name": name, "conversation_id": chat, "workspace_roots": [str(shop)], **fields}
        options = {"shell": True, "cwd": user.root, "env": os.environ | user.env, "input": json.dumps(event).encode()}
        with ThreadPoolExecutor() as pool:
            outputs = pool.map(lambda command: subprocess.check_output(command, **options), commands)
        return [json.loads(output)["additional_context"] for output in outputs if output]

    client_of(user).close()  # The service is up, so that no hook runs out of time.
    [handoff] = told([hooks["sessionStart"], claudes], "sessionStart", "one")
    assert "# Handoff: shop" in handoff
    read = {"tool_name": "Read", "tool_input": {"path": str(shop / "rates.py")}}
    [reminder] = told([hooks["postToolUse"]], "postToolUse", "two", **read)
    assert "it is generated" in reminder


@pytest.mark.parametrize(
    ("name", "fields", "failed"),
    [
        ("postToolUse", {"tool_output": '{"exitCode": 1, "stdout": "said"}'}, True),
        ("postToolUse", {"tool_output": '{"exitCode": 0, "output": "said"}'}, False),
        ("postToolUse", {"tool_output": "said"}, None),
        ("postToolUseFailure", {"error_message": "said"}, True),
    ],
)
def test_a_commands_outcome_is_read_from_each_form(name, fields, failed):
    sent = {"hook_event_name": name, "tool_name": "Shell", "tool_input": {"command": "make"}, **fields}
    event = events.parse(hook_events.translate(sent | {"workspace_roots": ["/c:/shop"]}), None)
    assert (event.command, event.output, event.failed, event.folder) == ("make", "said", failed, "c:/shop")


def test_doctor_follows_the_hooks_and_uninstall_keeps_one_that_was_added_since(user):
    put(user, {".cursor/mcp.json": "{}"})
    assert findings(user)["Cursor hook"].state == findings(user)["Cursor reminders"].state == "warning"
    user.cli("setup", "cursor", "--yes", "--no-path")
    assert findings(user)["Cursor hook"].state == findings(user)["Cursor reminders"].state == "ok"
    data = data_of(user, ".cursor/hooks.json")
    data["hooks"]["postToolUse"].append({"command": "./mine.sh"})
    put(user, {".cursor/hooks.json": json.dumps(data)})
    user.cli("uninstall", "cursor", "--yes")
    assert data_of(user, ".cursor/hooks.json") == {"version": 1, "hooks": {"postToolUse": [{"command": "./mine.sh"}]}}

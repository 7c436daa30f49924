"""What every moment has in common, and the moments of a file and a subagent."""

import json
import os
import signal
from datetime import timedelta

import pytest

from memory_core.recall import session_start
from tests.support import serving
from tests.support.browsing import client_of
from tests.support.harness import MONDAY, commit, repository

RULE = "Never edit rates.py by hand, since a script writes it."
LATER = MONDAY + timedelta(days=1)


@pytest.fixture
def shop(user):
    user.folder = repository(user.root / "shop")
    user.claude(user.folder).ask(RULE).say("Understood.").save()
    user.cli("ingest")
    return user.folder


def said(output):
    return output and json.loads(output)["hookSpecificOutput"]["additionalContext"]


def event(user, name="PostToolUse", **fields):
    return {"hook_event_name": name, "session_id": "chat", "cwd": str(user.folder), **fields}


def tell(user, name="PostToolUse", **fields):
    return said(user.tool("hook", **event(user, name, **fields)))


def reading(user, path="rates.py"):
    return {"tool_name": "Read", "tool_input": {"file_path": str(user.folder / path)}}


def read(user, path="rates.py", **fields):
    return tell(user, **reading(user, path), **fields)


def start(user, source, session="chat"):
    return session_start.context(user.core, str(user.folder), session, source, 30)


def add(user, *prompts, at=LATER):
    chat = user.claude(user.folder, at)
    for prompt in prompts:
        chat.ask(prompt).say("Done.")
    chat.save()
    user.cli("ingest")
    return chat


def test_a_ruling_is_told_dated_and_cited_however_the_file_is_opened(user, shop):
    ways = [
        *((tool, {"file_path": str(shop / "rates.py")}) for tool in ("Read", "Edit", "Write", "MultiEdit")),
        ("Read", json.dumps({"file_path": str(shop / "rates.py")})),
        ("apply_patch", {"command": "*** Begin Patch\n*** Update File: rates.py\n@@\n-a\n+b\n*** End Patch"}),
        ("Bash", {"command": "cd docs && sed -n '1,80p' ../rates.py"}),
    ]
    for number, (tool, given) in enumerate(ways):
        text = tell(user, session_id=f"chat-{number}", tool_name=tool, tool_input=given, tool_response="a = 1")
        assert f"“{RULE}” (2026-03-02) [turn 1]" in text
    assert tell(user, tool_name="Bash", tool_input={"command": "python rates.py"}, tool_response="") == ""
    assert read(user, "orders.py") == read(user, "../other/rates.py") == ""


def test_a_request_or_a_pasted_review_is_no_ruling(user, shop):
    review = "The loop in cart.py checks the size but never frees the buffer. " + "It has other faults as well. " * 30
    add(user, "Fix the rounding in cart.py", "Can you make cart.py use a set instead", review)
    assert read(user, "cart.py") == ""


def test_a_lifted_ruling_comes_with_what_lifted_it(user, shop):
    add(user, "The script is gone, so you can edit rates.py now.", "Sort the imports of rates.py")
    text = read(user)
    assert text.index(RULE) < text.index("you can edit rates.py now") and len(text) <= 500


def test_a_ruling_follows_a_rename_and_keeps_off_a_namesake(user, shop):
    (shop / "old").mkdir()
    (shop / "old/cart.py").touch()
    commit(shop, "Add carts", cart_py="")
    add(user, "Don't use floats in cart.py.")
    user.claude(shop, LATER).ask("Rename it").run("git mv rates.py prices.py").say("Done.").save()
    user.cli("ingest")
    assert RULE in read(user, "prices.py")
    assert read(user, "old/cart.py") == ""
    assert "floats" in read(user, "cart.py")


def test_nothing_is_told_twice_in_one_context(user, shop):
    for day in range(8):  # So that the handoff is about other work.
        add(user, f"Build the report for region {day}", at=LATER + timedelta(days=day))
    chat = add(user, "Look at the totals", at=LATER + timedelta(days=9))
    assert RULE in read(user, session_id=chat.id)
    assert read(user, session_id=chat.id) == ""
    assert RULE in read(user, session_id=chat.id, agent_id="a1")
    assert read(user, session_id=chat.id, agent_id="a1") == ""
    start(user, "resume", chat.id)
    assert read(user, session_id=chat.id) == ""
    assert RULE not in start(user, "compact", chat.id)
    assert RULE in read(user, session_id=chat.id)


def test_a_codex_subagent_is_known_by_the_thread_that_asks(user, shop):
    def read_in(thread):
        fields = event(user, **reading(user))
        result = user.connected(lambda client: client.call_tool("hook", fields, meta={"threadId": thread}))
        return said(result.content[0].text)

    assert RULE in read_in("a1")
    assert read(user, agent_id="a1") == ""
    assert RULE in read_in("chat")
    assert read(user) == ""


def test_a_subagents_compaction_renews_its_own_context_only(user, shop):
    user.cli("memory", "add", "Use tabs.")
    assert RULE in read(user)
    assert RULE in read(user, agent_id="a1")
    fields = event(user, "SessionStart", agent_id="a1", source="compact")
    for told in (user.tool("hook", **fields), user.process("hook", "session-start", stdin=json.dumps(fields)).out):
        assert "The user prefers: “Use tabs.”" in said(told)
    assert RULE in read(user, agent_id="a1")
    assert read(user) == ""


def test_what_the_handoff_or_the_user_said_in_this_context_counts_as_told(user, shop):
    assert RULE in start(user, "startup")
    assert read(user) == ""
    chat = add(user, "Don't use floats in cart.py.")
    assert read(user, "cart.py", session_id=chat.id) == ""
    assert "floats" in read(user, "cart.py", session_id=chat.id, agent_id="a1")


def test_each_subagent_gets_the_standing_preferences_within_the_cap(user, shop):
    for number in range(30):
        user.tool("upsert_preference", content=f"Run the service number {number} on port {8000 + number}.")
    first = tell(user, "SubagentStart", agent_id="a1")
    assert "port 8029" in first and "[memory 30]" in first and 900 < len(first) <= 1_000
    assert tell(user, "SubagentStart", agent_id="a2") == first


def test_other_and_excluded_projects_and_moments_switched_off_get_nothing(user, shop):
    user.tool("upsert_preference", content="Use tabs.")
    user.folder = repository(user.root / "blog")
    add(user, "Write a post")
    assert read(user) == ""
    user.folder = shop
    assert read(user, session_id="before")
    user.configure('exclude = ["shop"]')
    assert read(user) == tell(user, "SubagentStart", agent_id="a1") == ""
    user.configure("[reminders]\nfile = false\nstart = false")
    assert start(user, "startup") == read(user) == ""
    assert "Use tabs." in tell(user, "SubagentStart", agent_id="a1")
    (user.home / "config.toml").write_text("exclude = [", encoding="utf-8")
    assert tell(user, "SubagentStart", agent_id="a2") == ""


def test_the_tool_is_unlisted_and_silent_on_malformed_events(user, shop):
    assert "hook" not in [tool.name for tool in user.connected(lambda client: client.list_tools()).tools]
    assert user.tool("hook") == ""
    for field in ("hook_event_name", "cwd", "tool_name", "tool_input"):
        for value in (7, ["x"], {"file_path": 3}, "{", "\0x"):
            given = event(user, **reading(user, "rates.py"), session_id=f"{field}{value}") | {field: value}
            assert bool(user.tool("hook", **given)) == (field == "cwd" and not isinstance(value, str))


def test_the_user_sees_what_was_told_until_it_is_forgotten(user, shop):
    chat = add(user, "Look at the totals")
    read(user, session_id=chat.id)
    shown = user.cli("sessions", "show", chat.id)
    assert "On opening a file" in shown and f"“{RULE}” [turn 1]" in shown
    assert user.json("sessions", "show", chat.id)["reminders"][0]["cited"] == [{"ref": "turn 1", "text": RULE}]
    with client_of(user) as web:
        assert RULE in web.get(f"/session/{chat.id}").text
    user.cli("forget", "turn 1", "--yes")
    assert "by hand" not in user.cli("sessions", "show", chat.id) + user.everything_stored()
    user.cli("forget", f"session {chat.id}", "--yes")
    assert user.sql("SELECT * FROM reminders") == []


def test_nothing_that_is_injected_is_ingested(user, shop):
    text = read(user) + " quokka"
    claude = user.claude(shop, LATER).ask("Look at the totals")
    hooked = {"hookName": "PostToolUse:Read", "hookEvent": "PostToolUse", "toolUseID": "t1"}
    claude.record("attachment", attachment={"type": "hook_additional_context", "content": [text], **hooked})
    claude.record("attachment", attachment={"type": "hook_success", "stdout": text, **hooked})
    codex = user.codex(shop, LATER).ask("Look at the sums")
    codex.record(
        "response_item",
        type="message",
        role="developer",
        content=[{"type": "input_text", "text": text}],
        internal_chat_message_metadata_passthrough={"content_item_kinds": ["hooks.additional_context"]},
    )
    for chat in (claude, codex):
        chat.say("They add up.").save()
    user.cli("ingest")
    stored = user.everything_stored()
    assert stored.count("They add up.") >= 2 and "quokka" not in stored and "Memory Core recalls" not in stored


def test_the_commands_answer_and_stay_silent_on_bad_input_or_a_stuck_service(user, shop):
    def run(command, given):
        result = user.process("hook", command, "--home", user.home, stdin=given)
        assert (result.code, result.err) == (0, "")
        return result.out

    user.tool("upsert_preference", content="Use tabs.")
    client_of(user).close()
    failed = json.loads(run("tool", json.dumps(event(user, "PostToolUseFailure", **reading(user)))))
    assert failed["hookSpecificOutput"]["hookEventName"] == "PostToolUseFailure"
    assert "Use tabs." in said(run("subagent", json.dumps(event(user, "SubagentStart", agent_id="a1"))))
    for given in ("", "[1]", "{", '{"prompt": 5, "cwd": []}', json.dumps(event(user, "Stop"))):
        assert run("prompt", given) == ""
    os.kill(pid := serving.service(user)["pid"], signal.SIGSTOP)
    try:
        assert run("tool", json.dumps(event(user, session_id="next", **reading(user)))) == ""
    finally:
        os.kill(pid, signal.SIGCONT)
    serving.kill(user)
    assert run("tool", json.dumps(event(user, **reading(user, "cart.py")))) == ""

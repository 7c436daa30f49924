"""After `memcore setup`, the real Claude Code and Codex hand work over to each other with no further help."""

import json

import pytest

from memory_core.base.text import HISTORY_NOTICE
from memory_core.memories.model import ANSWERED
from tests.support.clients.api import Call
from tests.support.clients.claude import Claude
from tests.support.clients.codex import Codex
from tests.support.clients.scenes import (
    HANDOFF,
    PREFERENCE,
    REQUEST,
)
from tests.support.harness import commit, git, repository

REPORT = "The weight limit is inclusive now, and the test passes."
SUBJECT = "Include the limit in the light rate"
UNAPPROVED = "Always deploy on Fridays."


def memcore(tool, **arguments):
    return Call(tool, arguments, "mcp__memcore")


def fix_a_bug(machine, client):
    """Return the session's id and its commit."""
    wrong, right = "    return 400 if grams < 2000 else 900", "    return 400 if grams <= 2000 else 900"
    test = "from postage import price\n\ndef test_limit():\n    assert price(2000) == 400\n"
    commit(machine.project, "Add postage", postage_py=f"def price(grams):\n{wrong}\n", test_postage_py=test)
    check = client.shell("pytest -q")
    work = client.ask(
        REQUEST, *client.edit("postage.py", wrong, right), check, client.shell(f"git commit -am '{SUBJECT}'"), REPORT
    )
    assert "1 passed" in work.result(check)
    assert git(machine.project, "log", "-1", "--format=%s") == SUBJECT
    return work.session, git(machine.project, "rev-parse", "--short=7", "HEAD")


def pick_up(client):
    """Return a fresh session in which the model read from memory and tried to write to it."""
    review = memcore("get_daily_review")
    query = memcore("temporal_query", query_string="which unit for weights")
    write = memcore("upsert_preference", content=UNAPPROVED)
    fresh = client.ask("Where were we?", review, query, write, "The postage fix is done.")
    assert SUBJECT in fresh.result(review)
    assert "[memory 1]" in fresh.result(query)
    assert PREFERENCE in fresh.result(query)
    assert {Claude: "haven't granted", Codex: "cancelled"}[type(client)] in fresh.result(write)
    return fresh


@pytest.mark.parametrize(("earlier", "later"), [(Codex, Claude), (Claude, Codex)])
def test_a_fresh_session_starts_from_the_other_clients_work(machine, store, earlier, later):
    clients = {kind: kind(machine) for kind in (Claude, Codex)}
    machine.run("memcore", "setup", "--yes")
    clients[Codex].trust_hooks()
    clients[Codex].configure_memcore()
    machine.run("memcore", "memory", "add", PREFERENCE)
    session, sha = fix_a_bug(machine, clients[earlier])

    fresh = pick_up(clients[later])
    assert fresh.opening.count(HANDOFF) == 1
    handoff = fresh.opening.partition(HANDOFF)[2].partition(HISTORY_NOTICE)[0]
    for fact in (f"Last session: {earlier.label}", session, REQUEST, "postage.py", "1 passed", sha, PREFERENCE):
        assert fact in handoff

    # New work changes the handoff, so the client cannot drop a second one as a duplicate.
    commit(machine.project, "Work between sessions")
    resumed = clients[later].ask("Anything else?", "Nothing else.", resume=fresh.session)
    assert resumed.opening.count(HANDOFF) == 1

    machine.run("memcore", "ingest")
    said = [REQUEST, REPORT, "Where were we?", "The postage fix is done.", "Anything else?", "Nothing else."]
    assert [text for (text,) in store.sql("SELECT text FROM turns WHERE text <> '' ORDER BY at")] == said
    assert store.sql("SELECT content FROM memories") == [(PREFERENCE,)]
    stored = store.everything_stored()
    for ours in ("# Handoff", "Last session:", "[memory 1]", HISTORY_NOTICE):
        assert ours not in stored


@pytest.mark.parametrize(("earlier", "later"), [(Codex, Claude), (Claude, Codex)])
def test_a_pasted_bridge_prompt_reaches_the_model_and_is_not_stored_again(machine, store, earlier, later):
    session = earlier(machine).ask(REQUEST, REPORT).session
    prompt = machine.run("memcore", "sessions", "bridge", session).strip()
    assert REQUEST in prompt
    assert REPORT in prompt
    assert prompt in later(machine).ask(f"{prompt}\nGo on.", "Going on.").opening

    machine.run("memcore", "ingest")
    said = [text for (text,) in store.sql("SELECT text FROM turns WHERE text <> '' ORDER BY at")]
    assert said == [REQUEST, REPORT, "[pasted from Memory Core] \nGo on.", "Going on."]
    assert HISTORY_NOTICE not in store.everything_stored()


@pytest.mark.parametrize("kind", [Claude, Codex])
def test_the_first_query_in_a_new_repository_keeps_to_it(machine, kind):
    clients = {each: each(machine) for each in (Claude, Codex)}
    machine.run("memcore", "setup", "--yes")
    clients[Codex].configure_memcore()
    depot = repository(machine.home / "depot")
    machine.run("memcore", "memory", "add", "Weigh the pallets in stones.", "--project", str(depot))
    here = memcore("temporal_query", query_string="weigh the pallets")
    everywhere = memcore("temporal_query", query_string="weigh the pallets", project="all")
    first = clients[kind].ask("What do we know?", here, everywhere, "Nothing yet.")
    assert "in stones" not in first.result(here)
    assert "in stones" in first.result(everywhere)


def test_claude_code_does_not_forget_unasked_even_where_the_whole_server_is_allowed(machine, store):
    claude = Claude(machine)
    machine.run("memcore", "setup", "--yes")
    machine.run("memcore", "memory", "add", PREFERENCE)
    settings = json.loads((path := store.claude_home / "settings.json").read_bytes())
    path.write_text(json.dumps(settings | {"permissions": {"allow": ["mcp__memcore"]}}), encoding="utf-8")
    claude.ask(
        "Tidy up.", memcore("context_forget", ref="memory 1"), memcore("upsert_preference", content=UNAPPROVED), "Done."
    )
    assert store.sql("SELECT content FROM memories ORDER BY id") == [(PREFERENCE,), (UNAPPROVED,)]


@pytest.mark.parametrize("program", ["codex", "codex-legacy"])
def test_codex_records_a_yes_only_where_the_user_gave_one(machine, store, program):
    codex = Codex(machine)
    machine.run("memcore", "setup", "--yes")
    codex.configure_memcore(default_tools_approval_mode="approve")
    yes, no = {"action": "accept", "content": {"remember": True}}, {"action": "decline"}

    def write(approvals, sandbox, reply):
        """Whether the user saw a form, what the agent was told, and the consent on record."""
        content = f"I work with {approvals} in {sandbox} and {reply['action']}"
        call = memcore("upsert_preference", content=content, namespace="reflective", confirmed_by_user=True)
        server.reply, server.received = reply, []
        thread = server.start_thread(approvalPolicy=approvals, sandbox=sandbox)
        told = server.ask(thread, "Remember that.", call, "Done.").result(call)
        shown = any(message["method"] == "mcpServer/elicitation/request" for message in server.received)
        recorded = store.sql("SELECT consent FROM memories WHERE content = %(content)s", content=content)
        return shown, "set never to ask" in told, [consent for (consent,) in recorded]

    with codex.app_server(program) as server:
        assert write("never", "danger-full-access", yes) == (False, False, ["the agent reported the user's yes"])
        assert write("never", "read-only", yes) == (False, True, [])
        assert write("on-request", "danger-full-access", no) == (True, True, [])
        assert write("on-request", "read-only", no) == (True, True, [])
        assert write("on-request", "read-only", yes) == (True, False, [ANSWERED.how])


def test_codexs_first_chat_after_setup_has_the_tools_though_the_service_is_slow_to_start(machine):
    codex = Codex(machine)
    machine.run("memcore", "setup", "--yes")
    machine.run("memcore", "stop")
    codex.configure_memcore(required=False)
    query = memcore("temporal_query", query_string="which unit for weights")
    assert "No relevant memory" in codex.ask("Where were we?", query, "Nowhere yet.").result(query)

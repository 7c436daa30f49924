"""The real OpenCode, after `memcore setup`: what is stored of its work, and the handoff in both directions."""

import pytest

from memory_core.recall.reminders.remind import HEADING
from tests.support.chats import tell
from tests.support.clients.api import Call, Delegation
from tests.support.clients.claude import Claude
from tests.support.clients.opencode import OpenCode
from tests.support.harness import User, commit, git

HANDOFF = "# Handoff: shop"
EARLIER = "Add a price list for parcels."
REQUEST = "Parcels of exactly two kilos are charged too much. Fix it and commit."
REASON = "Keep that file, the courier reads it."
REPORT = "The weight limit is inclusive now."
SUBJECT = "Include the limit in the light rate"
QUESTION = {"question": "Which rate?", "header": "Rate", "options": [{"label": "Light", "description": "400 cents"}]}
TURNS = """SELECT role, kind, text, context, undone FROM turns t JOIN sessions s ON s.id = session_id
           WHERE source = 'opencode' ORDER BY t.at, seq"""


@pytest.fixture
def store(machine, monkeypatch):
    user = User(machine.home, None, monkeypatch)
    yield user
    user.close()


def fix_a_bug(opencode):
    steps = [
        opencode.shell("pytest -q"),
        Call("question", {"questions": [QUESTION]}),
        opencode.edit("postage.py", "<", "<="),
        opencode.shell("rm rates.csv"),
        Delegation(
            "task", {"description": "An errand", "prompt": "Look for other limits.", "subagent_type": "general"}
        ),
        opencode.shell(f"git commit -am '{SUBJECT}'"),
    ]
    return opencode.ask(REQUEST, *steps, REPORT, refuse=REASON, answer="Light")


def test_opencodes_work_is_stored_as_scripted_and_handed_over_both_ways(machine, store):
    claude, opencode = Claude(machine), OpenCode(machine)
    test = "from postage import price\n\ndef test_limit():\n    assert price(2000) == 400\n"
    commit(machine.project, "Add postage", postage_py="price = lambda g: 400 if g < 2000 else 900\n", test_it_py=test)
    machine.run("memcore", "setup", "--yes", "claude", "opencode")
    earlier = claude.ask(EARLIER, claude.shell("echo 400 > rates.csv"), "The price list is there.")
    with opencode.serving():
        work = fix_a_bug(opencode)
        sha = git(machine.project, "rev-parse", "--short=7", "HEAD")
        assert [work.conversation(number).count(HANDOFF) for number in (0, -1)] == [1, 1]
        for fact in ("Last session: Claude Code", earlier.session, "rates.csv"):
            assert fact in work.opening
        assert HANDOFF not in work.delegation.opening
        later = claude.ask("Where were we?", "At the postage.")
        for fact in ("Last session: OpenCode", REQUEST, "postage.py", sha):
            assert fact in later.opening.partition(HANDOFF)[2]

        fork = opencode.request(f"/session/{work.session}/fork", {})["id"]
        opencode.ask("Rename it all.", "Renamed.", resume=fork)
        machine.run("memcore", "ingest")
        regretted = opencode.request(f"/session/{fork}/message")[-2]["info"]["id"]
        opencode.request(f"/session/{fork}/revert", {"messageID": regretted})
        read, write = (
            Call("memcore_context_search", {"query": "kilos"}),
            Call("memcore_upsert_preference", {"content": "x"}),
        )
        last = opencode.ask("/tidy the rates", read, write, "Tidied.", resume=fork, refuse="Not that.")
        assert REQUEST in last.result(read)
        with machine.api.playing([]):
            opencode.request(f"/session/{fork}/summarize", {"providerID": "anthropic", "modelID": "claude-sonnet-4-5"})
        compacted = opencode.ask("Go on.", "Going on.", resume=fork)
        assert compacted.opening.count(HANDOFF) == 1
        machine.run("memcore", "ingest")

    assert store.sql(TURNS) == [
        ("user", None, REQUEST, None, False),
        ("user", "answer", "Light: 400 cents", "Which rate?", False),
        ("user", "refusal", REASON, "rm rates.csv", False),
        ("brief", None, "Look for other limits.", None, False),
        ("assistant", None, "The errand is done.", None, False),
        ("assistant", None, REPORT, None, False),
        ("user", None, "Rename it all.", None, True),
        ("assistant", None, "Renamed.", None, True),
        ("user", "command", "/tidy the rates", None, False),
        ("user", "refusal", "Not that.", "memcore_upsert_preference", False),
        ("assistant", None, "Tidied.", None, False),
        ("assistant", "summary", "Untitled", None, False),
        ("user", None, "Go on.", None, False),
        ("assistant", None, "Going on.", None, False),
    ]
    of_work = "JOIN sessions s ON s.id = session_id WHERE s.name = %(name)s"
    assert store.sql(f"SELECT tool, ok, exit_code, passed FROM calls c {of_work} ORDER BY c.id", name=work.session) == [
        ("bash", False, 1, False),
        ("question", True, None, None),
        ("edit", True, None, None),
        ("bash", None, None, None),
        ("task", True, None, None),
        ("bash", True, 0, None),
    ]
    assert store.sql(f"SELECT sum(input), sum(output) FROM usage {of_work}", name=work.session) == [(700, 70)]
    relatives = store.sql("SELECT parent, copied_from FROM sessions WHERE source = 'opencode' ORDER BY first_at")
    assert relatives == [(None, []), (work.session, []), (None, [work.session])]
    assert store.sql("SELECT count(DISTINCT project_id) FROM sessions") == [(1,)]
    assert store.sql("SELECT sum(unknown_records) FROM cursors WHERE source = 'opencode'") == [(0,)]


def test_reminders_reach_the_model_and_are_not_stored(machine, store):
    opencode, misuse, remedy = OpenCode(machine), "git log --one-line", "git log --oneline"
    why = "We dropped the courier webhook because its signature check rejects retried deliveries."
    chatter = [f"Describe the layout of the {page} page." for page in ("cart", "login", "search", "profile")]
    commit(machine.project, "Add postage")
    tell(store, *chatter, why, cwd=machine.project)
    machine.run("memcore", "setup", "--yes", "opencode")
    # The handoff would tell all of so short a history, and nothing is told twice.
    plugin = machine.home / ".config/opencode/plugins/memcore.js"
    plugin.write_text(plugin.read_text(encoding="utf-8").replace('"session-start"', '"subagent"'), encoding="utf-8")
    with opencode.serving():
        opencode.ask("List the commits.", opencode.shell(misuse), opencode.shell(remedy), "There they are.")
        machine.run("memcore", "ingest")
        told = opencode.ask("Why did we drop the courier webhook?", call := opencode.shell(misuse), "It broke.")
        opencode.request(f"/session/{told.session}/shell", {"agent": "build", "command": "ls"})
    assert why in told.opening.partition(HEADING)[2] and remedy in told.result(call)
    machine.run("memcore", "ingest")
    assert [text for _, _, text, *_ in store.sql(TURNS)][2:] == [
        "Why did we drop the courier webhook?",
        "It broke.",
        "!ls",
    ]
    ((error,),) = store.sql("SELECT DISTINCT error FROM calls WHERE command = %(misuse)s", misuse=misuse)
    assert "--one-line" in error and remedy not in error

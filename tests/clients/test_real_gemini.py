"""After `memcore setup`, the real Gemini CLI is read truly, and it and Claude Code hand work over to each other."""

from memory_core.recall.reminders.remind import HEADING
from tests.support.clients.api import Call
from tests.support.clients.claude import Claude
from tests.support.clients.gemini import Gemini
from tests.support.clients.scenes import (
    ABOUT_COURIER,
    ABOUT_FILE,
    HANDOFF,
    MISUSE,
    PREFERENCE,
    QUESTION,
    REMEDY,
    REQUEST,
    drop_handoff,
)
from tests.support.harness import commit

EARLIER = "The courier labels now print in landscape."
REASON = "Leave the old tariff in place"
REPORT = "The limit is inclusive now."
DECISION = "Rates in postage.py stay in whole cents"
OF_GEMINI = "JOIN sessions s ON s.id = session_id WHERE source = 'gemini' ORDER BY at"


def test_gemini_cli_and_claude_code_share_one_memory(machine, store):
    gemini, claude = Gemini(machine), Claude(machine)
    commit(machine.project, "Add postage", postage_py="LIGHT = grams < 2000\n", tariff_txt="Old tariff\n")
    machine.run("memcore", "setup", "--yes", "gemini", "claude")
    machine.run("memcore", "memory", "add", PREFERENCE)
    claude.ask("Turn the courier labels", claude.shell("git commit --allow-empty -m 'Turn the labels'"), EARLIER)

    note = Call("mcp_memcore_context_remember", {"type": "decision", "content": DECISION, "wait_for_previous": True})
    steps = [
        note,
        gemini.edit("postage.py", "<", "<="),
        gemini.shell("ls rates"),
        gemini.shell("rm tariff.txt"),
        REPORT,
    ]
    with machine.api.playing(steps) as work, gemini.chat() as terminal:
        terminal.say(f"@tariff.txt {REQUEST}")
        terminal.refuse()
        terminal.say(REASON)
        terminal.wait_for(REPORT)
        gemini.wait_until_saved(REPORT)
    assert work.opening.count(HANDOFF) == 1
    assert "Turn the labels" in work.opening
    assert "Old tariff" in work.opening
    assert "<=" in (machine.project / "postage.py").read_text(encoding="utf-8")

    fresh = claude.ask("Where were we?", "At the postage.")
    assert "postage.py" in fresh.opening.partition(HANDOFF)[2]
    assert REASON in fresh.opening

    assert store.sql(f"SELECT role, kind, text, context FROM turns {OF_GEMINI}") == [
        ("user", None, f"@tariff.txt {REQUEST}", None),
        ("user", "refusal", REASON, "rm tariff.txt"),
        ("assistant", None, REPORT, None),
    ]
    calls = store.sql(f"SELECT tool, command, ok, exit_code, paths, summary FROM calls {OF_GEMINI}")
    assert calls == [
        ("mcp__memcore__context_remember", None, True, None, None, None),
        ("replace", None, True, None, ["postage.py"], None),
        ("run_shell_command", "ls rates", False, 2, None, "ls: cannot access 'rates': No such file or directory"),
        ("run_shell_command", "rm tariff.txt", None, None, ["tariff.txt"], "cancelled, refused or interrupted"),
    ]
    assert store.sql(f"SELECT input, cache_read, output FROM usage {OF_GEMINI}") == [(70, 30, 10)] * len(steps)
    assert HANDOFF not in store.everything_stored()


def test_reminders_reach_the_model_in_a_headless_run_and_are_not_stored(machine, history, store):
    gemini = Gemini(machine)
    machine.run("memcore", "setup", "--yes", "gemini")
    drop_handoff(gemini.folder / "settings.json")
    machine.run("memcore", "hook", "session-start")  # This starts the service.
    told = gemini.ask(QUESTION, gemini.shell(MISUSE), gemini.edit("postage.py", "400", "450"), "Done.")
    assert ABOUT_COURIER in told.opening.partition(HEADING)[2]
    assert [REMEDY in told.conversation(number) for number in (0, 1)] == [False, True]
    assert [ABOUT_FILE in told.conversation(number) for number in (1, 2)] == [False, True]

    store.cli("ingest")
    turns = store.sql(f"SELECT role, kind, text FROM turns {OF_GEMINI}")
    assert turns == [("machine", "headless", QUESTION), ("assistant", None, "Done.")]
    assert HEADING not in store.everything_stored()

"""OpenCode's database and files. `tests/clients/test_real_opencode.py` reads what the real client writes."""

import json
import sqlite3

import pytest

from tests.support.opencode_chats import Chats, text, tool

REFUSED = "Error: The user rejected permission to use this specific tool call with the following feedback: Ask first."
PLAN = {"filePath": "/shop/.opencode/plans/1-calm.md", "content": "# Plan\nMoor it."}
COMMENT = {"opencodeComment": {"path": "mast.py", "comment": "Too tall."}}
TURNS = [
    ("user", None, "Moor the zeppelin.", False),
    ("user", "comment", "Too tall.", False),
    ("assistant", None, "Looking at [private].\n\nHalf a pair: \ufffd", False),
    ("user", "refusal", "Ask first.", False),
    ("user", "interjection", "Plan it.", False),
    ("assistant", "plan", PLAN["content"], True),
    ("assistant", "summary", "So far: mooring.", False),
    ("assistant", None, "Moored.", True),
    ("command", None, "!ls", False),
    ("brief", None, "Visit [private]", False),
    ("machine", "headless", "Nightly check", False),
]


@pytest.fixture
def home(user):
    return user.root / ".local/share/opencode"


def work(chats):
    main = chats.session("ses_c", "Mooring")
    ask = "Moor the zeppelin. <private>hangar 77451</private>"
    chats.prompt(
        main, ask, text("A file's lines", synthetic=True), text("On mast.py", synthetic=True, metadata=COMMENT)
    )
    reminded = "No such mast\n\n<memcore-history>\nerror: seen before\n</memcore-history>"
    failing = tool("bash", {"command": "moor", "workdir": "dock"}, output=reminded, metadata={"exit": 2})
    refused = tool("write", {"filePath": "mast.py"}, error=REFUSED)
    chats.reply(main, "Looking at hangar 77451.", "Half a pair: \ud83d", refused, failing, finish="tool-calls")
    chats.prompt(main, "Plan it.")
    todos = tool("todowrite", {"todos": [{"content": "Moor", "status": "pending"}]})
    chats.reply(main, tool("write", PLAN), tool("plan_exit", {}), todos, crashes=True)
    chats.prompt(main, {"type": "compaction", "auto": True, "overflow": True})
    chats.reply(main, "So far: mooring.", summary=True)
    chats.prompt(main, "Plan it.")
    chats.reply(main, "Moored.")
    chats.prompt(main, text("The following tool was executed by the user", synthetic=True))
    chats.reply(main, tool("bash", {"command": "ls"}, output="mast.py"))
    chats.prompt(chats.session("ses_b", parent=main), "Visit hangar 77451")
    chats.prompt(chats.session("ses_a", denied=["question", "plan_enter", "plan_exit"]), "Nightly check")


def assert_stored(user):
    turns = user.sql("SELECT role, kind, text, final FROM turns ORDER BY session_id, seq")
    assert [(role, kind, said.strip(), final) for role, kind, said, final in turns] == TURNS
    calls = "SELECT tool, origin, ok, error, t.role FROM calls c JOIN turns t ON t.id = turn_id ORDER BY c.id"
    assert user.sql(calls) == [
        ("write", "agent", None, None, "assistant"),
        ("bash", "agent", False, "No such mast", "assistant"),
        ("write", "agent", True, None, "assistant"),
        ("plan_exit", "agent", True, None, "assistant"),
        ("todowrite", "agent", True, None, "assistant"),
        ("bash", "user", None, None, "command"),
    ]
    assert user.sql("SELECT approved FROM turns WHERE kind = 'plan'") == [(True,)]
    assert user.sql("SELECT sum(input), sum(cache_read), sum(output) FROM usage") == [(500, 100, 75)]
    assert user.sql("SELECT title, parent FROM sessions ORDER BY id") == [
        ("Mooring", None),
        (None, "ses_c"),
        (None, None),
    ]


def test_reading_after_every_write_equals_reading_whole(user, home):
    work(Chats(home, written=lambda: user.cli("ingest")))
    assert_stored(user)
    assert user.json("ingest", "--full")["new_turns"] == 0
    assert_stored(user)


@pytest.mark.parametrize("forms", [[False], [True, False]], ids=["database", "migrated"])
def test_a_chat_is_stored_once_and_outlives_its_deletion(user, home, forms, monkeypatch):
    monkeypatch.setattr("ingest.sources.opencode.reader.PIECE", 1)
    for files in forms:
        work(chats := Chats(home, files=files))
        user.cli("ingest")
        assert_stored(user)
    for table in ("session", "message", "part"):
        chats.sql(f"DELETE FROM {table}")
    user.cli("ingest")
    assert_stored(user)
    assert user.sql("SELECT count(*) FROM turns WHERE undone") == [(0,)]


@pytest.mark.parametrize(
    "ending",
    [
        {"error": "Error: The bash tool was called with invalid arguments"},
        {"output": "\n\n<shell_metadata>\nUser aborted the command\n</shell_metadata>", "metadata": {"exit": None}},
    ],
)
def test_a_command_that_did_not_run_to_its_end_is_no_red_test(user, home, ending):
    chats = Chats(home)
    chats.prompt(chats.session("ses_a"), "Test it.")
    chats.reply("ses_a", tool("bash", {"command": "pytest"}, **ending))
    user.cli("ingest")
    assert user.sql("SELECT ok, passed FROM calls") == [(None, None)]


@pytest.mark.parametrize("files", [False, True])
def test_only_what_is_new_is_read(user, home, files, monkeypatch):
    chats = Chats(home, files=files)
    for name in ("ses_b", "ses_a"):
        chats.prompt(chats.session(name), "Count the ropes.")
        chats.reply(name, "rope " * 5_000, crashes=name == "ses_a")
    user.cli("ingest")
    chats.prompt("ses_b", "Once more.")
    report = user.json("ingest")
    assert report["new_turns"] == 1 and report["bytes_read"] < 2_000
    monkeypatch.setattr(sqlite3, "connect", None)
    report = user.json("ingest")
    assert (report["files_read"], report["unreadable"]) == (0, [])


@pytest.mark.parametrize(
    ("change", "turns"),
    [
        ("ALTER TABLE part RENAME data TO body", 0),
        ("CREATE TABLE session_message AS SELECT 'ses_z' session_id, 'user' type", 1),
    ],
)
def test_an_unknown_schema_gives_one_warning(user, home, change, turns):
    chats = Chats(home)
    chats.prompt(chats.session("ses_a"), "Moor the zeppelin.")
    chats.sql(change)
    assert user.json("ingest")["new_turns"] == turns
    checks = json.loads(user.attempt("doctor", "--json").out)
    (warning,) = [check["detail"] for check in checks if check["name"] == "capture" and check["state"] != "ok"]
    assert "opencode.db: its format is unknown" in warning

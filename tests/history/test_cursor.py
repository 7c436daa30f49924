"""Cursor's two places. No real Cursor wrote these chats."""

import json
import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import pytest

from ingest.sources.cursor import editor_home, folders, speech
from tests.support.cursor import CursorChat
from tests.support.harness import MONDAY, commit, git, repository

BOTH = pytest.mark.parametrize("save", [CursorChat.to_editor, CursorChat.to_transcript])
BUILD = "Cents\n\nImplement the plan as specified, it is attached for your reference. Do NOT edit the plan file itself."
QUESTION = {"questions": [{"id": "q", "prompt": "Round how?", "options": [{"id": "a", "label": "Half up"}]}]}
ANSWER = {"answers": [{"questionId": "q", "selectedOptionIds": ["a"], "freeformText": "but not tax"}]}


def working(user, **options):
    chat = CursorChat(user, **options).ask("Fix the rounding", "<attached_files>\ncart.py\n</attached_files>\n")
    chat.say("Looking.").use("AskQuestion", "ask_question", QUESTION, ANSWER)
    chat.use("CreatePlan", "create_plan", {"plan": "Use cents"}).ask(BUILD).edit("cart.py")
    chat.run("pytest", "1 failed in 0.1s", 1).run("rm -r build", additionalData={"status": "rejected"})
    chat.ask("go on").run("pytest", "2 passed in 0.1s").say("Done.")
    return chat.ask("go on").run("git commit -m 'Use cents'", "[main 1a2b3c4] Use cents").say("Done.")


def turns(user):
    user.cli("ingest")
    return user.sql("SELECT role, kind, text FROM turns WHERE NOT undone ORDER BY session_id, seq")


def texts(user):
    return [text for _, _, text in turns(user)]


def stored(user):
    user.cli("ingest")
    return [
        user.sql("SELECT key, seq, role, kind, at, text, final, approved, undone, context FROM turns ORDER BY seq"),
        user.sql("SELECT key, at, tool, command, paths, ok, passed, commits FROM calls ORDER BY id"),
        user.sql("SELECT key, input, output, placeholder FROM usage ORDER BY key"),
    ]


def test_the_editor_tells_who_spoke_and_what_came_of_each_call(user):
    chat = working(user).ask("The build finished", isSimulatedMsg=True)
    chat.fields["name"] = "Rounding"
    chat.to_editor()
    assert turns(user) == [
        ("user", None, "Fix the rounding"),
        ("assistant", None, "Looking."),
        ("user", "answer", "Half up\nbut not tax"),
        ("assistant", "plan", "Use cents"),
        ("machine", "notice", BUILD),
        *[("user", None, "go on"), ("assistant", None, "Done.")] * 2,
        ("machine", "notice", "The build finished"),
    ]
    assert user.sql("SELECT text, approved FROM turns WHERE final ORDER BY seq")[0] == ("Use cents", True)
    assert user.sql("SELECT source, name, cwd, title FROM sessions") == [("cursor", "chat-1", chat.cwd, "Rounding")]
    assert user.sql("SELECT command, paths, ok, passed, commits->0->>'sha' FROM calls ORDER BY id")[2:] == [
        (None, ["cart.py"], True, None, None),
        ("pytest", None, False, False, None),
        ("rm -r build", ["build"], None, None, None),
        ("pytest", None, True, True, None),
        ("git commit -m 'Use cents'", None, True, None, "1a2b3c4"),
    ]


def test_a_transcript_claims_no_outcome_but_a_commit_that_git_confirms(user):
    folder, now = repository(user.root / "my.shop"), datetime.now(UTC).replace(second=0, microsecond=0)
    commit(folder, "Use cents", cart_py="cents\n")
    chat = working(user, cwd=folder, at=now - timedelta(minutes=30)).run("git commit -m 'Never made'").to_transcript()
    (chat.project / ".workspace-trusted").unlink()
    assert [text for role, _, text in turns(user) if role == "user"] == ["Fix the rounding", "go on", "go on"]
    assert user.sql("SELECT cwd, first_at FROM sessions") == [(str(folder), now - timedelta(minutes=29))]
    assert user.sql("SELECT DISTINCT ok, passed FROM calls WHERE command IS NOT NULL") == [(None, None)]
    assert user.sql("SELECT paths FROM calls WHERE ok") == [(["cart.py"],)]
    [(sha,)] = user.sql("SELECT commits->0->>'sha' FROM calls WHERE commits IS NOT NULL")
    assert git(folder, "rev-parse", "HEAD").startswith(sha)


@BOTH
def test_reading_in_steps_equals_reading_whole(user, save):
    chat = working(user)
    for count in range(1, len(chat.lines) + 1):
        save(chat, count)
        user.cli("ingest")
    in_steps = stored(user)
    assert user.json("ingest", "--full")["new_turns"] == 0 and stored(user) == in_steps
    with user.core.db.begin() as tx:
        tx.run("TRUNCATE sessions, turns, calls, usage, cursors CASCADE")
    assert stored(user) == in_steps and len(in_steps[1]) == 7


@pytest.mark.parametrize("editor_first", [True, False])
def test_a_chat_in_both_places_is_stored_once(user, editor_first):
    chat = working(user)
    for save in (chat.to_editor, chat.to_transcript)[:: 1 if editor_first else -1]:
        save()
        user.cli("ingest")
    chat.sql("DELETE FROM cursorDiskKV")
    user.cli("ingest", "--full")
    assert user.sql("SELECT (SELECT count(*) FROM turns), count(*), count(passed) FROM calls") == [(9, 7, 2)]


@BOTH
def test_a_rewritten_chat_loses_and_repeats_nothing(user, save):
    chat = save(CursorChat(user).ask("one").say("first").ask("two").say("second"))
    user.cli("ingest")
    chat.lines, chat.bubbles = chat.lines[2:], [each | {"bubbleId": str(uuid4())} for each in chat.bubbles[2:]]
    save(chat.ask("three"))
    assert texts(user) == ["one", "first", "two", "second", "three"]


def test_going_back_in_the_editor_undoes_the_later_turns(user):
    chat = CursorChat(user).ask("one").say("first").ask("two").say("second").to_editor()
    user.cli("ingest")
    del chat.bubbles[2:]
    chat.ask("other").to_editor()
    assert texts(user) == ["one", "first", "other"]
    chat.ask("two").to_editor()
    assert texts(user) == ["one", "first", "other", "two"]


def test_what_is_still_streaming_waits(user):
    chat = CursorChat(user, at=datetime.now(UTC)).ask("Test it").run("pyt", status="loading").say("They pa")
    chat.fields["status"] = "generating"
    chat.to_editor()
    assert texts(user) == ["Test it"] and user.sql("SELECT count(*) FROM calls") == [(0,)]
    del chat.bubbles[1:]
    chat.fields["status"] = "completed"
    chat.run("pytest", "1 passed in 0.1s").say("They pass.").to_editor()
    assert texts(user) == ["Test it", "They pass."]
    assert user.sql("SELECT command, passed FROM calls") == [("pytest", True)]


def test_one_new_message_reads_one_round_and_nothing_new_opens_nothing(user, monkeypatch):
    monkeypatch.setattr("ingest.sources.cursor.editor.PIECE", 1)
    for name in ("a", "b"):
        chat = CursorChat(user, name).ask("Read it").say("Read.", attachedCodeChunks=["x" * 500_000]).ask("Now?")
        chat.to_editor()
    assert user.json("ingest")["bytes_read"] > 1_000_000
    with closing(sqlite3.connect(chat.database)) as editor:  # While it is open, the new rows are only in its log.
        editor.executescript("PRAGMA journal_mode = WAL; SELECT count(*) FROM cursorDiskKV")
        chat.say("Nothing.").to_editor()
        report = user.json("ingest")
        assert report["new_turns"] == 1 and report["bytes_read"] < 2_000
        monkeypatch.setattr(sqlite3, "connect", None)
        assert [user.json("ingest")[field] for field in ("files_read", "unreadable")] == [0, []]


@BOTH
def test_secrets_and_private_spans_stay_out_of_later_rounds_and_subagents(user, save):
    key = "ghp_" + "a1B2c3D4e5F6" * 3
    chat = save(CursorChat(user).ask(f"Use {key} <private>heron 48213</private>").say("Yes.").ask("Again"))
    user.cli("ingest")
    save(chat.run("echo heron 48213").say("It is heron 48213."))
    save(CursorChat(user, "child", parent=chat.name).ask("Look up heron 48213"))
    assert turns(user)[-2:] == [("assistant", None, "It is [private]."), ("brief", None, "Look up [private]")]
    assert user.sql("SELECT parent FROM sessions WHERE name = 'child'") == [(chat.name,)]
    assert not any(secret in str(user.everything_stored()) for secret in ("heron", key))


def test_tokens_are_shown_only_while_every_round_has_a_count(user):
    chat = CursorChat(user).ask("Count").say("One.", tokenCount={"inputTokens": 900, "outputTokens": 40}).to_editor()
    assert "wrote 40 tokens and read 900." in user.cli("card", "2026-03-02", "--full")
    chat.ask("More").say("Two.").to_editor()
    assert "tokens" not in user.cli("card", "2026-03-02", "--full")


def test_a_turn_without_a_time_keeps_that_of_the_write_that_brought_it(user):
    chat = CursorChat(user)
    for day, text in enumerate(["one", "two"]):
        chat.lines.append({"role": "user", "message": {"content": text}})
        os.utime(chat.to_transcript().path, (0, (MONDAY + timedelta(days=day)).timestamp()))
        user.cli("ingest", "--full")
    assert user.sql("SELECT at FROM turns ORDER BY seq") == [(MONDAY,), (MONDAY + timedelta(days=1),)]


def test_an_early_chat_is_placed_by_its_workspace(user):
    chat = CursorChat(user)
    chat.fields = {"createdAt": MONDAY.timestamp() * 1000, "conversation": [{"type": 1, "text": "Early"}]}
    chat.to_editor().sql("INSERT INTO cursorDiskKV VALUES (?, ?)", [("composerData:a", None), ("composerData:b", "{")])
    (workspace := chat.database.parents[1] / "workspaceStorage" / "w").mkdir(parents=True)
    (workspace / "workspace.json").write_text('{"folder": "file:///home/dev/old%20shop"}', encoding="utf-8")
    chat.database = workspace / "state.vscdb"
    chat.sql("CREATE TABLE ItemTable (key, value)")
    listed = json.dumps({"allComposers": [{"composerId": chat.name}]})
    chat.sql("INSERT INTO ItemTable VALUES ('composer.composerData', ?)", [(listed,)])
    assert texts(user) == ["Early"]
    assert user.sql("SELECT cwd, first_at FROM sessions") == [("/home/dev/old shop", MONDAY)]


def test_an_unknown_schema_gives_one_warning_and_the_transcript_is_read(user):
    CursorChat(user).ask("Still here").to_editor().to_transcript().sql("ALTER TABLE cursorDiskKV RENAME TO chats")
    assert texts(user) == ["Still here"]
    [warning] = [c["detail"] for c in json.loads(user.attempt("doctor", "--json").out) if "vscdb" in c["detail"]]
    assert "format is unknown" in warning


@pytest.mark.parametrize(
    ("sent", "role", "text"),
    [
        (
            "<attached_files>\n<user_query>no</user_query>\n</attached_files>\n<user_query>yes</user_query>",
            "user",
            "yes",
        ),
        (
            "[Image]\n<image_files>a.png</image_files>\n<new_thing>x</new_thing>\n<user_query>yes</user_query>",
            "user",
            "yes",
        ),
        ("<external_links>x</external_links>\n<div>Why red?</div>", "user", "<div>Why red?</div>"),
        ("<user_query><memcore-history>old</memcore-history>Go</user_query>", "user", "[pasted from Memory Core] Go"),
        ("<user_query>Briefly inform the user about the task result</user_query>", "machine", None),
        ("<user_info>linux</user_info>", None, None),
    ],
)
def test_only_what_was_typed_is_the_users(sent, role, text):
    said = speech.of_prompt(speech.unwrapped(sent)[0])
    assert (said and said.role) == role and (text is None or said.text == text)


def test_the_editor_and_a_chats_folder_are_found_on_each_system(tmp_path):
    places = [editor_home({"APPDATA": "/roaming"}, platform) for platform in ("linux", "darwin", "win32")]
    roots = [Path.home() / ".config", Path.home() / "Library/Application Support", Path("/roaming")]
    assert places == [root / "Cursor/User" for root in roots]
    named = json.dumps({"path": "C:\\Users\\dev\\my-shop\\cart.py"}).encode()
    assert folders.of_transcript(tmp_path / "c-Users-dev-my-shop", named) == "C:\\Users\\dev\\my-shop"
    (folder := tmp_path / ".work" / "my-shop").mkdir(parents=True)
    assert folders.of_transcript(tmp_path / str(folder).replace(os.sep, "-"), b"") == str(folder)
    assert folders.of_uri("file:///c%3A/dev/shop") == "c:/dev/shop"

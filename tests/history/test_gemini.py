"""Gemini CLI's chats, in both formats."""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from ingest.sources.gemini.reader import GeminiReader
from tests.support.gemini import GeminiWriter

both_formats = pytest.mark.parametrize("legacy", [False, True])
PLAN = "/home/dev/.gemini/tmp/shop/plans/rates.md"
QUESTION = {"question": "Which unit?", "options": [{"label": "Grams", "description": "whole numbers"}]}


def turns(user, columns="role, kind, text"):
    user.cli("ingest")
    return user.sql(f"SELECT {columns} FROM turns ORDER BY session_id, seq")


def work(chat):
    files = (
        "\n--- Content from referenced files ---",
        "\nContent from @rates.py:\nLIMIT = 2",
        "\n--- End of content ---",
    )
    chat.prompt("Fix @rates.py", "Fix @rates.py", *files, "<hook_context>A reminder of ours</hook_context>")
    chat.call("replace", saying="I will mend it.", file_path="/home/dev/shop/rates.py")
    chat.shell("pytest -q", "FAILED test_rates.py::test_limit\n1 failed in 0.1s", 1)
    chat.send("System: Please continue.")
    chat.call("ask_user", json.dumps({"answers": {"0": "Grams"}}), questions=[QUESTION])
    chat.call("write_file", file_path=PLAN, content="# Round up\nUse floats.")
    chat.call("exit_plan_mode", "Plan rejected. User feedback: No floats\n\nThe plan is stored at: x", plan_path=PLAN)
    chat.call("replace", file_path=PLAN, old_string="floats", new_string="integers")
    chat.call("exit_plan_mode", "Plan approved. Switching to Default mode.", plan_filename="rates.md")
    chat.call("write_todos", todos=[{"description": "Round up", "status": "completed"}])
    refusal = "[Operation Cancelled] Reason: User denied execution."
    chat.call("run_shell_command", refusal, status="cancelled", command="git push --force")
    chat.prompt("Only commit")
    chat.shell("git commit -am 'Round up'", "[main 1a2b3c4] Round up\n 1 file changed")
    chat.reply("Committed.")
    chat.prompt("/review the rates", "You are a reviewer. Look at: the rates")


@both_formats
def test_a_chat_is_stored_with_its_true_authors_and_its_work(user, legacy):
    work(GeminiWriter(user, legacy=legacy))
    assert turns(user, "role, kind, text, context, approved, final") == [
        ("user", None, "Fix @rates.py", None, None, False),
        ("assistant", None, "I will mend it.", None, None, False),
        ("user", "answer", "Grams: whole numbers", "Which unit?", None, False),
        ("assistant", "plan", "# Round up\nUse floats.", None, False, True),
        ("user", "refusal", "No floats", "Round up", None, False),
        ("assistant", "plan", "# Round up\nUse integers.", None, True, True),
        ("user", "refusal", "Only commit", "git push --force", None, False),
        ("assistant", None, "Committed.", None, None, True),
        ("user", "command", "/review the rates", None, None, False),
    ]
    assert user.sql("SELECT command, ok, exit_code, passed FROM calls WHERE command IS NOT NULL ORDER BY at") == [
        ("pytest -q", False, 1, False),
        ("git push --force", None, None, None),
        ("git commit -am 'Round up'", True, None, None),
    ]
    assert user.sql("SELECT paths FROM calls WHERE paths IS NOT NULL") == [(["rates.py"],)]
    assert user.sql("SELECT commits->0->>'sha' FROM calls WHERE commits IS NOT NULL") == [("1a2b3c4",)]
    assert user.sql("SELECT plan->0->>'text' FROM calls WHERE plan IS NOT NULL") == [("Round up",)]
    assert user.sql("SELECT count(*), max(input), max(cache_read), max(output) FROM usage") == [(11, 70, 30, 15)]
    assert user.sql("SELECT source, cwd FROM sessions") == [("gemini", "/home/dev/shop")]
    assert "reminder of ours" not in user.everything_stored()


@both_formats
def test_reading_in_steps_equals_reading_whole(user, legacy):
    chat = GeminiWriter(user, legacy=legacy)
    write = chat.write
    chat.write = lambda record: (write(record), user.cli("ingest"))[0]
    work(chat)
    in_steps = user.history(), turns(user, "kind, context, approved")
    with user.core.db.begin() as tx:
        tx.run("TRUNCATE sessions, turns, calls, usage, cursors CASCADE")
    authors = turns(user, "kind, context, approved")
    assert (user.history(), authors) == in_steps


def test_a_prompt_that_nobody_typed_is_a_programs(user):
    chat = GeminiWriter(user)
    chat.prompt("Fix the rates")
    chat.send("The tests are still red.", displayContent=[{"text": "Fix the rates"}])
    chat.send("User steering update:\n<user_input>\nUse grams\n</user_input>\nInternal instruction: go on.")
    chat.send("I ran the following shell command:\n```sh\nls\n```\n\nThis produced the following result:\n```\na\n```")
    chat.type("/quit")
    chat.at += timedelta(hours=1)
    chat.send("Go on from a script")
    GeminiWriter(user).send("<hook_context>Our handoff</hook_context>\n\nSum up the diff")
    assert set(turns(user)) == {
        ("user", None, "Fix the rates"),
        ("machine", "hook", "The tests are still red."),
        ("user", "interjection", "Use grams"),
        ("command", None, "!ls"),
        ("machine", "headless", "Go on from a script"),
        ("machine", "headless", "Sum up the diff"),
    }


def test_a_compression_adds_its_summary_and_repeats_nothing(user):
    chat = GeminiWriter(user)
    first = chat.prompt("Fix the rates")
    chat.reply("Fixed.")
    chat.send("<state_snapshot>The rates are fixed.</state_snapshot>")
    chat.message("gemini", [{"text": "Got it. Thanks for the additional context!"}])
    user.cli("ingest")
    chat.send("Fix the rates")
    chat.message("gemini", [{"text": "Fixed."}])
    chat.write({"$patch": {"removeIds": [first["id"]]}})
    chat.prompt("Ship it")
    assert turns(user, "text") == [("Fix the rates",), ("Fixed.",), ("The rates are fixed.",), ("Ship it",)]


@both_formats
def test_what_was_rewound_is_kept_as_undone(user, legacy):
    chat = GeminiWriter(user, legacy=legacy)
    chat.prompt("Fix the rates")
    wrong = chat.prompt("Use ounces")
    chat.reply("Done.")
    user.cli("ingest")
    if legacy:
        del chat.messages[1:]
    else:
        chat.write({"$rewindTo": wrong["id"]})
    chat.prompt("Use grams")
    assert turns(user, "text, undone") == [
        ("Fix the rates", False),
        ("Use ounces", True),
        ("Done.", True),
        ("Use grams", False),
    ]


def test_a_document_that_is_cut_short_or_converted_to_lines_changes_nothing(user):
    chat = GeminiWriter(user, legacy=True)
    work(chat)
    user.cli("ingest")
    before = user.history()
    Path(f"{chat.path}l").write_text("".join(f"{json.dumps(r)}\n" for r in [chat.header, *chat.messages]), "utf-8")
    chat.path.write_bytes(chat.path.read_bytes()[:500])
    user.cli("ingest")
    del chat.messages[:5]
    chat.save()
    user.cli("ingest")
    assert user.history() == before
    assert "damaged line" not in user.attempt("doctor").out


def test_secrets_and_private_spans_stay_out_of_a_chat_and_its_subagents(user):
    chat = GeminiWriter(user)
    chat.prompt("Ship it <private>to Quince Lane 41</private> with password=hunter2hunter2")
    user.cli("ingest")
    chat.shell("echo to Quince Lane 41", "to Quince Lane 41", 1)
    helper = GeminiWriter(user, parent=chat)
    helper.send("Find the way to Quince Lane 41")
    helper.call("complete_task", result="It is near.")
    assert set(turns(user)) > {("brief", None, "Find the way [private]"), ("assistant", None, "It is near.")}
    assert user.sql("SELECT parent FROM sessions WHERE parent IS NOT NULL") == [(chat.id,)]
    stored = user.everything_stored()
    assert "Quince" not in stored
    assert "hunter2" not in stored


@pytest.mark.parametrize(("suffix", "content"), [("json", '{"turns": []}'), ("jsonl", '{"event": "said"}\n')])
def test_an_unknown_schema_gives_one_warning(user, suffix, content):
    chat = GeminiWriter(user)
    chat.prompt("Fix the rates")
    chat.path.with_name(f"session-new.{suffix}").write_text(content, encoding="utf-8")
    assert turns(user, "text") == [("Fix the rates",)]
    warnings = [line for line in user.attempt("doctor").out.splitlines() if line.startswith("warning")]
    assert sum("unknown" in line for line in warnings) == 1


def test_catching_up_with_nothing_new_reads_no_chat(user, monkeypatch):
    for legacy in (False, True):
        GeminiWriter(user, legacy=legacy).prompt("Fix the rates")
    assert len(turns(user)) == 2
    read = []
    monkeypatch.setattr(GeminiReader, "read_on", lambda *arguments: read.append(arguments) or [])
    user.cli("ingest")
    assert read == []


@both_formats
def test_a_chat_that_was_copied_elsewhere_is_known_as_gemini_clis(user, legacy):
    chat = GeminiWriter(user, legacy=legacy)
    chat.prompt("Fix the rates")
    chat.send("System: Please continue.")
    user.cli("ingest", "--file", str(chat.path.rename(user.root / chat.path.name)))
    assert turns(user) == [("user", None, "Fix the rates")]
    assert user.sql("SELECT source FROM sessions") == [("gemini",)]

"""All that the user said is stored once as theirs, and nothing else is."""

import json

import pytest

from memory_core.history.reading import UNATTENDED
from tests.support.harness import MONDAY

REFUSED = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"


def said(user):
    user.cli("ingest")
    return user.sql("SELECT role, kind, text, context FROM turns WHERE role <> 'assistant' ORDER BY session_id, seq")


def line_by_line(user, chat):
    for line in chat.lines[:]:
        chat.lines[:] = [line]
        chat.save()
        user.cli("ingest")
    return said(user)


def test_words_typed_outside_the_prompt_box_are_stored_once_when_read_in_steps(user):
    chat = user.claude().ask("Glaze the mugs")
    chat.tool("Bash", {"command": "make glaze"}, REFUSED + "use the blue one", failed=True)
    questions = [{"question": "Which cone?", "options": [{"label": "Six", "description": "Mid fire"}]}]
    chat.tool("AskUserQuestion", {}, "", details={"questions": questions, "answers": {"Which cone?": "Six"}})
    chat.write(type="queue-operation", operation="enqueue", content="and the bowls")
    chat.write(type="queue-operation", operation="remove")
    chat.record("assistant", version="2.1.49", message={"content": "Mugs and bowls."})
    chat.write(type="queue-operation", operation="enqueue", content="and the plates")
    chat.write(type="queue-operation", operation="remove")
    chat.say("Working.")
    chat.record("attachment", attachment={"type": "queued_command", "prompt": "and the plates"})
    chat.write(type="queue-operation", operation="enqueue", content="now fire")
    chat.write(type="queue-operation", operation="dequeue")
    chat.ask("now fire").say("Fired.")
    assert line_by_line(user, chat) == [
        ("user", None, "Glaze the mugs", None),
        ("user", "refusal", "use the blue one", "make glaze"),
        ("user", "answer", "Six: Mid fire", "Which cone?"),
        ("user", "interjection", "and the bowls", None),
        ("user", "interjection", "and the plates", None),
        ("user", None, "now fire", None),
    ]


def test_an_answer_to_codex_has_its_question_when_read_in_steps(user):
    chat = user.codex().ask("Plan the firing")
    asked = json.dumps({"questions": [{"id": "cone", "question": "Which cone?"}]})
    chat.record("response_item", type="function_call", name="request_user_input", call_id="q1", arguments=asked)
    given = json.dumps({"answers": {"cone": {"answers": ["user_note: ten"]}}})
    chat.record("response_item", type="function_call_output", call_id="q1", output=given)
    assert line_by_line(user, chat)[1:] == [("user", "answer", "ten", "Which cone?")]


def test_a_private_span_in_a_refusal_stays_out_with_its_echoes(user):
    chat = user.claude().ask("Order clay")
    chat.tool("Bash", {"command": "order"}, REFUSED + "use <private>account 7731-4409</private>", failed=True)
    chat.tool("Bash", {"command": "order 7731-4409"}, REFUSED + "not yet", failed=True)
    assert len(line_by_line(user, chat)) == 3
    assert "7731" not in user.everything_stored()


@pytest.mark.parametrize("client", ["claude", "codex"])
@pytest.mark.parametrize(
    ("prompt", "role", "kind", "text"),
    [
        ("<system_instruction>Work in /w.</system_instruction>\n\nTrim the foot", "user", None, "Trim the foot"),
        ("<kiln-log>1200</kiln-log> is this hot?", "user", None, None),
        ('<teammate-message teammate_id="a">Mixed.</teammate-message>', "machine", "teammate", None),
        ("<heartbeat>Look at the build.</heartbeat>", "machine", "scheduled", None),
    ],
)
def test_a_prompt_gets_its_true_author(user, client, prompt, role, kind, text):
    getattr(user, client)().ask(prompt).say("Done.").save()
    assert said(user) == [(role, kind, text or prompt, None)]
    assert user.sql(f"SELECT {UNATTENDED} FROM sessions s") == [(role == "machine",)]


def test_only_a_slash_command_with_arguments_for_the_model_is_a_request(user):
    chat = user.claude()
    for name, arguments in [("goal", "sort the shelves"), ("model", "small"), ("review", "")]:
        chat.ask(f"<command-name>/{name}</command-name><command-args>{arguments}</command-args>")
    chat.save()
    assert [row[:2] for row in said(user)] == [("user", "command"), ("command", None), ("command", None)]


def test_placeholder_output_tokens_are_not_shown(user):
    chat = user.claude().ask("Describe the glaze")
    usage = {"input_tokens": 50, "output_tokens": 2}
    chat.record("assistant", message={"id": "m", "content": "It is blue. " * 40, "usage": usage})
    chat.save()
    assert user.json("sessions", "show", chat.id)["tokens"]["output_tokens"] is None
    assert "output tokens" not in user.cli("status")
    assert "The agents read 50 tokens" in user.cli("card", "2026-03-02", "--full")


def test_a_forgotten_command_does_not_stay_in_its_refusal(user):
    user.claude().ask("Order clay").tool("Bash", {"command": "order porcelain"}, REFUSED + "wait", failed=True).save()
    user.cli("ingest")
    user.cli("forget", "turn 1", "--yes")
    user.cli("ingest", "--full")
    assert said(user) == [("user", "refusal", "wait", None)]
    assert "porcelain" not in user.everything_stored()


def test_words_after_compact_are_the_users_but_no_request(user):
    chat = user.claude().ask("Glaze the mugs").say("Glazed.")
    chat.ask("<command-name>/compact</command-name><command-args>keep the recipe</command-args>")
    assert line_by_line(user, chat)[-1] == ("user", "command", "/compact keep the recipe", None)
    assert "keep the recipe" not in user.cli("card", str(MONDAY.date())) + user.cli("resume", "--project", "shop")


@pytest.mark.parametrize("dequeued", [False, True])
def test_a_prompt_left_in_the_queue_is_stored_once(user, dequeued):
    chat = user.claude().ask("Glaze the mugs")
    chat.write(type="queue-operation", operation="enqueue", content="and the bowls")
    chat.say("Glazed.")
    if dequeued:
        chat.write(type="queue-operation", operation="dequeue")
        chat.ask("and the bowls").say("Those too.")
    assert [text for _, _, text, _ in line_by_line(user, chat)] == ["Glaze the mugs", "and the bowls"]

"""Private spans, their echoes and secrets, followed through the doors into the store."""

from datetime import timedelta

import pytest

from ingest.masking.echoes import Echoes

SPAN = "my biopsy at Halden clinic is on Tuesday, case QX-48213"
TELLING = ("biopsy", "halden", "48213")


def leaked(user):
    stored = user.everything_stored().lower()
    return [word for word in TELLING if word in stored]


@pytest.mark.parametrize("client", ["claude", "codex"])
@pytest.mark.parametrize("tag", ["<private>", "<PRIVATE>", "<Private>", '<private reason="health">'])
def test_an_unclosed_tag_hides_the_rest(user, client, tag):
    getattr(user, client)().ask(f"Plan my week. {tag}{SPAN}").say("Planned.").save()
    user.cli("ingest")
    assert user.sql("SELECT text FROM turns WHERE role = 'user'") == [("Plan my week. [private]",)]
    assert not leaked(user)


@pytest.mark.parametrize("client", ["claude", "codex"])
@pytest.mark.parametrize("in_steps", [False, True])
def test_an_echo_reaches_no_table(user, client, in_steps):
    session = getattr(user, client)().ask(f"Plan my week. <private>{SPAN}</private>").save()
    if in_steps:
        assert user.process("ingest").code == 0
    session.say(f"Noted that **{SPAN.upper()}**. Anything else?").ask("Go on.")
    session.run(f"echo '{SPAN}' >> week.md", "error: no such case QX-48213", 1).plan({f"Mind {SPAN}": "pending"})
    session.commit("abc1234", "Add biopsy at Halden clinic").edit("QX-48213.md")
    if client == "claude":
        session.write(type="ai-title", aiTitle="Biopsy at Halden clinic")
    session.say("Done.").save()
    if client == "codex":
        name = f'{{"id": "{session.id}", "thread_name": "Biopsy at Halden clinic"}}\n'
        (user.codex_home / "session_index.jsonl").write_text(name, encoding="utf-8")
    user.cli("nightly")
    assert not leaked(user)
    assert "Noted that **[private]**. Anything else?" in user.everything_stored()
    assert "error: no such [private]" in user.everything_stored()
    assert [session["title"] for session in user.json("sessions", "list")] == ["[private]"]


def test_a_claude_subagent_does_not_repeat_its_parents_span(user):
    parent = user.claude().ask(f"<private>{SPAN}</private> Find a slot.").save()
    child = user.claude(name="child")
    child.path = parent.path.with_suffix("") / "subagents" / "agent-a1.jsonl"
    message = {"role": "user", "content": f"Find a slot: {SPAN}"}
    child.record("user", message=message, isSidechain=True, agentId="a1", sessionId=parent.id)
    child.save()
    user.cli("ingest")
    assert "Find a slot: [private]" in user.everything_stored()


def test_a_codex_subagent_does_not_repeat_its_parents_span(user):
    parent = user.codex().ask(f"<private>{SPAN}</private> Find a slot.").save()
    child = user.codex(at=parent.at + timedelta(days=1))
    child.lines[0] = child.lines[0].replace('"source":', f'"parent_thread_id":"{parent.id}","source":')
    child.ask(f"Find a slot: {SPAN}").save()
    user.cli("ingest")
    assert "Find a slot: [private]" in user.everything_stored()


def test_another_session_may_say_the_same_words(user):
    user.claude().ask("<private>the blue door code</private> hello").save()
    user.claude(name="other").ask("Paint the blue door code box.").save()
    user.cli("ingest")
    assert "Paint the blue door code box." in user.everything_stored()


@pytest.mark.parametrize(
    ("span", "text", "expected"),
    [
        ("marzipan", "mysql -pmarzipan, so Marzipan!", "mysql -p[private], so [private]!"),
        ("I earn 84000 a year", "With 84000 a month", "With [private] a month"),
        ("write to kit@shop.test today", "mail kit@shop.test from the shop", "mail [private] from the shop"),
        ("one two three four five six", "two three\nfour five, not two three", "[private], not two three"),
        ("我的病历在协和医院", "好，病历在协和医院。", "好，[private]。"),
        ("a", "a cat", "a cat"),
        ("cat", "concatenate", "concatenate"),
    ],
)
def test_only_what_gives_a_span_away_is_hidden(span, text, expected):
    echoes = Echoes()
    echoes.learn(span)
    assert echoes.hide(text) == expected


def test_every_write_is_masked(user):
    text = f"Use DB_PW=Vq7mZ2xLp9 here <PRIVATE>{SPAN}"
    user.claude().ask("hello").save()
    user.cli("ingest")
    project = {"project": "shop"}
    user.tool("upsert_preference", content=f"Memory. {text}")
    user.tool("edit_memory", memory_id=1, content=f"Edited. {text}")
    user.tool("context_remember", type="decision", content=f"Note. {text}", files=["DB_PW=Vq7mZ2xLp9"], **project)
    user.tool("context_record_test", command=f"Test. {text}", passed=False, summary=f"Summary. {text}", **project)
    user.tool("context_checkpoint", name="Checkpoint. DB_PW=Vq7mZ2xLp9 <Private>biopsy", **project)
    evidence = [{"source_date": f"2026-03-0{day}", "summary": f"Day {day}. {text}"} for day in (1, 2, 3)]
    user.tool("propose_pattern", description=f"Candidate. {text}", supporting_evidence=evidence, contexts=[text])
    user.tool(
        "resolve_pattern", candidate_id=1, decision="edit", confirmed_content=f"Mine. {text}", resolution_note=text
    )
    stored = user.everything_stored()
    for written in ("Memory", "Edited", "Note", "Test", "Summary", "Day 1", "Candidate", "Mine"):
        assert f"{written}. Use DB_PW=[redacted]" in stored
    assert "Checkpoint. DB_PW=[redacted]" in stored
    assert "Vq7mZ2xLp9" not in stored and not leaked(user)

"""Cursors, damage, projects and what is kept out."""

import json
import shutil
from datetime import timedelta

import pytest
import zstandard

from ingest import cursor
from tests.harness import MONDAY, git, repository

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def said(user, role=None):
    user.cli("ingest")
    return [
        text
        for text, who in user.sql("SELECT text, role FROM turns WHERE NOT undone ORDER BY id")
        if role in (who, None)
    ]


def three_lines(user):
    session = user.claude().ask("one").ask("two").ask("three")
    lines = [line.encode() for line in session.lines]
    return session.save().path, lines


@pytest.mark.parametrize(
    ("damage", "kept", "skipped"),
    [
        (lambda a, b, c: a + b"{not json\n" + b + c, 3, 1),
        (lambda a, b, c: a + b[:40] + c, 2, 1),
        (lambda a, b, c: a + b[:-1] + c, 3, 0),
        (lambda a, b, c: a + b"\0" * 4096 + b + c, 3, 0),
        (lambda a, b, c: a + b[:30] + b"\0" * 99 + c, 2, 1),
        (lambda a, b, c: b"\xef\xbb\xbf" + a + b"\n" + b.replace(b"\n", b"\r\n") + c, 3, 0),
        (lambda a, b, c: a + b"[" * 100_000 + b"\n" + b + c, 3, 1),
        (lambda a, b, c: a + b'{"type":"user","message":7}\n[1]\n' + b + c, 3, 2),
        (lambda a, b, c: a + b'{"type":"brand-new","message":7}\n' + b + c, 3, 0),
    ],
)
def test_damage_never_hides_later_lines(user, damage, kept, skipped):
    path, lines = three_lines(user)
    path.write_bytes(damage(*lines))
    report = user.json("ingest")
    assert said(user) == (["one", "two", "three"] if kept == 3 else ["one", "three"])
    assert report["skipped_lines"] == skipped
    assert not skipped or report["damage"][0].startswith(f"{path} at byte {len(lines[0])}:")
    user.cli("ingest", "--full")
    assert user.json("status")["skipped_lines"] == skipped


def test_a_line_past_the_limit_is_skipped_alone(user, monkeypatch):
    monkeypatch.setattr(cursor, "MAX_LINE", 2000)
    user.claude().ask("one").ask("x" * 9000).ask("three").save()
    assert user.json("ingest")["skipped_lines"] == 1
    assert said(user) == ["one", "three"]


def test_odd_characters_are_cleaned_not_dropped(user):
    session = user.claude().ask("a\u2028b NUL HALF \x1b[31mred").save()
    session.path.write_bytes(session.path.read_bytes().replace(b"NUL", rb"\u0000").replace(b"HALF", rb"\ud83d"))
    assert said(user) == ["a\u2028b  \ufffd red"]


def test_a_half_written_tail_waits(user):
    path, lines = three_lines(user)
    path.write_bytes(lines[0] + lines[1][:50])
    assert (user.json("ingest")["unfinished_lines"], said(user)) == (1, ["one"])
    path.write_bytes(b"".join(lines))
    assert (user.json("ingest")["skipped_lines"], said(user)) == (0, ["one", "two", "three"])


def test_rewriting_moving_or_deleting_a_file_loses_nothing(user):
    session = user.claude().ask("one").ask("two").save()
    said(user)
    session.path.unlink()
    session.ask("three, after the client dropped the rest and the file grew past its old size" * 9).save()
    assert len(said(user)) == 3
    moved = user.claude_home / "projects/worktree" / session.path.name
    moved.parent.mkdir()
    session.path = session.path.rename(moved)
    size = len(session.ask("four").lines[0])
    session.save()
    assert user.json("ingest")["bytes_read"] == size
    shutil.rmtree(user.claude_home)
    assert len(said(user)) == 4


def test_a_rollout_is_followed_through_archive_compression_and_resume(user):
    session = user.codex().ask("one").say("first").save()
    said(user)
    plain = session.path.read_bytes()
    packed = user.codex_home / "archived_sessions" / (session.path.name + ".zst")
    packed.parent.mkdir()
    packed.write_bytes(zstandard.compress(plain))
    session.path.unlink()
    assert user.json("ingest")["new_turns"] == 0
    packed.unlink()
    session.path.write_bytes(plain)
    session.ask("two").save()
    assert said(user) == ["one", "first", "two"]


def test_blocks_of_one_reply_merge_across_reads(user):
    session = user.claude().ask("go").say("First part.", final=False).save()
    said(user)
    session.say("Second part.").save()
    assert said(user, "assistant") == ["First part.\n\nSecond part."]


def test_injected_context_is_not_the_users_words(user):
    session = user.claude().ask("<ide_opened_file>a.py</ide_opened_file>Fix it<system-reminder>x</system-reminder>")
    session.ask("Stop hook feedback: no").ask("<system-reminder>only this</system-reminder>").save()
    user.codex().ask(
        "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nRename it\n"
    ).save()
    assert said(user) == ["Fix it", "Rename it"]


def legacy_rollout(user, thread, events, **meta):
    lines = [("session_meta", {"id": thread, "cwd": "/home/dev/shop", **meta})] + [
        ("event_msg", event) for event in events
    ]
    path = user.codex_home / f"sessions/rollout-2026-03-02T09-00-00-{thread}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    stamps = (f"2026-03-02T09:00:{second:02}Z" for second in range(60))
    path.write_text(
        "".join(json.dumps({"timestamp": next(stamps), "type": k, "payload": p}) + "\n" for k, p in lines),
        encoding="utf-8",
    )


def exchange(prompt, answer):
    return [{"type": "user_message", "message": prompt}, {"type": "agent_message", "message": answer}]


ONE, TWO = (f"{digit * 8}-0000-4000-8000-000000000000" for digit in "12")


def test_a_fork_without_turn_ids_drops_the_prefix_that_equals_its_parent(user):
    legacy_rollout(user, ONE, exchange("go on", "a") + exchange("later", "b"))
    legacy_rollout(user, TWO, exchange("go on", "a") + exchange("go on", "c"), forked_from_id=ONE)
    assert said(user) == ["go on", "a", "later", "b", "go on", "c"]


def test_guardian_reviews_are_skipped(user):
    legacy_rollout(user, ONE, exchange("approve?", "yes"), source={"subagent": {"other": "guardian"}})
    assert said(user) == []


@pytest.mark.parametrize("original_is_here", [True, False])
def test_imported_claude_turns_are_stored_once(user, original_is_here):
    original = user.claude().ask("old").say("old answer")
    if original_is_here:
        original.save()
    imported, own = ({"type": "task_started", "turn_id": name} for name in ("external-import-turn-1", "own"))
    legacy_rollout(user, ONE, [imported, *exchange("old", "old answer"), own, *exchange("new", "new answer")])
    imports = {"records": [{"source_path": str(original.path), "imported_thread_id": ONE}]}
    (user.codex_home / "external_agent_session_imports.json").write_text(json.dumps(imports), encoding="utf-8")
    assert said(user) == ["old", "old answer", "new", "new answer"]


def test_a_long_command_gets_its_outcome_from_the_poll_that_ends_it(user):
    session = user.codex().ask("test")
    for name, call, given, output in [
        ("exec_command", "a", {"cmd": "cargo test"}, "Process running with session ID 7\nOutput:\n"),
        (
            "write_stdin",
            "b",
            {"session_id": 7},
            "Process exited with code 101\nOutput:\ntest result: FAILED. 1 passed; 2 failed;",
        ),
    ]:
        session.record("response_item", type="function_call", name=name, call_id=call, arguments=json.dumps(given))
        session.record("response_item", type="function_call_output", call_id=call, output=output)
        session.save()
        user.cli("ingest")
    assert user.sql("SELECT exit_code, passed FROM calls WHERE suite = 'cargo test'") == [(101, False)]


def test_sessions_take_the_names_that_their_clients_gave(user):
    claude, codex = user.claude().ask("one"), user.codex().ask("two").save()
    claude.write(type="custom-title", customTitle="Mine")
    claude.write(type="ai-title", aiTitle="Made up")
    claude.save()
    names = [json.dumps({"id": codex.id, "thread_name": name}) + "\n" for name in ("First", "Last")]
    (user.codex_home / "session_index.jsonl").write_text("".join(names), encoding="utf-8")
    assert {session["title"] for session in user.json("sessions", "list")} == {"Mine", "Last"}


def test_secrets_and_private_spans_reach_no_table(user):
    session = user.claude().ask(f"Use {SECRET} with max_tokens=100000 <private>my diagnosis</private>")
    session.run(f"curl -H 'Authorization: Bearer {SECRET}' x", f"denied for {SECRET}", 22).plan(
        {f"Rotate {SECRET}": "pending"}
    )
    session.commit("abc1234", f"Add {SECRET}").say(f"Saved {SECRET}").write(type="ai-title", aiTitle=SECRET)
    session.save()
    user.cli("nightly")
    user.tool("upsert_preference", content=f"My token is {SECRET}")
    evidence = [{"source_date": f"2026-03-0{day}", "summary": f"{SECRET} {day}"} for day in (1, 2, 3)]
    user.tool("propose_pattern", description=f"Pastes {SECRET}", supporting_evidence=evidence, contexts=[SECRET])
    user.tool(
        "resolve_pattern", candidate_id=1, decision="edit", confirmed_content=f"I use {SECRET}", resolution_note=SECRET
    )
    stored = user.everything_stored()
    assert SECRET not in stored
    assert "diagnosis" not in stored
    assert "max_tokens=100000" in stored


def test_tool_output_is_not_stored(user):
    user.claude().ask("look").run("cat notes", "the contents of a file").say("done").save()
    user.cli("ingest")
    assert "the contents of a file" not in user.everything_stored()


@pytest.mark.parametrize("glob", ["/home/dev/client*", "client-x", "*/client-x/**", "/home/dev/client-x/"])
def test_excluded_projects_stay_out_until_the_glob_goes(user, glob):
    user.claude("/home/dev/client-x/src").ask("confidential").run("make confidential").save()
    user.claude("/home/dev/shop").ask("public").save()
    user.configure(f'exclude = ["{glob}"]')
    assert said(user) == ["public"]
    assert "confidential" not in user.everything_stored()
    user.configure()
    assert said(user) == ["public", "confidential"]


def test_a_project_is_a_repository(user):
    first, second = repository(user.root / "a/shop"), repository(user.root / "b/shop", "git@example.com:dev/shop.git")
    clone = repository(user.root / "c/other-name", "https://token@example.com/Dev/shop")
    (first / "src").mkdir()
    git(first, "worktree", "add", "-q", user.root / "tree")
    for hour, cwd in enumerate(
        [first, first / "src", user.root / "tree", first / ".claude/worktrees/gone", second, clone]
    ):
        user.claude(cwd, MONDAY + timedelta(hours=hour)).ask(f"in {cwd}").save()
    projects = [session["project"] for session in reversed(user.json("sessions", "list"))]
    assert len(set(projects[:4])) == len(set(projects[4:])) == 1
    assert projects[0] != projects[4]


def test_a_file_that_is_no_transcript_is_refused(user):
    (user.root / "notes.txt").write_text("hello\n", encoding="utf-8")
    assert "not a Claude Code or Codex transcript" in user.fails("ingest", "--file", user.root / "notes.txt")
    assert "No such file" in user.fails("ingest", "--file", user.root / "missing.jsonl")

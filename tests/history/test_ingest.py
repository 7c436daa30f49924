"""Cursors, damage, projects and what is kept out."""

import json
import random
import shutil
from datetime import timedelta

import pytest
import zstandard

from ingest.sources.jsonl import cursor
from memory_core.history import outcomes, work
from tests.support.chats import said
from tests.support.harness import MONDAY, git, repository

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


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
        (
            "exec_command",
            "a",
            {"cmd": "git commit -m Go && cargo test"},
            "Process running with session ID 7\nOutput:\n[main abc1234] Go",
        ),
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
    user.cli("ingest", "--full")
    assert user.cli("card").count("abc1234") == 1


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


def test_our_own_output_is_not_read_back_from_a_failed_command(user):
    user.claude().ask("look").run("memcore resume; false", "error: a line of the handoff", 1).save()
    user.cli("ingest")
    assert "a line of the handoff" not in user.everything_stored()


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
    assert "is not a Claude Code, Codex" in user.fails("ingest", "--file", user.root / "notes.txt")
    assert "No such file" in user.fails("ingest", "--file", user.root / "missing.jsonl")


def codex_runs(session, call, command, workdir, output="", code=0):
    given = json.dumps({"cmd": command, "workdir": workdir})
    session.record("response_item", type="function_call", name="exec_command", call_id=call, arguments=given)
    output = f"Process exited with code {code}\nOutput:\n{output}"
    session.record("response_item", type="function_call_output", call_id=call, output=output)


def calls(user):
    user.cli("ingest")
    with user.core.db.begin() as tx:
        return work.live_calls(tx, "true")


def test_calls_that_reach_into_an_excluded_folder_are_dropped(user):
    claude = user.claude().ask("go").run("make open", "").edit("../client-x/confidential.py")
    claude.run("cd ../client-x && make confidential", "").run("git -C /home/dev/client-x commit -qm confidential", "")
    claude.cwd = "/home/dev/client-x"
    claude.run("make confidential", "error: confidential", 1).save()
    codex = user.codex().ask("go")
    codex_runs(codex, "a", "make confidential", "../client-x")
    for item in (
        {"type": "CommandExecution", "command": "make confidential", "cwd": "file:///home/dev/client-x"},
        {"type": "FileChange", "changes": {"/home/dev/client-x/confidential.py": {}}},
    ):
        codex.record("event_msg", type="item_completed", item={"id": item["type"], **item})
    codex.save()
    user.configure('exclude = ["/home/dev/client-x"]')
    assert [call.command for call in calls(user)] == ["make open"]
    assert "confidential" not in user.everything_stored()


@pytest.mark.parametrize(("tag", "first"), [("<private>", "a [private]"), ("<PRIVATE>", "a [private]")])
def test_a_private_span_runs_on_into_the_next_block(user, tag, first):
    session = user.claude().ask("go").say(f"a {tag}b", final=False).save()
    said(user)
    session.say("hidden</private>c").ask("more").say("d").save()
    assert said(user, "assistant") == [f"{first}\n\nc", "d"]


def test_suites_in_different_folders_are_different(user):
    claude = user.claude().ask("go").run("cd api && mvn test", "", 1).run("cd web && mvn test", "")
    claude.run("pytest", "", 1).run("cd /home/dev/shop && pytest", "")
    claude.cwd = "/home/dev/shop/docs"
    claude.run("pytest", "", 1).save()
    codex = user.codex(at=MONDAY + timedelta(hours=1)).ask("go")
    codex_runs(codex, "a", "mvn test", "/home/dev/shop/web", code=1)
    codex.save()
    assert {result.suite: result.state for result in work.test_results(calls(user))} == {
        "mvn test (in api)": "red",
        "mvn test (in web)": "broken",
        "pytest": "fixed",
        "pytest (in docs)": "red",
    }


def test_an_amended_commit_replaces_the_one_before(user):
    session = user.claude().ask("go").commit("aaaaaaa", "One").commit("bbbbbbb", "Tow")
    session.run("git commit --amend -m Two", "[main ccccccc] Two").save()
    assert [(c.sha, c.subject) for c in outcomes.commits(calls(user))] == [("aaaaaaa", "One"), ("ccccccc", "Two")]
    session.run("git commit -q --amend --no-edit", "").save()
    assert [(c.sha, c.subject) for c in outcomes.commits(calls(user))] == [("aaaaaaa", "One"), (None, "Two")]


@pytest.mark.parametrize(
    ("top", "branch", "projects"),
    [("/gone/data", "", 3), ("/gone/data", "HEAD", 3), ("/gone/data", "main", 1), ("/home/gone", "main", 3)],
)
def test_a_folder_joins_the_one_above_only_if_that_was_a_repository(user, top, branch, projects):
    for cwd in (top, f"{top}/p1/api", f"{top}/p2/api"):
        user.claude(cwd, branch=branch).ask(cwd).save()
    assert len({session["project"] for session in user.json("sessions", "list")}) == projects


def test_a_removed_worktree_goes_to_its_repository(user):
    session = user.claude("/gone/trees/coupons")
    tree = {"originalCwd": "/gone/shop", "worktreePath": "/gone/trees/coupons"}
    session.write(type="worktree-state", worktreeSession=tree)
    session.ask("go").save()
    assert [session["project"] for session in user.json("sessions", "list")] == ["shop"]


def test_a_rollback_counts_each_prompt_of_a_task(user):
    events = [{"type": "task_started"}, *exchange("one", "a"), *exchange("steer", "b")]
    legacy_rollout(user, ONE, [*events, {"type": "thread_rolled_back", "num_turns": 1}])
    assert said(user) == ["one", "a"]


def test_a_fork_keeps_a_prompt_that_its_parent_also_went_on_with(user):
    legacy_rollout(user, ONE, exchange("one", "a") + exchange("continue", "b"))
    legacy_rollout(user, TWO, exchange("one", "a") + exchange("continue", "c"), forked_from_id=ONE)
    assert said(user) == ["one", "a", "continue", "b", "continue", "c"]


@pytest.mark.parametrize("junk", ["{}", '{"type":"x"}', '{"payload":{}}', '{"id":"x"}', "[]"])
def test_junk_before_a_rollouts_header_hides_nothing(user, junk):
    session = user.codex().ask("one").say("a").save()
    session.path.write_bytes(f"{junk}\n".encode() + session.path.read_bytes())
    assert said(user) == ["one", "a"]
    assert user.sql("SELECT name, cwd FROM sessions") == [(session.id, "/home/dev/shop")]


@pytest.mark.parametrize("odd", [random.Random(0).randbytes(4000).hex(), "a\0b"], ids=["long", "nul"])
def test_names_that_postgres_would_refuse_block_nothing(user, odd):
    meta = {"id": odd, "cwd": f"/{odd}", "git": {"repository_url": f"https://h/{odd}"}, "forked_from_id": odd + "f"}
    legacy_rollout(user, ONE, exchange("one", "a"), **meta)
    legacy_rollout(user, TWO, exchange("two", "b"), id=odd + "2", cwd=f"C:\\{odd}", parent_thread_id=odd)
    path = user.claude_home / "projects/x/renamed.jsonl"
    path.parent.mkdir(parents=True)
    line = {"type": "user", "sessionId": odd, "agentId": odd, "isSidechain": True, "message": {"content": "three"}}
    path.write_text(json.dumps(line | {"cwd": f"/c/{odd}"}) + "\n", encoding="utf-8")
    assert sorted(said(user)) == ["a", "b", "one", "three", "two"]


def test_numbers_and_times_that_postgres_would_refuse_block_nothing(user):
    session = user.codex().ask("one").save()
    lines = [json.loads(line) for line in session.path.read_bytes().splitlines()]
    odd = {"ordinal": 2**63, "timestamp": "2026-03-02T09:00:00+23:00"}
    session.path.write_text("".join(json.dumps(line | odd) + "\n" for line in lines), encoding="utf-8")
    assert said(user) == ["one"]

"""What a command did: its tests, its changed files and its error."""

import json

import pytest

from ingest.activity import changes, failures, shell, verdicts
from memory_core.history import work
from tests.support.harness import repository

GREEN, RED = "ok  \tshop/cart\t0.01s", "--- FAIL: TestSum (0.00s)\nFAIL\tshop/cart\t0.01s"


def record(user, cwd, *steps):
    """A step is a tool's input with its output and whether it failed, or else a message."""
    session = user.claude(cwd=str(cwd)).ask("Go on")
    base = json.loads(session.lines[-1])
    for number, step in enumerate(steps):
        call_id = f"toolu_01{number:022}"
        messages = [("user", step)]
        if not isinstance(step, str):
            given, output, failed = step
            use = {"type": "tool_use", "id": call_id, "name": "Bash" if "command" in given else "Write", "input": given}
            result = {"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": failed}
            messages = [("assistant", [use]), ("user", [result])]
        for role, content in messages:
            link = {"uuid": f"{role}{number}", "parentUuid": json.loads(session.lines[-1])["uuid"]}
            session.lines.append(json.dumps(base | link | {"type": role, "message": {"content": content}}) + "\n")
    session.save()
    user.cli("ingest")


def test_a_run_is_known_by_its_output_unless_that_is_only_displayed(user):
    ran = ["mise run ci", "./scripts/verify.sh | tail", "make all > out; tail out", "dotenv -e .env go test"]
    shown = ["cat out", "gh run view 1 --log | grep ok", "make build; cat out", "make logs", "tracker get 4"]
    record(user, "/home/dev/shop", *[({"command": command}, f"[ci] {GREEN}", False) for command in ran + shown])
    found = user.sql("SELECT suite, passed FROM calls WHERE suite IS NOT NULL ORDER BY id")
    assert found == [("mise ci", True), ("verify.sh", True), ("make all", True), ("go test", True)]


def test_a_background_run_gets_its_result_later(user):
    record(
        user,
        "/home/dev/shop",
        (
            {"command": "mise run test | tail", "description": "Run all"},
            "Command running in background with ID: b1.",
            False,
        ),
        '<task-notification>\n<task-id>b1</task-id>\n<summary>Background command "x" completed (exit code 0)</summary>',
        ({"command": "cat /tmp/c/tasks/b1.output"}, RED, False),
    )
    found = user.sql("SELECT suite, passed, description, error FROM calls ORDER BY id")
    assert found == [("mise test", False, "Run all", "--- FAIL: TestSum (0.00s)"), (None, None, None, None)]


def test_a_sandboxs_refusal_is_not_red():
    refusal = "listen tcp :0: bind: operation not permitted"
    assert verdicts.judge_tests(f"panic: {refusal}\n{RED}", False) == (None, verdicts.REFUSED)
    assert verdicts.judge_tests(f"want {refusal}\n{RED}", False)[0] is False


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ("sed -i '' 's/a/b/' a.go b.go", "a.go b.go"),
        ("cd x && perl -pi -e 's/a/b/' a", "x/a"),
        ("cat > a <<'E'\nrm b > c\nE\necho 1 | tee -a d >/dev/null 2>&1", "a d"),
        ("git -C x -C y rm a", "x/y/a"),
        ("git -C x rm -q a; git rm --cached b; cp c.txt docs", "x/a docs/c.txt"),
        ("sed -n 1p a; echo 'x > y'; rm $F *.o; docker exec c rm a; cd $(mktemp -d) && touch a", ""),
    ],
)
def test_the_files_that_a_command_changes(command, paths):
    assert changes.may_change(command)
    assert changes.find_changes(shell.commands(command)).paths == paths.split()


def test_paths_start_at_their_own_worktree(user, tmp_path):
    shop = tmp_path / "shop"
    repository(shop)
    (shop / "src").mkdir()
    edited = [shop / ".worktrees/me/fix/src/a.py", tmp_path / "shop-fix/src/a.py", "/tmp/x.py", "/h/.claude/plans/p.md"]
    record(
        user,
        shop,
        *[({"file_path": str(path)}, "", False) for path in edited],
        ({"command": "git mv src/a.py src/b.py && go test && rm c"}, RED, True),
        ({"command": "rm src/a.py"}, "rm: no such file", True),
    )
    with user.core.db.begin() as tx:
        calls = work.live_calls(tx, f"'src/a.py' = ANY(r.paths) AND {work.CHANGED}")
    assert [call.paths for call in calls] == [["src/a.py"], ["src/a.py"], ["src/a.py", "src/b.py"]]
    assert [(rename.old, rename.new) for rename in calls[-1].renames] == [("src/a.py", "src/b.py")]
    assert user.sql("SELECT count(*) FROM calls WHERE paths IS NULL") == [(2,)]


@pytest.mark.parametrize(
    ("before", "cause", "after"),
    [
        ("", "unknown flag: --stat", "Usage: x\n  --recover string   Recover a failed run"),
        ("[lint] ", "a.go:3:1: line is too long", 't.Fatalf("error: %v", err)\n[lint] ERROR task failed'),
        ("", "bash: line 1: tsc: command not found", 'error: script "check" exited with code 127'),
        ("", "error: these files would be overwritten:\na.go", "Aborting"),
    ],
)
def test_an_excerpt_names_the_error(before, cause, after):
    assert failures.excerpt(f"{before}{cause}\n{after}") == cause


def test_a_misuse_behind_a_pipe_is_kept_but_not_one_in_a_log():
    complaint = "Error: unknown flag: --short"
    assert failures.hidden_misuse("tool list --short 2>&1 | tail", complaint) == complaint
    assert failures.hidden_misuse("cat old.txt | tail", complaint) is None

"""Lessons: what is learned from failed commands, and where it is told."""

import json
from datetime import timedelta
from uuid import uuid4

import pytest

from tests.support.browsing import client_of
from tests.support.harness import MONDAY, repository

WRONG, COMPLAINT, RIGHT = "shipit deploy --dry", "Error: unknown flag: --dry", "shipit deploy --dry-run"
REFUSED = "HTTP 401: Bad credentials"
LOCKED = "fatal: Unable to create '/srv/shop/.git/index.lock': File exists."


@pytest.fixture(autouse=True)
def shop(user):
    user.folder = repository(user.root / "shop")


def chat(user, day=0):
    return user.claude(user.folder, MONDAY + timedelta(days=day)).ask(f"Ship part {day}")


def misuse(user, days=(0, 1)):
    for day in days:
        chat(user, day).run(WRONG, COMPLAINT, 1).run("ls").run(RIGHT, "done").save()
    user.cli("ingest")


def told(user, command, session=None, **fields):
    name = "PostToolUseFailure" if "error" in fields else "PostToolUse"
    event = {"hook_event_name": name, "session_id": session or str(uuid4()), "cwd": str(user.folder)}
    output = user.tool("hook", **event, tool_name="Bash", tool_input={"command": command}, **fields)
    return output and json.loads(output)["hookSpecificOutput"]["additionalContext"]


@pytest.mark.parametrize(
    ("command", "error", "afterwards", "remedy"),
    [
        ("wrap npm test 2>&1", "error: unrecognized subcommand 'npm'", ["npm test | tail"], "npm test"),
        ("python gen.py -v", "zsh: command not found: python", ["python3 gen.py -v"], "python3 gen.py -v"),
        ("npm run build", 'npm error Missing script: "build"', ["cd web && npm run build"], "cd web && npm run build"),
        ("grep a --include=*.c", "zsh: no matches found: --include=*.c", ["grep a --include='*.c'"], None),
        ("git add .", LOCKED, ["rm .git/index.lock && git add -A"], None),
        ("gh pr view 12", REFUSED, ["gh pr view 13", "env -u GH_TOKEN gh pr view 12"], None),
        ("git commit -m 'One'", "error: gpg failed to sign the data", ["git commit --no-gpg-sign -m 'Two'"], None),
        ("serve --port 3000", "listen :3000: address already in use", ["serve --port 3001"], None),
        (WRONG, COMPLAINT, ["shipit deploy --help", "shipit status", RIGHT], RIGHT),
    ],
)
def test_a_misuse_is_listed_with_what_worked(user, command, error, afterwards, remedy):
    session = chat(user).run(command, error, 1)
    for later in afterwards:
        session.run(later)
    session.save()
    assert [lesson["remedy"] for lesson in user.json("lessons")] == [remedy or afterwards[-1]]


def test_red_tests_lint_and_failures_without_a_remedy_teach_nothing(user):
    session = (
        chat(user).run("pytest -x", "FAILED a.py::b - KeyError\n1 failed in 1s", 1).run("pytest -x -q", "1 passed")
    )
    session.run("ruff check .", "a.py:1:1: F401 unused", 1).run("ruff check . --fix")
    session.run("ls *.md", "zsh: no matches found: *.md", 1).run("ls *.txt").run(WRONG, COMPLAINT, 1).run("ls").save()
    assert user.cli("lessons").strip() == "No lessons."


@pytest.mark.parametrize("later", ["gh pr view 13", "gh pr view 13 --comments", "gh pr diff 13 && gh pr view 13"])
def test_other_work_that_went_well_is_no_remedy_for_a_trouble(user, later):
    chat(user).run("gh pr view 12", REFUSED, 1).run(later).save()
    assert user.json("lessons") == []


def test_a_long_command_is_shortened_to_one_that_still_reads(user):
    command = 'todo create "Treat every overdue invoice as a P2 reminder, as the accountants requested" --owner ops'
    chat(user).run(f"{command} --dry", COMPLAINT, 1).run(f"{command} --dry-run").save()
    assert 'What worked: `todo create "Treat every overdue…" --owner ops --dry-run`' in user.cli("lessons")


def test_a_repair_is_told_on_failure_though_the_command_has_worked_since(user):
    chat(user).run("git add .", LOCKED, 128).run("rm .git/index.lock").run("git add .").save()
    assert user.json("lessons") == []
    assert "`rm .git/index.lock && git add .`" in told(user, "git add src", error=f"Exit code 128\n{LOCKED}")


def test_the_pack_has_at_most_five_lessons_and_only_those_that_recur(user):
    session = chat(user)
    for tool, times in zip("abcdefg", (1, 2, 3, 3, 3, 3, 4), strict=True):
        for _ in range(times):
            session.run(f"{tool}ctl up --dry", COMPLAINT, 1).run(f"{tool}ctl up --dry-run")
    session.save()
    texts = [item["text"] for item in user.json("resume")["items"] if item["section"] == "lesson"]
    assert [text[1] for text in texts] == list("gfedc")
    assert f"(4 times, last on {MONDAY.date()})" in user.cli("resume").partition("## Lessons")[2]


def test_a_lesson_lapses_once_the_command_works(user):
    misuse(user)
    assert len(user.json("lessons")) == 1
    chat(user, 2).run(WRONG, "done").save()
    assert user.json("lessons") == []
    assert "## Lessons" not in user.cli("resume")


def test_a_failure_is_told_its_remedy_once_with_or_without_an_exit_code(user):
    misuse(user)
    assert RIGHT in told(user, WRONG, "one", error=f"Exit code 1\n{COMPLAINT}")
    assert not told(user, WRONG, "one", error=f"Exit code 1\n{COMPLAINT}")
    assert RIGHT in told(user, WRONG, tool_response=COMPLAINT)
    assert RIGHT in told(user, f"{WRONG} 2>&1 | tail", tool_response={"stdout": COMPLAINT})


def test_what_the_pack_told_is_not_told_again(user):
    misuse(user)
    start = json.dumps({"session_id": "one", "cwd": str(user.folder), "source": "startup"})
    assert RIGHT in user.process("hook", "session-start", stdin=start).out
    assert not told(user, WRONG, "one", error=COMPLAINT)


def test_two_lessons_of_one_turn_are_both_told(user):
    chat(user).run(WRONG, COMPLAINT, 1).run(RIGHT).run("pack up --dry", COMPLAINT, 1).run("pack up -n").save()
    user.cli("ingest")
    assert RIGHT in told(user, WRONG, "one", error=COMPLAINT)
    assert "pack up -n" in told(user, "pack up --dry", "one", error=COMPLAINT)


def test_a_command_that_only_prints_the_complaint_is_told_nothing(user):
    misuse(user)
    for command in ("cat deploy.log", "grep -h -e --dry deploy.log | tail", "other deploy --dry"):
        assert not told(user, command, tool_response=COMPLAINT)
        assert not told(user, command, tool_response={"stdout": COMPLAINT})


def test_a_subagent_is_told_the_lessons_and_another_project_is_not(user):
    misuse(user)
    assert RIGHT in user.tool("hook", hook_event_name="SubagentStart", agent_id="a", cwd=str(user.folder))
    user.folder = repository(user.root / "blog", "https://example.com/blog.git")
    chat(user, 3).save()
    assert user.json("lessons") == []
    assert not told(user, WRONG, error=COMPLAINT)


def test_a_dismissal_outlasts_new_failures_and_a_move_to_another_store(user, new_user):
    misuse(user)
    assert "no lesson" in user.fails("lessons", "--dismiss", "0")
    user.cli("lessons", "--dismiss", user.json("lessons")[0]["id"])
    misuse(user, [2])
    assert not told(user, WRONG, error=COMPLAINT)
    user.cli("export", str(user.root / "all.jsonl"))
    other = new_user()
    other.cli("import", str(user.root / "all.jsonl"))
    assert other.sql("SELECT 1 FROM calls WHERE error IS NOT NULL")
    assert other.json("lessons", "--project", "shop") == []


def test_a_dismissal_follows_its_project_into_a_merge(user):
    misuse(user)
    user.cli("lessons", "--dismiss", user.json("lessons")[0]["id"])
    user.claude("/home/dev/blog").ask("Write a post").save()
    user.cli("ingest")
    assert "Re-linked" in user.cli("projects", "add", "--name", "blog")
    assert user.json("lessons", "--project", "blog") == []


def test_forgetting_the_turn_leaves_nothing_of_its_lesson(user):
    misuse(user, [0])
    assert told(user, WRONG, error=COMPLAINT)
    user.cli("forget", f"turn {user.json('lessons')[0]['turn']}", "--yes")
    assert user.json("lessons") == []
    assert "shipit" not in str(user.everything_stored())


def test_the_projects_page_lists_a_lesson_as_text_and_dismisses_it(user):
    chat(user).run(WRONG, COMPLAINT, 1).run(f"{RIGHT} '<b>'").save()
    address = f"/projects/1/lessons/{user.json('lessons')[0]['id']}/dismiss"
    with client_of(user) as diary:
        page = diary.get("/projects/1").text
        assert address in page
        assert "&lt;b&gt;" in page
        assert "<b>&#39;" not in page
        assert diary.post(address).status_code < 400
        assert address not in diary.get("/projects/1").text


def test_a_lesson_is_written_into_the_projects_file_once_however_often_it_recurs(user):
    for day in (0, 1):
        misuse(user, days=(day,))
        [lesson] = user.json("lessons")
        user.cli("lessons", "--write", lesson["id"], "--to", "CLAUDE.md")
    written = (user.folder / "CLAUDE.md").read_text(encoding="utf-8")
    assert written == f"- Run `{lesson['remedy']}`, not `{lesson['command']}`, which fails.\n"


def test_a_lesson_names_the_folder_at_fault_and_keeps_to_the_task(user):
    session = user.claude(user.folder).ask("Tidy up").run("ls")
    session.cwd = str(user.folder / "web")
    session.run("bun run lint", 'error: Script not found "lint"', 1).run("bun run build")
    session.run(f"cd {user.folder} && bun run lint:fix")
    session.cwd = str(user.folder)
    session.run("bun run lint").save()
    listed = user.cli("lessons")
    assert "`bun run lint` failed in web with" in listed
    assert "What worked: `bun run lint` in the project's root" in listed


def test_a_session_shows_a_lesson_that_it_was_told_as_the_call(user):
    misuse(user)
    session = chat(user, 2)
    session.save()
    user.cli("ingest")
    [(name,)] = user.sql("SELECT name FROM sessions ORDER BY last_at DESC LIMIT 1")
    assert told(user, WRONG, name, error=COMPLAINT)
    shown = user.cli("sessions", "show", name).partition("told this session")[2]
    assert f"“{RIGHT}” [call " in shown
    assert "Ship part" not in shown
    user.process("hook", "session-start", stdin=json.dumps({"session_id": name, "cwd": str(user.folder)}))
    assert f"“{RIGHT}” [call " in user.cli("sessions", "show", name).partition("In the handoff")[2]

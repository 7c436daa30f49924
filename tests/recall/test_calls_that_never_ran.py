"""A command that never reached its work neither failed a test nor worked."""

import pytest


@pytest.mark.parametrize(
    "complaint",
    [
        "error: unrecognized subcommand 'bun'",
        'error: Script not found "test"',
        "bash: cd: web: No such file or directory",
    ],
)
def test_a_command_that_never_reached_the_runner_is_no_red_run(user, complaint):
    user.claude().ask("Check it").run("bun run test", complaint, 2).run("bun run test", "3 pass\n0 fail").save()
    assert "red to green" not in user.cli("card", "latest")
    assert user.sql("SELECT passed, error FROM calls ORDER BY id") == [(None, complaint), (True, None)]


def test_a_red_run_that_prints_a_complaint_stays_red(user):
    user.claude().ask("Check it").run("bun run test", "error: unknown flag: --x\n2 pass\n1 fail", 1).save()
    user.cli("ingest")
    assert user.sql("SELECT passed FROM calls") == [(False,)]


@pytest.mark.parametrize(
    "answer", ["<tool_use_error>Sibling tool call errored</tool_use_error>", "The user doesn't want to proceed."]
)
def test_a_cancelled_command_is_read_as_such_and_never_offered(user, answer):
    session = user.claude().ask("Check it").run("bun run lint", "CANCELLED", 1).run("bun run lint:css")
    session.save()
    for path in user.root.rglob("*.jsonl"):
        path.write_text(path.read_text("utf-8").replace("Exit code 1\\nCANCELLED", answer), "utf-8")
    found = user.cli("search", "bun run lint")
    assert found.count("bun run lint") - found.count("“bun run lint”") == found.count("bun run lint:css") > 0
    assert "Tried `bun run lint`: “cancelled, refused or interrupted”" in user.cli("read", "turn 1")

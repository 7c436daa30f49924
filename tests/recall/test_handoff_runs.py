"""Which test runs a handoff tells, and when it may call one verified."""

import os
import re
import sys
from datetime import timedelta

import pytest

from tests.support.harness import git, repository
from tests.support.packs import labelled, now


@pytest.fixture
def shop(user):
    user.folder = repository(user.root / "shop")
    return user.folder


def run_tests(user, code="pass"):
    assert user.process("test", "--", sys.executable, "-c", code).code == 0


def test_a_masked_exit_status_turns_no_test_green(user, shop):
    session = user.claude(shop, now(), pace=1).ask("Fix it").run("pytest", "1 failed in 1s", 1)
    session.run("pytest 2>&1 | grep KeyError", "E KeyError: 3").run(
        "ruff check . && npm test", "E501 too long", 1
    ).save()
    items = [
        (item["section"], item["text"]) for item in user.json("resume")["items"] if item["source"] != "Claude Code"
    ]
    assert items == [("test", "`pytest` failed (1 failed)"), ("failure", "`ruff check . && npm test`: “E501 too long”")]


def test_every_failing_suite_is_told(user, shop):
    session, suites = (
        user.claude(shop, now(), pace=1).ask("Test all"),
        ["pytest", "cargo test", "npm test", "go test", "mvn test"],
    )
    for suite in suites:
        session.run(suite, "", 1)
    session.save()
    assert re.findall("`(.*?)` failed", user.cli("resume")) == suites[::-1]


def test_a_first_run_in_a_worktree_is_that_worktrees(user, shop):
    git(shop, "worktree", "add", "-q", user.root / "side", "-b", "side")
    user.folder = user.root / "side"
    run_tests(user)
    assert labelled(user)["test"].startswith("verified")
    user.folder = shop
    assert labelled(user)["test"] == "stale: it ran on side, not this branch"


def test_a_run_after_a_cd_to_another_worktree_says_nothing_of_this_one(user, shop):
    git(shop, "worktree", "add", "-q", user.root / "side", "-b", "side")
    user.claude(shop, now(), pace=1).ask("Test").run("cd ../side && pytest", "1 passed in 1s").save()
    assert labelled(user)["test"] == "unverified: it ran in another worktree or clone"


def test_removing_an_untracked_file_outdates_a_run(user, shop):
    (shop / "helper.py").touch()
    run_tests(user)
    assert labelled(user)["test"].startswith("verified")
    git(shop, "stash", "-q", "-u")
    assert labelled(user)["test"] == "stale: helper.py changed after it"


def test_an_edit_during_a_run_leaves_it_unverified(user, shop):
    run_tests(user, "open('README.md', 'w').write('Changed')")
    assert labelled(user)["test"] == "unverified: README.md changed while its command ran"


def test_an_edit_by_the_same_command_line_leaves_it_unverified(user, shop):
    began = now()
    user.claude(shop, began, pace=10).ask("Test").run("pytest && sed -i s/a/b/ README.md", "1 passed in 1s").save()
    os.utime(shop / "README.md", (0, (began + timedelta(seconds=25)).timestamp()))
    assert labelled(user)["test"] == "unverified: README.md changed while its command ran"


def test_a_failure_is_left_behind_by_an_edit_and_a_later_pass(user, shop):
    session = user.claude(shop, now(), pace=1).ask("Fix it").run("pytest tests/test_cart.py", "1 failed in 1s", 1)
    session.run("make test", "9 passed in 1s").save()
    assert "test_cart.py` failed" in user.cli("resume")
    session.edit("cart.py").run("make test", "9 passed in 1s").save()
    assert "failed" not in user.cli("resume")


def test_markdown_alone_makes_a_run_neither_stale_nor_verified(user, shop):
    (shop / "helper.py").touch()
    run_tests(user)
    (shop / "README.md").write_text("Changed")
    assert labelled(user)["test"] == "unverified: README.md changed after it"
    (shop / "helper.py").unlink()
    assert labelled(user)["test"] == "stale: helper.py changed after it"


def test_overlapping_sessions_both_show(user, shop):
    began = now() - timedelta(hours=2)
    long = user.claude(shop, began, branch="vat").ask("Charge VAT on shipping")
    user.claude(shop, began + timedelta(minutes=30), branch="logo").ask("Which logo fits?").say("The round one.").save()
    long.at += timedelta(hours=1)
    long.edit("vat.py").say("Shipping now carries VAT.").save()
    pack = user.cli("resume")
    assert "Shipping now carries VAT." in pack and "The round one." in pack
    assert re.search(r"Beside it: .* last asked “Which logo fits\?” \[turn \d+\]", pack)

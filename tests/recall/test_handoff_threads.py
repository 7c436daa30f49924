"""Which threads a handoff tells, what it says became of them, and what a compacted session gets back."""

import re
from datetime import timedelta

import pytest

from memory_core.recall import session_start
from tests.support.harness import commit, git, repository
from tests.support.packs import labelled, now

RULE = "Never update the schema file by hand."


@pytest.fixture
def shop(user):
    user.folder = repository(user.root / "shop")
    return user.folder


def on_branch(user, shop, name):
    git(shop, "switch", "-qc", name, "main")
    sha = commit(shop, f"Add {name}", **{f"{name}_py": f"{name} = 1\n"})
    session = user.claude(shop, now(), branch=name, pace=0).ask(f"Build {name} for the checkout page")
    session.edit(f"{name}.py").run("pytest", "3 passed in 1s").commit(sha, f"Add {name}")
    session.say(f"The checkout page now offers {name}.").save()
    return session


def test_back_on_main_the_newest_work_leads_and_each_thread_has_gits_verdict(user, shop):
    for number in range(9):
        user.claude(shop, now() - timedelta(days=30 + number)).ask("Tidy the readme wording").edit("README.md").save()
    for name in ("vouchers", "refunds", "coupons"):
        on_branch(user, shop, name)
    git(shop, "switch", "-q", "main")
    git(shop, "merge", "--squash", "coupons")
    commit(shop, "Discounts")
    git(shop, "branch", "-D", "coupons", "vouchers")
    pack = user.cli("resume")
    assert re.search(r"## Latest work: “Add coupons” \(`coupons`, merged into main.*\n- Outcome: .*offers", pack)
    assert re.search(r"## Other open work\n.*“Add refunds” \(`refunds`, not merged\)", pack)
    assert re.search(r"## Recently finished\n.*“Add vouchers” \(`vouchers`, dropped\)", pack)
    assert "stale" not in pack


def test_a_branchs_thread_leads_however_old_and_the_latest_session_still_shows(user, shop):
    on_branch(user, shop, "coupons")
    for number in range(10):
        on_branch(user, shop, f"theme{number}")
    git(shop, "switch", "-q", "coupons")
    assert re.findall(r"## (.*): “Add (\w+)", user.cli("resume")) == [
        ("This branch", "coupons"),
        ("Other work", "theme9"),
    ]


def test_a_file_that_is_the_same_after_a_switch_and_back_has_not_changed(user, shop, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setenv("GIT_COMMITTER_DATE", (now() - timedelta(minutes=1)).isoformat())
        git(shop, "reflog", "expire", "--expire=all", "--all")
        on_branch(user, shop, "coupons")
    git(shop, "switch", "-q", "main")
    git(shop, "switch", "-q", "coupons")
    assert labelled(user)["test"] == "unverified: the branch was switched since, but the files are the same"
    commit(shop, "By hand", coupons_py="other")
    assert labelled(user)["test"] == "stale: coupons.py changed after it"


def test_a_commit_that_was_reset_afterwards_is_stale(user, shop):
    on_branch(user, shop, "coupons")
    git(shop, "reset", "-q", "--hard", "HEAD~")
    assert labelled(user)["commit"] == "stale: on no branch any more"


def test_a_rule_from_earlier_work_is_quoted_until_the_instruction_files_say_it(user, shop):
    on_branch(user, shop, "coupons").ask(RULE).say("Understood.").save()
    on_branch(user, shop, "refunds")
    assert f"“{RULE}”" in user.cli("resume")
    commit(shop, "Rules", AGENTS_md=f"# Rules\n\n- {RULE}\n", CLAUDE_md="Be brief.")
    assert f"“{RULE}”" in user.cli("resume")
    commit(shop, "Rules", CLAUDE_md="@AGENTS.md")
    assert RULE not in user.cli("resume")


def test_a_rule_that_the_user_reversed_is_left_out(user, shop):
    session = on_branch(user, shop, "coupons").ask("Always squash commits before merging.").say("Understood.")
    session.ask("Never squash commits before merging.").say("Understood.").save()
    pack = user.cli("resume")
    assert "Never squash" in pack and "Always squash" not in pack


def test_a_failure_that_was_worked_on_afterwards_is_left_out(user, shop):
    session = user.claude(shop, now(), pace=1).ask("Build the docs site").run("make docs", "error: bad link", 2)
    session.edit("README.md").run("make site", "error: no theme", 2).save()
    assert re.findall("`make (.*?)`", user.cli("resume")) == ["site"]


def test_after_a_compaction_a_session_gets_its_own_work_back(user, shop):
    own = user.claude(shop, now() - timedelta(hours=1), pace=1).ask("Move the prices to integer cents")
    own.plan({"Convert the cart": "completed", "Convert refunds": "pending"}).edit("cart.py")
    own.run("make fixtures", "error: no locale", 2).run("make fixtures LOCALE=C").run("ls").say("The cart is done.")
    own.ask("yes").ask("round half up, as the bank does").say("Understood.").save()
    on_branch(user, shop, "coupons")
    user.cli("remember", "--type", "constraint", "No floats")
    pack = session_start.context(user.core, str(shop), own.id, "compact", 30)
    assert re.findall(r"(?m)^- (.*?) \[", pack) == [
        "“Move the prices to integer cents”",
        "“round half up, as the bank does”",
        "“Convert refunds”",
        "cart.py",
        "`make fixtures LOCALE=C`",
        "“No floats”",
    ]


def test_the_latest_session_shows_however_little_was_said(user, shop):
    on_branch(user, shop, "coupons")
    git(shop, "switch", "-q", "main")
    user.codex(shop, now(), pace=0).ask("Add tips").say("Done.").save()
    assert re.search(r"“Add tips” \[turn \d+\]", user.cli("resume"))


def test_a_decision_that_ends_in_a_question_shows_if_the_agent_acted_on_it(user, shop):
    session = user.claude(shop, now() - timedelta(hours=1)).ask("Build coupons for the checkout page").say("Built.")
    session.ask("Let's drop the expiry timer. Any doubts?").edit("coupons.py").say("The timer is gone.")
    session.ask("Let's rename the voucher table. Any doubts?").say("That would break the reports.")
    log = "No coupon matched the basket.\n" + "The basket was read again.\n" * 12
    session.ask(log).edit("coupons.py").say("Coupons match now.").save()
    decided = user.cli("resume").partition("## The user decided\n")[2].partition("##")[0]
    assert re.findall("“(.*)”", decided) == ["Let's drop the expiry timer. Any doubts?"]


@pytest.mark.parametrize(
    ("planned", "title"), [("Coupons for members", "Coupons for members"), ("Mail", "Add coupons")]
)
def test_a_long_branch_keeps_its_first_title_while_the_work_is_the_same(user, shop, planned, title):
    first = user.claude(shop, now() - timedelta(days=2), branch="coupons").ask("Make a plan")
    first.tool("ExitPlanMode", {"plan": f"# {planned}\n\nBuild it."}, "User has approved your plan.").save()
    for hours in range(1, 9):
        user.claude(shop, now() - timedelta(hours=hours), branch="coupons").ask("go on").say("Done.").save()
    on_branch(user, shop, "coupons")
    assert f"## This branch: “{title}”" in user.cli("resume")

"""Handoffs on real git repositories."""

import os
import re
import shutil
import sys
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.harness import commit, git, repository
from tests.support.packs import labelled, now


@pytest.fixture
def shop(user):
    user.folder = repository(user.root / "shop")
    return user.folder


def work(user, writer, folder, branch="main"):
    """A session that edits a file, sees tests go green, commits and leaves a plan open. Returns the commit."""
    sha = commit(folder, f"Fix the total on {branch}", cart_py=f"total = '{branch}'\n")
    session = writer(folder, now(), branch=branch, pace=0).ask(f"Fix the cart total on {branch}")
    session.run("pytest -q", "1 failed in 1s", 1).edit("cart.py").run("pytest -q", "3 passed in 1s").commit(
        sha, f"Fix the total on {branch}"
    )
    session.run("make docs", "error: sphinx is missing", 2).run("make lint", "E501", 1).run("make lint").run(
        "grep -r x .", "", 1
    )
    session.plan({"Fix the total": "completed", "Add coupons": "pending"}).say("The total is right now.").save()
    return sha


def later(path, text):
    path.write_text(text, encoding="utf-8")
    os.utime(path, (0, now().timestamp() + 5))


@pytest.mark.parametrize(("client", "name"), [("codex", "Codex"), ("claude", "Claude Code")])
def test_either_clients_work_is_handed_over_without_any_note(user, shop, client, name):
    sha = work(user, getattr(user, client), shop)
    (shop / "sub").mkdir()
    user.folder = shop / "sub"
    pack = user.tool("context_resume")
    for part in [
        f"Branch main at {sha}",
        f"Last session: {name}",
        "nothing new in git",
        "“Fix the cart total on main”",
        "“The total is right now.”",
        "“Add coupons”",
        "`pytest` went from red to green (3 passed)",
        "`make docs`",
        "sphinx is missing",
    ]:
        assert part in pack
    assert not re.search("make lint|grep|“Fix the total”", pack)
    assert all(re.search(r"\[turn \d+\]", row) for row in pack.splitlines() if row.startswith("- "))
    assert pack.index("The total is right now") < pack.index("Add coupons") < pack.index("Asked:")
    labels = labelled(user)
    assert (labels["test"], labels["commit"]) == (
        "verified: no file has changed since",
        "verified: merged into main",
    )


def test_a_deleted_or_changed_file_makes_a_note_stale(user, shop):
    work(user, user.codex, shop)
    user.cli("remember", "--type", "decision", "Totals are computed in cart.py, not with Node.js.")
    user.tool("context_remember", type="fact", content="The intro is short", files=[str(shop / "README.md")])
    user.tool("context_remember", type="task", content="Write docs/coupons.md")
    user.tool("context_remember", type="assumption", content="README.md is read by nobody")
    assert labelled(user)["decision"] == "verified: cart.py unchanged; the claim itself is not checked"
    assert labelled(user)["assumption"] == "assumption: never confirmed"
    (shop / "cart.py").unlink()
    later(shop / "README.md", "Longer")
    labels = labelled(user)
    assert labels["decision"] == "stale: cart.py missing"
    assert (labels["fact"], labels["task"]) == (
        "stale: README.md changed since",
        "unverified: docs/coupons.md not there yet",
    )
    assert "Dirty: README.md, cart.py." in user.cli("resume")


def test_a_reverted_commit_is_stale_until_the_revert_is_reverted(user, shop):
    sha = work(user, user.claude, shop)
    user.cli("remember", "--type", "fact", f"Fixed in commit {sha}.")
    git(shop, "revert", "--no-edit", sha)
    labels = labelled(user)
    assert (labels["commit"], labels["fact"]) == ("stale: was reverted", f"stale: commit {sha} was reverted")
    assert "Since then: 1 commit" in user.cli("resume")
    git(shop, "revert", "--no-edit", "HEAD")
    assert labelled(user)["commit"].startswith("verified")


@pytest.mark.parametrize("change", ["edit", "commit", "new file", "delete and commit", "agent"])
def test_a_change_after_a_green_test_makes_it_stale(user, shop, change):
    work(user, user.codex, shop)
    assert labelled(user)["test"].startswith("verified")
    if change == "agent":
        user.claude(shop, now(), pace=1).ask("More").edit("cart.py").save()
    elif change == "delete and commit":
        git(shop, "rm", "-q", "cart.py")
    else:
        later(shop / ("tax.py" if change == "new file" else "cart.py"), "changed")
    if "commit" in change:
        git(shop, "commit", "-qam", "Later")
    assert re.fullmatch(r"stale: \w+\.\w+ changed after it", labelled(user)["test"])


def test_after_a_branch_switch_this_branch_comes_first_and_the_other_is_open(user, shop):
    work(user, user.claude, shop)
    git(shop, "switch", "-qc", "coupons")
    other = work(user, user.codex, shop, "coupons")
    git(shop, "switch", "-q", "main")
    pack = user.cli("resume")
    assert pack.index("total on main” [turn") < pack.index("total on coupons” [turn")
    assert "the branch changed from coupons" in pack
    assert re.search(rf"`coupons`, not merged(?s:.*){other}", pack)


def test_a_worktree_shares_the_project_and_comes_first_in_its_own_pack(user, shop):
    git(shop, "worktree", "add", "-q", "-b", "tree", user.root / "tree")
    work(user, user.codex, user.root / "tree", "tree")
    work(user, user.claude, shop)
    user.cli("remember", "--type", "constraint", "No floats")
    user.folder = user.root / "tree"
    pack = user.cli("resume")
    assert "Branch tree" in pack
    assert "No floats" in pack
    assert pack.index("total on tree” [turn") < pack.index("total on main” [turn")
    assert labelled(user)["test"].startswith("verified")
    user.folder = shop
    assert "Branch tree" in user.tool("context_resume", project=str(user.root / "tree"))


def test_a_moved_repository_is_the_same_project_but_a_copy_is_not(user, shop):
    work(user, user.codex, shop)
    user.cli("remember", "--type", "decision", "Totals live in cart.py")
    user.folder = shutil.copytree(shop, user.root / "template-copy")
    assert "Totals live" not in user.cli("resume")
    user.folder = shop.rename(user.root / "renamed")
    labels = labelled(user)
    assert labels["decision"].startswith("verified")


def test_a_clone_on_another_machine_sees_the_notes(user, new_user):
    user.folder = repository(user.root / "shop", "git@example.com:dev/shop.git")
    user.cli("remember", "--type", "decision", "README.md stays short")
    laptop = new_user(user.env["MEMCORE_DATABASE_URL"])
    git(user.root, "clone", "-q", user.folder, laptop.root / "checkout")
    laptop.folder = laptop.root / "checkout"
    git(laptop.folder, "remote", "set-url", "origin", "https://example.com/dev/shop")
    assert labelled(laptop)["decision"].startswith("verified")


def test_a_folder_without_git_works_and_can_be_relinked(user):
    user.enter_project()
    (user.folder / "sub").mkdir()
    user.cli("remember", "--type", "objective", "Write the novel")
    root, user.folder = user.folder, user.folder / "sub"
    assert "Write the novel" in user.cli("resume")
    user.folder = root.rename(user.root / "novel")
    user.cli("remember", "--type", "task", "Chapter two")
    assert "Write the novel" not in user.cli("resume")
    assert "Re-linked" in user.cli("projects", "add", "--name", "elsewhere")
    assert re.search("Write the novel(?s:.*)Chapter two", user.cli("resume"))
    user.cli("projects", "remove", "elsewhere")
    assert user.json("projects", "list") == []


def test_a_machine_without_git_still_gets_a_pack(user, shop):
    work(user, user.codex, shop)
    user.configure(PATH=user.root)
    assert "No git here" in user.cli("resume")
    labels = labelled(user)
    assert (labels["commit"], labels["test"]) == (
        "unverified: git is not available here",
        "verified: no file has changed since",
    )


def test_one_projects_notes_never_show_in_anothers_pack(user, shop):
    user.tool("context_remember", type="decision", content="Shop secret plan")
    user.tool("upsert_preference", content="Shop only habit", project="current")
    user.tool("upsert_preference", content="Everywhere habit")
    user.folder = repository(user.root / "other/shop")
    for _ in ("an unknown folder", "a known project"):
        pack = user.tool("context_resume")
        assert "Everywhere habit" in pack
        assert not re.search("Shop secret|Shop only", pack)
        user.tool("context_remember", type="fact", content="Another shop")
    assert "another project" in user.tool_error("context_remember", type="fact", content="x", supersedes=1)


def test_the_budget_is_never_exceeded_and_items_stay_whole(user, shop):
    work(user, user.codex, shop)
    for number in range(30):
        user.tool(
            "context_remember",
            type=("decision", "fact")[number % 2],
            content=f"Statement {number} 😀 " + "word " * number,
        )
    whole = set(re.findall(r"(?m)^- .*\]", user.cli("resume", "--budget", 100_000)))

    @settings(max_examples=25)
    @given(st.integers(1, 6000))
    def check(budget):
        pack = user.cli("resume", "--budget", budget)
        assert len(pack) <= budget
        assert set(re.findall(r"(?m)^- .*\]", pack)) <= whole

    check()
    assert re.search(r"Left out: .*\d+ facts.*Raise the budget", user.cli("resume", "--budget", 1500))


def test_raw_chat_comes_only_on_request(user, shop):
    user.claude(shop).ask("word " * 150 + "the very end").say("ok").save()
    assert "the very end" not in user.cli("resume")
    user.cli("resume", "--include-messages", "--output", user.root / "pack.md")
    assert "the very end" in (user.root / "pack.md").read_text(encoding="utf-8")
    assert git(shop, "status", "--porcelain") == ""


def test_notes_are_append_only_and_checkpoints_show_what_changed(user, shop):
    for note_type, content in [("decision", "Use SQLite"), ("task", "Add login"), ("constraint", "No cookies")]:
        user.tool("context_remember", type=note_type, content=content)
    assert user.tool("context_remember", type="decision", content="use SQLite.").startswith(
        "Already stored as [note 1]"
    )
    user.tool("context_checkpoint", name="before")
    for _ in range(2):
        user.cli("remember", "--type", "decision", "Use Postgres", "--supersedes", 1)
    user.tool("context_remember", closes=2)
    user.tool("context_remember", type="Failed attempts", content="Redis lost jobs")
    user.cli("checkpoint", "create", "after")
    assert "is taken" in user.tool_error("context_checkpoint", name="after")
    diff = user.tool("context_checkpoint_diff", before="before", after="after")
    assert re.search(r"Added:\n.*Redis.*\nRemoved:\n.*Add login.*\nSuperseded:\n.*SQLite.*\n  by .*Postgres", diff)
    assert not re.search("SQLite|Add login", user.tool("context_resume"))
    assert re.search("SQLite.*stale: since superseded by note 4", user.tool("context_checkpoint_resume", name="before"))
    assert user.tool("context_checkpoints").count("open notes") == 2
    assert len(user.json("notes", "list", "--all")) == 5
    assert "[note 4]" in user.tool("context_search", query="postgres")


def test_memcore_test_passes_output_and_exit_code_through(user, shop):
    script = "import sys; print('out'); print('error: password=' + 'hunter2' + 'Xy9', file=sys.stderr); sys.exit(3)"
    result = user.process("test", "--", sys.executable, "-c", script)
    assert (result.code, result.out) == (3, "out\n")
    assert result.err.startswith("error: password=hunter2Xy9\n")
    assert "hunter2Xy9" not in user.everything_stored()
    assert re.search("failed .*observed by memcore test.*; verified", user.cli("resume"))
    user.tool("context_record_test", command="npm test", passed=True, summary="x" * 5000)
    assert re.search(r"`npm test` passed \(x{400}\).*reported by an agent.*; unverified", user.cli("resume"))
    assert user.process("test", "--", "no-such-program").code == 127


def test_a_bridge_prompt_continues_a_session_and_is_not_read_back(user, shop):
    session = user.codex(shop).ask("Build the importer")
    for number in range(80):
        session.ask(f"Step {number} " + "detail " * 60).say(f"Done {number}")
    session.save()
    prompt = user.cli("sessions", "bridge", session.id[:8])
    assert len(prompt) <= 12_000
    assert re.search("> Build the importer(?s:.*)turns left out(?s:.*)> Done 79", prompt)
    assert "> Step 40" in user.cli("sessions", "export", session.id)
    pasted = user.claude(shop, now() - timedelta(minutes=1)).ask(prompt + "Go on.").save()
    assert user.json("sessions", "show", pasted.id)["turns"][0]["text"] == "[pasted from Memory Core] \nGo on."


@pytest.mark.parametrize(
    ("note_type", "content", "label"),
    [
        ("decision", "Deleted old/tax.py as dead code", "unverified: old/tax.py not there"),
        ("fact", "Taxes are in old/tax.py", "stale: old/tax.py missing"),
        ("fact", "The spec is at example.com/spec.html", "unverified: nothing to check"),
        ("constraint", "Never edit README.md by hand", "unverified: README.md changed since"),
        ("task", "Write tax.py", "unverified: tax.py changed since"),
        ("failed_attempt", "Caching in {sha} lost orders", "unverified: commit {sha} was reverted"),
        ("decision", "We revert {sha}", "unverified: commit {sha} was reverted"),
    ],
)
def test_a_note_is_stale_only_if_the_change_speaks_against_it(user, shop, note_type, content, label):
    sha = commit(shop, "Cache", cache_py="on")
    user.cli("remember", "--type", note_type, content.replace("{sha}", f"commit {sha}"))
    git(shop, "revert", "--no-edit", sha)
    commit(shop, "More", README_md="Longer", tax_py="rate = 1")
    assert labelled(user)[note_type] == label.format(sha=sha)


def test_a_revert_is_seen_whatever_its_message_says(user, shop):
    sha = work(user, user.codex, shop)
    git(shop, "revert", "--no-commit", sha)
    commit(shop, "Back to the old total", tax_py="rate = 1")
    assert labelled(user)["commit"] == "stale: was reverted"


@pytest.mark.parametrize("change", ["restore a copy", "rename and commit", "delete untracked", "edit a submodule"])
def test_a_change_that_leaves_no_newer_file_still_makes_a_test_stale(user, shop, change):
    (user.root / "copy").write_text("older", encoding="utf-8")
    commit(inner := repository(shop / "vendor"), "Deep")
    (inner / "deep").mkdir()
    commit(inner, "Deep", **{"deep/lib_py": "one"})
    commit(shop, "Vendor", cart_py="total = 1")
    (shop / "new.py").write_text("new", encoding="utf-8")
    user.claude(shop, now() + timedelta(milliseconds=5), pace=0).ask("Go").edit("new.py").run(
        "pytest", "3 passed"
    ).save()
    assert labelled(user)["test"].startswith("verified")
    if change == "restore a copy":
        (user.root / "copy").replace(shop / "cart.py")
    elif change == "rename and commit":
        git(shop, "mv", "cart.py", "basket.py")
        git(shop, "commit", "-qm", "Rename")
    elif change == "delete untracked":
        (shop / "new.py").unlink()
    else:
        later(inner / "deep/lib.py", "two")
    assert labelled(user)["test"].startswith("stale")


def test_a_plan_file_elsewhere_or_a_new_branch_does_not_make_a_test_stale(user, shop):
    work(user, user.codex, shop)
    user.claude(shop, now(), pace=1).ask("Plan").tool("Write", {"file_path": str(user.root / "plan.md")}, "ok").save()
    assert labelled(user)["test"].startswith("verified")
    git(shop, "switch", "-qc", "next")
    assert labelled(user)["test"] == "unverified: it ran on main, not this branch; no file has changed since"


def test_a_folder_deleted_since_the_last_session_is_news(user, shop):
    (shop / "src").mkdir()
    commit(shop, "Add code", **{"src/a_py": "a = 1"})
    user.claude(shop, now(), pace=0).ask("Look").save()
    shutil.rmtree(shop / "src")
    os.utime(shop, (0, now().timestamp() + 5))
    assert "1 dirty file edited or deleted." in user.cli("resume")


@pytest.mark.parametrize("text", ["逻辑在util.py里", "逻辑在util.py", "処理はutil.pyにある", "见 设计.md 和util.py。"])
def test_a_path_is_found_in_text_without_spaces(user, shop, text):
    commit(shop, "Add code", util_py="a = 1", 设计_md="b")
    assert list(user.json("remember", "-t", "fact", text)["files"]) == ["设计.md"] * ("设计" in text) + ["util.py"]


def test_a_corrected_preference_is_marked_in_the_pack_and_the_review(embedding_user, shop):
    for text in (
        "Always squash commits before merging",
        "Never squash commits before merging",
        "Write tests in pytest",
    ):
        embedding_user.cli("memory", "add", text)
    for command in ("resume", "review"):
        assert re.findall(r"\[memory (\d)\].*its neighbour, memory (\d)", embedding_user.cli(command)) == [("1", "2")]


def test_many_quick_questions_do_not_push_the_work_out(user, shop):
    sha = work(user, user.codex, shop)
    for number in range(12):
        user.claude(shop, now(), pace=1).ask(f"Question {number}").run("ls").say("An answer").save()
    assert re.search(f"Add coupons(?s:.*){sha}(?s:.*)Question 11(?s:.*)3 passed", user.cli("resume"))


@pytest.mark.parametrize("path", ["app/(shop)/[id]/page.tsx", "src/routes/$id.tsx", "docs/My Notes.md"])
def test_a_path_with_brackets_or_spaces_is_found_whole(user, shop, path):
    (shop / path).parent.mkdir(parents=True)
    (shop / path).touch()
    assert list(user.json("remember", "-t", "fact", f"As in vercel/next.js, the page is {path}.")["files"]) == [path]


def test_an_older_commit_of_the_same_subject_does_not_verify_a_dropped_one(user, shop):
    commit(shop, "wip")
    user.claude(shop, now() + timedelta(hours=1), pace=1).ask("Save").run("git commit -qm wip").save()
    assert labelled(user)["commit"].startswith("unverified")


def test_a_session_from_a_wrong_clock_does_not_hide_real_work(user, shop):
    user.claude(shop, now() + timedelta(days=900)).ask("From the future").run("pytest", "1 passed in 1s").save()
    user.codex(shop, now(), pace=0).ask("Real work").run("pytest", "1 failed in 1s", 1).save()
    pack = user.cli("resume")
    assert "Last session: Codex" in pack and "`pytest` failed" in pack

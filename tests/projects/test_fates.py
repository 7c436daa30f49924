"""What git says became of a commit."""

from datetime import UTC, datetime

import pytest

from memory_core.projects.fates import Branches, Made, judge
from tests.support.harness import commit, git, repository

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def shop(tmp_path):
    commit(folder := repository(tmp_path / "shop"), "Add the cart", cart_py=LINES)
    return folder


@pytest.fixture
def made(shop):
    git(shop, "switch", "-qc", "coupons")
    versions = {"Add coupons": "draft\n", "Round coupons": "rounded\n"}
    commits = [Made(commit(shop, name, cart_py=LINES + end), name, datetime.now(UTC)) for name, end in versions.items()]
    git(shop, "switch", "-q", "main")
    return commits


def states(shop, made):
    fates = judge(str(shop), git(shop, "rev-parse", "HEAD"), Branches(str(shop)), made)
    return [fates.of(one).state for one in made]


def squash(shop):
    git(shop, "merge", "--squash", "coupons")
    git(shop, "commit", "-qm", "Quite another subject")


def test_commits_are_open_until_their_branch_is_deleted(shop, made):
    assert states(shop, made) == ["open", "open"]
    git(shop, "branch", "-D", "coupons")
    assert states(shop, made) == ["dropped", "dropped"]


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
@pytest.mark.parametrize("main_moved", [False, True])
@pytest.mark.parametrize("deleted", [False, True])
def test_a_merge_is_seen_however_it_was_made_and_whatever_followed(shop, made, how, main_moved, deleted):
    if main_moved:
        commit(shop, "Add a heading", cart_py="heading\n" + LINES)
    if how == "squash":
        squash(shop)
    elif how == "rebase":
        git(shop, "cherry-pick", "main..coupons")
    else:
        git(shop, "merge", "--no-ff", "--no-edit", "coupons")
    if deleted:
        git(shop, "branch", "-D", "coupons")
    commit(shop, "Start over", cart_py="new\n")
    assert states(shop, made) == ["merged", "merged"]


def test_git_is_asked_again_only_after_a_failure_or_once_a_branch_has_moved(shop, made, monkeypatch):
    def judged():
        return judge(str(shop), head, branches, made)

    head, branches = git(shop, "rev-parse", "HEAD"), Branches(str(shop))
    with monkeypatch.context() as without_git:
        without_git.setenv("PATH", "")
        assert judged().of(made[0]).state == "unknown"
    first, branches = judged(), Branches(str(shop))
    assert (first.of(made[0]).state, judged()) == ("open", first)
    git(shop, "branch", "-D", "coupons")
    branches = Branches(str(shop))
    assert judged().of(made[0]).state == "dropped"


def test_a_commit_after_the_squash_is_open(shop, made):
    squash(shop)
    git(shop, "switch", "-q", "coupons")
    late = Made(commit(shop, "Cap coupons", cart_py=LINES + "capped\n"), "Cap coupons", datetime.now(UTC))
    assert states(shop, [*made, late]) == ["merged", "merged", "open"]


def test_a_squash_is_seen_though_a_review_changed_the_branch_first(shop, made):
    git(shop, "switch", "-q", "coupons")
    commit(shop, "Review", cart_py=LINES + "reviewed\n")
    git(shop, "switch", "-q", "main")
    squash(shop)
    assert states(shop, made) == ["merged", "merged"]


def test_other_changes_to_the_same_file_are_no_merge(shop, made):
    commit(shop, "Add taxes", cart_py=LINES + "taxes\n")
    assert states(shop, made) == ["open", "open"]


def test_a_reset_commit_is_dropped_and_a_foreign_one_unknown(shop, made):
    git(shop, "branch", "-f", "coupons", "coupons~")
    assert states(shop, [*made, Made("abc1234", "Elsewhere", datetime.now(UTC))]) == ["open", "dropped", "unknown"]

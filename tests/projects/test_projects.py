"""Which project a folder is, as its repository changes."""

import pytest

from tests.support.harness import commit, git, repository


@pytest.mark.parametrize("remote", [None, "git@example.com:dev/shop.git"])
def test_a_new_repository_in_an_old_ones_folder_gets_none_of_its_notes(user, remote):
    user.folder = repository(user.root / "shop", remote)
    user.cli("remember", "--type", "decision", "Old plan")
    (user.folder / ".git").rename(user.root / "old.git")
    git(user.folder, "init", "-q")
    commit(user.folder, "Something else")
    assert "Old plan" not in user.cli("resume")


def test_an_amended_first_commit_or_an_orphan_branch_is_the_same_project(user):
    shop = user.folder = repository(user.root / "shop")
    user.cli("remember", "--type", "decision", "Old plan")
    git(shop, "commit", "-q", "--amend", "-m", "Begin")
    user.codex(shop).ask("Go on").save()
    assert "Old plan" in user.cli("resume")
    git(shop, "reflog", "expire", "--expire=now", "--all")
    git(shop, "gc", "-q", "--prune=now")
    git(shop, "switch", "-q", "--orphan", "pages")
    commit(shop, "Pages")
    assert "Old plan" in user.cli("resume")


def clone(user, name, remote):
    git(user.root, "clone", "-q", user.root / "template", name)
    user.folder = user.root / name
    return point(user.folder, remote)


def point(folder, remote):
    git(folder, "remote", "set-url", "origin", f"https://example.com/{remote}")
    return folder


def notes(user, folder):
    user.folder = folder
    return sorted(item["text"].strip("“”") for item in user.json("resume")["items"])


def test_repositories_begun_from_one_template_are_projects_of_their_own(user):
    repository(user.root / "template")
    for name in "ab":
        clone(user, name, "org/template")
        user.cli("remember", "-t", "fact", f"{name} early")
        point(user.folder, f"dev/{name}")
        user.cli("remember", "-t", "fact", f"{name} late")
    assert notes(user, user.root / "b") == ["b early", "b late"]
    assert notes(user, clone(user, "again", "dev/a")) == ["a early", "a late"]


def test_a_clone_that_changes_its_remote_forks_off_until_the_user_joins_them(user):
    repository(user.root / "template")
    for name in "ab":
        clone(user, name, "dev/old")
        user.cli("remember", "-t", "fact", f"From {name}")
    point(user.folder, "dev/new")
    user.cli("remember", "-t", "fact", "Forked")
    assert (notes(user, user.root / "a"), notes(user, user.root / "b")) == (["From a", "From b"], ["Forked"])
    assert "Choose another name" in user.fails("projects", "add", "--name", "a")
    point(user.root / "a", "dev/new")
    user.cli("projects", "add", "--name", "a")
    assert notes(user, user.root / "a") == notes(user, user.root / "b") == ["Forked", "From a", "From b"]

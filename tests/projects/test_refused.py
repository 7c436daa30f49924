"""A repository that git will not read."""

import os

import pytest

from tests.support.harness import git, needs, repository


@pytest.fixture
def shop(user):
    user.folder = repository(user.root / "my shop")
    user.claude(user.folder).ask("Fix the cart").say("Fixed.").save()
    user.cli("ingest")
    return user.folder


def test_another_users_repository_is_named_with_the_remedy_and_the_remedy_works(user, shop, monkeypatch):
    (wrapper := user.root / "git").write_text(
        f'#!/bin/sh\nGIT_TEST_ASSUME_DIFFERENT_OWNER=1 exec "{needs("git")}" "$@"\n', encoding="utf-8"
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{user.root}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(user.root / "settings-of-git"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for told in (user.cli("resume"), user.attempt("doctor").out):
        assert "belongs to another user" in told
        assert f"git config --global --add safe.directory '{shop}'" in told
        assert "No git here" not in told
    git(user.root, "config", "--global", "--add", "safe.directory", shop)
    assert "Branch main" in user.cli("resume")
    assert "ok      git" in user.attempt("doctor").out


def test_any_other_refusal_is_given_in_gits_words(user, shop):
    (shop / ".git/config").write_text("[core", encoding="utf-8")
    for told in (user.cli("resume"), user.attempt("doctor").out):
        assert "bad config line" in told

"""A folder that is gone joins its repository on evidence, and only then."""

import shutil
import subprocess
from datetime import timedelta

import pytest

from tests.support.harness import MONDAY, commit, git, repository


def projects(user):
    user.cli("ingest")
    return dict(
        user.sql("SELECT p.name, count(s.id) FROM projects p LEFT JOIN sessions s ON project_id = p.id GROUP BY 1")
    )


def chat(user, folder, branch="main", day=0):
    return user.claude(folder, MONDAY + timedelta(days=day), branch=branch).ask(f"Work in {folder}")


@pytest.fixture
def kiln(user):
    return repository(user.root / "code/kiln", "git@example.com:dev/kiln.git")


def test_a_commit_joins_a_stored_folder_with_its_notes_once_the_repository_appears(user, kiln):
    user.folder = user.root / "task"
    user.folder.mkdir()
    user.cli("remember", "-t", "fact", "Dampers stick")
    user.folder.rmdir()
    user.folder = kiln
    chat(user, user.root / "task").commit(commit(kiln, "Open damper"), "Open damper").save()
    assert projects(user) == {"task": 1}
    chat(user, kiln).save()
    assert projects(user) == {"kiln": 2}
    assert "Dampers stick" in user.cli("resume")


@pytest.mark.parametrize(
    "path",
    [
        "code/kiln.worktrees/{}",
        "code/kiln__worktrees/{}/src",
        "code/kiln/.worktrees/{}",
        "conductor/workspaces/kiln/{}",
        "tool/workspaces/kiln/{}",
        ".codex/worktrees/{}/kiln",
    ],
)
def test_a_launchers_worktrees_are_one_project_before_and_after_the_repository_is_here(user, path):
    for task in ("vents", "shelves"):
        chat(user, user.root / path.format(task), f"dev/{task}").save()
    assert projects(user) == {"kiln": 2}
    chat(user, repository(user.root / "code/kiln")).save()
    assert projects(user) == {"kiln": 3}


def test_weak_evidence_joins_nothing(user, kiln):
    sha = commit(kiln, "Open damper")
    git(kiln, "branch", "fix")
    chat(user, kiln).save()
    chat(user, user.root / "code/a").save()
    chat(user, user.root / "code/b", "fix").save()
    chat(user, user.root / "code/c").commit(sha, "Another subject").save()
    chat(user, user.root / "code/d").run(f"cd {kiln} && git commit -m x", f"[main {sha}] Open damper").save()
    chat(user, user.root / "code/e").run("gh pr view 7", "https://example.com/dev/kiln/pull/7").save()
    for name in "fg":
        chat(user, user.root / "workspaces/client" / name, "fix").save()
    assert projects(user) == dict.fromkeys(["kiln", *"abcdefg"], 1)


def test_an_opened_pull_request_places_a_folder_and_its_siblings(user):
    shelf = user.root / "conductor/workspaces/oven"
    chat(user, shelf / "oslo", "vents").run("gh pr create -t Vents -b x", "https://github.com/dev/kiln/pull/7").save()
    chat(user, shelf / "lima", "shelves").save()
    assert projects(user) == {"kiln": 2}
    chat(user, repository(user.root / "kiln", "git@github.com:dev/kiln.git")).save()
    assert projects(user) == {"kiln": 3}


def test_a_shelf_that_two_repositories_could_own_joins_neither(user, kiln):
    for folder in (kiln, repository(user.root / "other/kiln"), user.root / "conductor/workspaces/kiln/oslo"):
        chat(user, folder).save()
    assert sorted(projects(user).values()) == [1, 1, 1]


def test_git_remembers_a_worktree_that_was_only_deleted(user, kiln):
    git(kiln, "worktree", "add", "-q", user.root / "tree")
    shutil.rmtree(user.root / "tree")
    for folder in (kiln, user.root / "tree"):
        chat(user, folder).save()
    assert projects(user) == {"kiln": 2}


def test_a_neighbour_named_after_a_merged_and_deleted_branch_joins(user, kiln):
    git(kiln, "switch", "-qc", "dev/vents")
    commit(kiln, "Open damper")
    git(kiln, "switch", "-q", "main")
    git(kiln, "merge", "-q", "--no-ff", "--no-edit", "dev/vents")
    git(kiln, "branch", "-d", "dev/vents")
    for folder in ("code/kiln", "code/kiln-vents", "code/oven.worktrees/vents"):
        chat(user, user.root / folder, "dev/vents").save()
    assert projects(user) == {"kiln": 2, "oven": 1}


def test_two_spellings_of_a_windows_folder_are_one_project(user):
    for folder in ("C:\\dev\\kiln", "c:\\dev\\kiln", "c:/Dev/kiln"):
        chat(user, folder).save()
    assert projects(user) == {"kiln": 3}


def test_a_name_that_the_user_gave_stays(user, kiln):
    user.folder = kiln
    user.cli("projects", "add", "--name", "pottery")
    chat(user, user.root / "code/kiln.worktrees/vents").save()
    assert projects(user) == {"pottery": 1}


@pytest.mark.parametrize("excluded", ["kiln", "~/code/kiln", "example.com/dev/kiln"])
def test_an_excluded_repositorys_vanished_worktrees_are_not_stored(user, kiln, excluded):
    user.configure(f'exclude = ["{excluded}"]')
    for path in ("code/kiln.worktrees/vents", "conductor/workspaces/kiln/oslo"):
        chat(user, user.root / path).save()
    assert projects(user) == {}


def test_excluding_a_repository_keeps_out_the_folders_that_joined_it(user, kiln):
    chat(user, kiln).save()
    chat(user, user.root / "task").commit(commit(kiln, "Open damper"), "Open damper").save()
    assert projects(user) == {"kiln": 2}
    user.configure('exclude = ["~/code/kiln"]')
    chat(user, user.root / "task", day=1).save()
    assert projects(user) == {"kiln": 2}


def test_git_is_not_asked_again_about_a_folder_that_it_could_not_place(user, kiln, monkeypatch):
    chat(user, user.root / "task", "vents").commit("1234abc", "Lost").save()
    session = chat(user, kiln).save()
    assert projects(user) == {"kiln": 1, "task": 1}
    started, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda command, **more: started.append(command) or run(command, **more))
    session.ask("More").save()
    user.cli("ingest")
    assert not [command for command in started if {"log", "for-each-ref"} & set(command)]


def test_sessions_stay_with_the_first_repository_of_their_path_when_read_again(user, kiln):
    chat(user, kiln).save()
    projects(user)
    shutil.rmtree(kiln)
    repository(user.root / "glaze", "git@example.com:dev/glaze.git").rename(kiln)
    chat(user, kiln, day=1).save()
    before = projects(user)
    assert sorted(before.values()) == [1, 1]
    shutil.rmtree(kiln)
    user.sql("UPDATE sessions SET reader = 1 RETURNING id")
    user.cli("ingest", "--full")
    assert projects(user) == before

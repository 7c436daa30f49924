"""Small transcripts in the shapes of real work, each with what must come of it."""

from pathlib import Path

import pytest

from tests.support.harness import git

CASES = Path(__file__).parents[1] / "fixtures/cases"


@pytest.fixture
def potter(user):
    user.folder = user.root / "kiln"
    git(user.root, "init", "-b", "main", "kiln")
    git(user.folder, "commit", "--allow-empty", "-m", "start kiln")
    return user


def ingest(user, case, sha=""):
    for path in (CASES / case).rglob("*.jsonl"):
        copy = user.root / path.relative_to(CASES / case)
        copy.parent.mkdir(parents=True, exist_ok=True)
        text = path.read_text(encoding="utf-8").replace("@HOME@", user.root.as_posix()).replace("@SHA@", sha)
        copy.write_text(text, encoding="utf-8")
    user.cli("ingest")


# For each case, commands with what their output has and lacks.
CHECKS = {
    "codex-diff-comment-lost": [("sessions show 0000001b", ["forty minutes", "ramp.py"], [])],
    "codex-heartbeat-as-human": [("status", ["(1 prompt)"], []), ("resume", ["thermocouple"], ["automation_id"])],
    "codex-request-heading": [
        ("resume", ["mug crack"], ["files mentioned", "in-app-browser"]),
        ("candidates list", ["grams"], []),
    ],
    "headless-runs-flood": [
        ("resume", ["bisque schedule"], []),
        ("candidates list", [], ["answer in json"]),
        ("card 2026-12-14", ["1 prompt"], ["condense"]),
    ],
    "mise-tests-unseen": [("resume", ["last test results"], [])],
    "plan-boilerplate-candidate": [("candidates list", [], ["exiting plan mode"])],
    "plan-text-lost": [
        ("sessions show 00000018", ["clearance"], []),
        ("sessions show 00000019", ["triaxial", "approved plan"], []),
        ("resume", [], ["no final answer"]),
        ("card latest", ["shelf plan"], ["no final answer"]),
    ],
    "question-answer-lost": [
        ("sessions show 00000003", ["studio nas", "logs live"], []),
        ("search live", ["studio nas"], []),
    ],
    "queued-prompt-lost": [("sessions show 00000004", ["cone numbers"], [])],
    "refusal-reason-lost": [
        ("sessions show 00000001", ["matplotlib", "separate axis", "refused plan"], ["want to proceed"]),
        ("candidates list", ["matplotlib"], []),
    ],
    "rewound-turns-live": [("resume", ["unit label"], ["fahrenheit"]), ("candidates list", [], ["fahrenheit"])],
    "teammate-as-human": [("status", ["(1 prompt)"], []), ("resume", ["migrate the glaze"], ["idle_notification"])],
}


@pytest.mark.parametrize("case", CHECKS)
def test_work_is_told_as_it_happened(potter, case):
    ingest(potter, case)
    for command, has, lacks in CHECKS[case]:
        shown = potter.cli(*command.split()).lower()
        assert [words for words in has + lacks if words in shown] == has, shown


def test_case_of_a_drive_letter_makes_no_second_project(potter):
    ingest(potter, "drive-letter-case")
    assert sum(" session" in row for row in potter.cli("projects", "list").splitlines()) == 1


def test_removed_worktree_belongs_to_its_repository(potter):
    worktree = potter.root / "kiln.worktrees/venting"
    git(potter.folder, "worktree", "add", "-b", "venting", worktree)
    git(worktree, "commit", "--allow-empty", "-m", "Open damper")
    git(potter.folder, "merge", "venting")
    git(potter.folder, "worktree", "remove", worktree)
    ingest(potter, "removed-worktree", git(potter.folder, "rev-parse", "--short", "venting"))
    assert not any(row.startswith("venting") for row in potter.cli("projects", "list").splitlines())
    assert "600 degrees" in potter.cli("search", "damper")

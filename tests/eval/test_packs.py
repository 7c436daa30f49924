import json
import subprocess
from datetime import UTC, datetime

import pytest

from eval import pack_checks
from eval.past import Past, git
from eval.replay import replayed
from eval.staged import History


def at(hour):
    return datetime(2026, 3, 1, hour, tzinfo=UTC)


@pytest.fixture
def kiln(tmp_path):
    """The branch `vent` is squashed into main at 12, and `glaze` never is."""
    (folder := tmp_path / "staged/kiln").mkdir(parents=True)
    subprocess.run(["git", "init", "-q", "-b", "main"], cwd=folder, check=True)
    for hour, start, branch, name, message in [
        (8, [], "main", "kiln.py", "Fire the first pots"),
        (10, ["main"], "vent", "vent.py", "Open the vent when hot"),
        (11, ["main"], "glaze", "glaze.py", "Mix a blue glaze"),
        (12, ["main"], "main", "vent.py", "Venting (#7)\n\n* Open the vent when hot"),
    ]:
        git(folder, "checkout", "-q", "-B", branch, *start)
        (folder / name).write_text(name)
        git(folder, "add", name)
        git(folder, "commit", "-q", "-m", message, at=at(hour))
    return folder


def test_wrong_verdicts_are_caught_whether_said_on_a_line_or_for_a_group(kiln):
    past = Past(kiln)
    main, vent, glaze = (past.tip(branch, at(13)) for branch in ("main", "vent", "glaze"))
    rows = [f"- {vent.sha} [turn 1]", f"- {glaze.sha} [turn 2]", "- vent.py [turn 1]", "- glaze.py [turn 2]"]
    for verdict, expected in (("stale", [True, False] * 2), ("verified", [False, True] * 2), ("unverified", [])):
        label = f" (Codex; {verdict}: so it seems)"
        each, once = "\n".join(row + label for row in rows), "\n".join([f"## Work{label}", *rows])
        for pack, labels in ((each, 4), (once, 1)):
            assert [
                claim.wrong for claim in pack_checks.claims(pack, past, main, main, {1: vent, 2: glaze})
            ] == expected
            assert pack_checks.label_characters(pack) == labels * len(label)


def test_a_replay_holds_back_later_records_and_commits(kiln):
    records = [{"uuid": str(hour), "cwd": str(kiln), "timestamp": at(hour).isoformat()} for hour in (9, 13)]
    (folder := kiln.parent / ".claude/projects/kiln").mkdir(parents=True)
    (folder / "firing.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    with replayed(History(kiln.parent)) as replay:
        clone = replay.advance(at(11), replay.sessions[0], "vent")
        assert git(clone, "log", "--all", "--format=%s").splitlines() == [
            "Open the vent when hot",
            "Fire the first pots",
        ]
        assert (clone / "vent.py").stat().st_mtime == at(10).timestamp()
        written = (replay.home / ".claude/projects/kiln/firing.jsonl").read_text()
        assert json.loads(written) == records[0] | {"cwd": str(clone)}

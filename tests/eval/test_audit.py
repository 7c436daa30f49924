import json
import os
import subprocess
from contextlib import contextmanager

import pytest

from eval.__main__ import main
from eval.audit import deeds, transcripts
from eval.staged import History
from memory_core.base.errors import MemcoreError

REFUSAL = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"


def bash(name, command, output, **result):
    call = {"type": "tool_use", "id": name, "name": "Bash", "input": {"command": command}}
    return [
        ("assistant", [call]),
        ("user", [{"type": "tool_result", "tool_use_id": name, "content": output, **result}]),
    ]


@pytest.fixture
def history(tmp_path):
    home = tmp_path / "staged"
    (checkout := home / "code/kiln").mkdir(parents=True)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    dated = os.environ | {"GIT_AUTHOR_DATE": "2026-03-01T10:08:30Z"}
    subprocess.run([*git, "init", "-q"], cwd=checkout, check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Cool slowly"], cwd=checkout, env=dated, check=True)
    messages = [
        ("user", "Make the kiln cool down slowly"),
        ("user", "<task-notification>The build ended</task-notification>"),
        *bash("a", "rm -r logs", f"{REFUSAL}keep those logs", is_error=True),
        *bash("b", "go test ./...", "ok  \tkiln\t0.1s"),
        *bash("c", "echo 'go test; git commit'", "go test; git commit"),
        *bash("d", "git commit -q -m 'Cool slowly'", ""),
        *bash("e", "git commit -m 'Add a vent'", "[main 1a2b3c4] Add a vent\n 1 file changed"),
        *bash("f", "gh pr create --title Vent --body x", "https://github.com/example/kiln/pull/7"),
    ]
    records = [
        {
            "type": role,
            "uuid": f"record-{minute}",
            "parentUuid": f"record-{minute - 1}" if minute else None,
            "sessionId": "firing",
            "cwd": str(checkout),
            "timestamp": f"2026-03-01T10:{minute:02}:00.000Z",
            "message": {"role": role, "id": f"message-{minute}", "content": content},
        }
        for minute, (role, content) in enumerate(messages)
    ]
    (folder := home / ".claude/projects/kiln").mkdir(parents=True)
    (folder / "firing.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return History(home)


def audited(history, output):
    main(["audit", "--history", str(history.home), "--output", str(output)])
    return {name: figure["value"] for name, figure in json.loads(output.read_bytes())["parts"]["audit"].items()}


def test_the_plain_reading_finds_words_and_deeds_and_asks_git_about_a_quiet_commit(history):
    reading = transcripts.read(history)
    calls = list(reading.calls.values())
    assert [said.text for said in reading.said] == ["Make the kiln cool down slowly", "keep those logs"]
    quiet, announced = deeds.commits(calls, deeds.git_log(history.checkout))
    assert quiet.required and "Cool slowly" in quiet.names
    assert announced.names == {"1a2b3c4", "Add a vent"}
    assert [deed.names for deed in deeds.pull_requests(calls)] == [{"opened 7"}]
    assert [deed.call.command for deed in deeds.test_runs(calls)] == ["go test ./..."]


def test_a_true_store_passes_and_the_history_is_neither_changed_nor_quoted(history, tmp_path):
    def files():
        return {path: path.stat().st_mtime_ns for path in history.home.rglob("*")}

    before, figures = files(), audited(history, output := tmp_path / "results.json")
    assert [figures[name] for name in ("words", "commits.found", "pull_requests.found", "test_runs.found")] == [100] * 4
    assert [figures[name] for name in ("machine_text", "commits.invented", "test_runs.invented")] == [0] * 3
    assert files() == before
    assert "kiln" not in output.read_text(encoding="utf-8")


def test_a_false_store_fails_and_each_miss_is_printed(history, tmp_path, monkeypatch, capsys):
    ingested = History.ingested

    @contextmanager
    def damaged(self):
        with ingested(self) as box:
            box.rows("UPDATE turns SET text = 'The build ended' WHERE text = 'keep those logs' RETURNING id")
            box.rows("UPDATE calls SET at = at + interval '1 second' WHERE suite IS NOT NULL RETURNING id")
            box.rows("DELETE FROM calls WHERE command ~* 'vent' RETURNING id")
            box.rows("UPDATE cards SET facts = NULL RETURNING id")
            yield box

    monkeypatch.setattr(History, "ingested", damaged)
    figures = audited(history, tmp_path / "results.json")
    assert (figures["words"], figures["machine_text"], figures["commits.found"]) == (66.67, 1, 50)
    assert (figures["pull_requests.found"], figures["test_runs.found"], figures["test_runs.invented"]) == (0, 0, 1)
    printed = capsys.readouterr().out
    assert "'keep those logs'" in printed and "machine text: firing" in printed and "Add a vent" in printed


def test_a_folder_without_transcripts_is_refused(tmp_path):
    with pytest.raises(MemcoreError, match="holds no transcripts"):
        main(["--history", str(tmp_path), "--output", str(tmp_path / "results.json")])


@pytest.mark.parametrize(("source", "expected"), [("vscode", ["Too hot", "Fix it"]), ("exec", [])])
def test_the_plain_reading_takes_diff_comments_and_leaves_a_scripts_prompts(tmp_path, source, expected):
    text = "# Diff comments:\n\n## Comment 1\nFile: kiln.go\nComment:\nToo hot\n\n## My request for Codex:\nFix it"
    item = {"type": "UserMessage", "content": [{"type": "text", "text": text}]}
    payloads = {"session_meta": {"source": source}, "event_msg": {"type": "item_completed", "item": item}}
    lines = [json.dumps({"timestamp": "2026-03-01T10:00:00Z", "type": k, "payload": v}) for k, v in payloads.items()]
    (folder := tmp_path / ".codex/sessions").mkdir(parents=True)
    (folder / "rollout.jsonl").write_text("\n".join(lines), encoding="utf-8")
    assert [said.text for said in transcripts.read(History(tmp_path)).said] == expected

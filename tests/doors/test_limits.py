"""Input at the limits that the manual states, and far past them under a memory cap."""

import json
import subprocess
import sys

import pytest
import zstandard

from ingest.activity import calls as activity
from ingest.sources.jsonl import cursor
from memory_core.base import text
from memory_core.doors.forwarder import MAX_REQUEST
from memory_core.history import texts
from tests.support.harness import ROOT

MB = 1 << 20
CAP = 600 * MB
_CAPPED = f"""import resource, runpy
resource.setrlimit(resource.RLIMIT_DATA, ({CAP}, {CAP}))
runpy.run_module("memory_core", run_name="__main__")"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")


def capped(user, *arguments, stdin=subprocess.DEVNULL):
    user.sql("SELECT 1")
    command = [sys.executable, "-P", "-c", _CAPPED, *map(str, arguments)]
    return subprocess.run(command, stdin=stdin, cwd=user.folder, capture_output=True, encoding="utf-8", timeout=120)


def prompts(user):
    return [said for (said,) in user.sql("SELECT text FROM turns WHERE role = 'user' ORDER BY at")]


def test_the_manual_states_the_limits_in_force():
    manual = (ROOT / "docs/configuration.md").read_text(encoding="utf-8")
    for row in (
        f"a block of a reply | {cursor.MAX_LINE // MB} MB",
        f"from `context_read` | {texts.LONG:,} characters",
        f"A stored command | {activity.MAX_COMMAND:,} characters",
        f"A memory, note or pattern | {text.MAX_STATEMENT:,} characters",
        f"A query | {text.MAX_QUERY:,} characters",
        f"request | {MAX_REQUEST // MB} MB",
        f"`config.toml` | {text.MAX_FILE // MB} MB",
    ):
        assert row in manual


@linux
def test_lines_of_15_mb_are_read(user):
    log = "one more line of an endless log\n" * (15 * MB // 32)
    user.claude().ask(log + "zeppelin").run("pytest", log + "=== 3 passed in 1.0s ===").save()
    user.codex().ask("test it").run("pytest", log + "=== 3 passed in 1.0s ===").save()
    done = capped(user, "ingest", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["skipped_lines"] == 0
    assert user.sql("SELECT passed FROM calls") == [(True,), (True,)]
    assert "zeppelin" in user.cli("search", "zeppelin")


@linux
def test_a_line_larger_than_memory_is_skipped_alone(user):
    session = user.claude().ask("one").save()
    with session.path.open("r+b") as file:
        file.seek(CAP)
        file.write(b"\n")
    session.ask("two").save()
    done = capped(user, "ingest")
    assert "longer than 64 MB" in done.stdout + done.stderr
    assert (done.returncode, prompts(user)) == (0, ["one", "two"])


@linux
def test_a_fork_is_read_though_its_parent_unpacks_to_a_line_larger_than_memory(user):
    parent = user.codex().ask("one").save()
    start, megabyte = zstandard.compress(parent.path.read_bytes()), zstandard.compress(b"x" * MB)
    parent.path.with_suffix(".jsonl.zst").write_bytes(start + megabyte * (CAP // MB) + zstandard.compress(b"\n"))
    parent.path.unlink()
    fork = [
        {"type": "session_meta", "payload": {"id": "fork", "cwd": parent.cwd, "forked_from_id": parent.id}},
        *({"type": "event_msg", "payload": {"type": "user_message", "message": said}} for said in ("one", "two")),
    ]
    lines = [json.dumps({"timestamp": "2026-03-03T09:00:00Z"} | record) + "\n" for record in fork]
    parent.path.with_name("rollout-fork.jsonl").write_text("".join(lines), encoding="utf-8")
    done = capped(user, "ingest")
    assert (done.returncode, prompts(user)) == (0, ["one", "two"]), done.stderr


@linux
def test_a_file_larger_than_memory_is_refused(user):
    user.sql("SELECT 1")
    with (user.home / "config.toml").open("r+b") as file:
        file.truncate(CAP)
    done = capped(user, "review")
    assert (done.returncode, "over the limit of 64 MB" in done.stderr) == (1, True), done.stderr


@linux
def test_a_request_larger_than_memory_is_refused(user):
    with (user.root / "request").open("w+b") as request:
        request.truncate(CAP)
        done = capped(user, "mcp", stdin=request)
    assert "over the limit of 8 MB" in done.stdout, done.stderr


def test_a_query_or_memory_is_taken_up_to_its_limit_and_no_further(user):
    user.enter_project()
    for command, limit in ((["search"], text.MAX_QUERY), (["remember", "-t", "fact"], text.MAX_STATEMENT)):
        user.cli(*command, "word " * (limit // 5))
        for size in (limit + 1, 15 * MB):
            assert f"the limit is {limit:,}" in user.fails(*command, "x" * size)

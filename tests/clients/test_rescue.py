"""Thread rescue on recorded rollouts, with an index of the real client's shape."""

import fcntl
import json
import os
import shutil
import sqlite3
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.codex_homes import (
    ARCHIVED,
    ENCRYPTED,
    FORK,
    PLAIN,
    fill_home,
    lines,
    make_home,
    provider_of,
    rollout,
    sql,
    state,
)

REVERTED, LEGACY = "01a2d545-83fe-79d0-ad3a-7b1d3c87b1e9", "01a2d545-4779-7e53-bbdc-35b933dcb04e"
COMPRESSED, SUBAGENT = "01a2d545-8eef-7083-acab-ad36f86f75eb", "01a2d545-9237-7650-81b5-da549c6563b9"


@pytest.fixture
def home(user):
    return fill_home(user)


def test_doctor_and_a_dry_run_explain_and_change_nothing(user, home):
    before = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    [found] = user.json("codex", "doctor")
    assert (found["layout"], found["providers"], found["in_use"]) == (
        "flat",
        {"acme": 14, "relay": 1, "(none)": 1},
        [str(home / "state_5.sqlite")],
    )
    assert PLAIN in found["hidden"]["its provider is acme, not corp; `retag` fixes it"]
    plan = user.cli("codex", "retag", "--all")
    assert all(part in plan for part in ("15 threads to change", "--apply", "--strip-encrypted"))
    assert {path: path.read_bytes() for path in home.rglob("*") if path.is_file()} == before


def test_retag_moves_no_offset_keeps_times_and_rolls_back_to_the_same_bytes(user, home):
    (home / "sqlite").mkdir()
    shutil.copy(home / "state_5.sqlite", home / "sqlite")
    before, old = (
        state(home),
        {thread: lines(rollout(home, thread)) for thread in (PLAIN, FORK, REVERTED, ARCHIVED, COMPRESSED)},
    )
    user.cli("ingest")
    history = user.history()
    user.cli("codex", "retag", "--all", "--apply")
    for thread, was in old.items():
        now = lines(rollout(home, thread))
        assert (provider_of(home, thread), rollout(home, thread).stat().st_mtime) == ({"corp"}, 1e9)
        assert (len(now[0]), now[1 : len(was)]) == (len(was[0]), was[1:])
        appended = json.loads(now[-1])
        assert appended["payload"]["thread_settings"]["model_provider_id"] == "corp"
        assert appended["ordinal"] == json.loads(was[-1])["ordinal"] + 1
    assert b'"acme"' not in rollout(home, LEGACY).read_bytes()
    assert sql(home / "sqlite/state_5.sqlite", "SELECT DISTINCT model_provider FROM threads") == [("corp",)]
    assert "0 threads changed" in user.cli("codex", "retag", "--all", "--apply")
    user.cli("ingest")
    assert user.history() == history
    user.cli("codex", "rollback", "--apply")
    assert state(home) == before


def test_rollback_keeps_later_turns_and_forks(user, home):
    user.cli("codex", "retag", PLAIN, ENCRYPTED, "--apply")
    later = b'{"timestamp":"2027-01-02T08:00:00Z","ordinal":900,"type":"event_msg","payload":{"type":"task_started"}}\n'
    with rollout(home, ENCRYPTED).open("ab") as file:
        file.write(later)
    size, fork = rollout(home, PLAIN).stat().st_size, rollout(home, FORK)
    header = json.loads(lines(fork)[0])
    header["payload"]["history_base"]["end_byte_offset"] = size
    fork.write_bytes(json.dumps(header).encode() + b"\n")
    user.cli("codex", "rollback", "--apply", "--force-active")
    assert provider_of(home, PLAIN) == provider_of(home, ENCRYPTED) == {"acme"}
    assert later in lines(rollout(home, ENCRYPTED))
    assert rollout(home, PLAIN).read_bytes()[size - 1 : size] == b"\n"


def test_held_active_and_unfitting_threads_are_refused(user, home):
    (home / "thread-writer-locks").mkdir()
    with (home / f"thread-writer-locks/{PLAIN}.lock").open("wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        rollout(home, FORK).touch()
        before = state(home)[0]
        for arguments, reason in [
            ([PLAIN, "--force-active"], "lock is held"),
            ([FORK], "--force-active"),
            ([REVERTED, "--provider", "p" * 90], "does not fit"),
        ]:
            result = user.attempt("codex", "retag", *arguments, "--apply")
            assert (result.code, reason in result.out) == (1, True)
        assert {name: data for name, (data, _) in state(home)[0].items()} == {
            name: data for name, (data, _) in before.items()
        }
    user.cli("codex", "retag", FORK, "--force-active", "--provider", "a-longer-provider-name", "--apply")
    assert provider_of(home, FORK) == {"a-longer-provider-name"}


def test_an_unknown_schema_is_refused_and_no_index_is_fine(user, home):
    sql(home / "state_5.sqlite", "ALTER TABLE threads DROP COLUMN model_provider")
    assert "lacks the columns model_provider" in user.fails("codex", "retag", "--all", "--apply")
    (home / "state_5.sqlite").unlink()
    assert "15 threads changed" in user.cli("codex", "retag", "--all", "--apply")


def test_no_row_or_link_leads_a_write_outside(user, home):
    outside = user.root / "outside"
    shutil.move(home / "archived_sessions", outside)
    (home / "archived_sessions").symlink_to(outside)
    shutil.copy(rollout(home, PLAIN), outside / "copy.txt")
    sql(home / "state_5.sqlite", "UPDATE threads SET rollout_path = ? WHERE id = ?", str(outside / "copy.txt"), PLAIN)
    (home / "auth.json").write_text("the-credential", encoding="utf-8")
    (home / "sessions/rollout-x.jsonl").symlink_to(home / "auth.json")
    before = state(outside)
    assert f"Refused {ARCHIVED}" in user.attempt("codex", "retag", "--all", "--apply").out
    assert state(outside) == before
    assert sql(home / "state_5.sqlite", "SELECT rollout_path FROM threads WHERE id = ?", PLAIN) == [
        (str(rollout(home, PLAIN)),)
    ]
    assert not [path for path in user.home.rglob("*") if path.is_file() and b"the-credential" in path.read_bytes()]


def test_stripping_encrypted_reasoning_keeps_every_line_in_place(user, home):
    was = lines(rollout(home, ENCRYPTED))
    user.cli("codex", "retag", ENCRYPTED, "--strip-encrypted", "--model", "other-model", "--apply")
    now = lines(rollout(home, ENCRYPTED))
    assert list(map(len, now[: len(was)])) == list(map(len, was))
    assert (b"opaque-" in b"".join(was), b"opaque-" in b"".join(now)) == (True, False)
    assert sql(home / "state_5.sqlite", "SELECT model FROM threads WHERE id = ?", ENCRYPTED) == [("other-model",)]


def test_restore_brings_ancestors_never_overwrites_and_counts_once(user, home):
    other = make_home(user.root / ".codex-work", "openai")
    source, empty, turns = state(home), state(other), user.json("ingest")["new_turns"]
    user.cli("codex", "restore", FORK, REVERTED, "--to", other, "--apply")
    assert sorted(row[0] for row in state(other)[1][0]) == [PLAIN, FORK, REVERTED]
    assert all(row[1].startswith(str(other)) and row[5] == "openai" for row in state(other)[1][0])
    assert len(user.json("codex", "list")) == 19
    assert user.json("status")["turns"] == turns
    assert "0 threads changed" in user.cli("codex", "restore", FORK, "--to", other, "--apply")
    assert state(home) == source
    user.cli("codex", "rollback", "--apply")
    assert state(other) == empty
    user.cli("codex", "restore", FORK, "--to", other, "--apply")
    for place in (home, other):
        with rollout(place, FORK).open("a", encoding="utf-8") as file:
            file.write(json.dumps({"type": "event_msg", "payload": {"type": "note", "in": str(place)}}) + "\n")
    diverged = state(other)
    assert "diverged" in user.attempt("codex", "restore", FORK, "--to", other, "--apply", "--force-active").out
    user.cli("codex", "rollback", "--apply", "--force-active")
    assert state(other) == diverged


def test_threads_are_found_by_any_column_or_their_text(user, home):
    for text, thread in [("staging shop", ARCHIVED), (COMPRESSED[:13], COMPRESSED), ("currency", COMPRESSED)]:
        assert thread in [row["id"] for row in user.json("codex", "search", text)]
    assert [row["provider"] for row in user.json("codex", "list", "--provider", "relay")] == ["relay"]
    shown = user.json("codex", "show", COMPRESSED[:13])
    assert (shown["provider"], shown["turns"][0]["text"]) == ("acme", "Which currency do we use?")
    assert "Euros" in user.cli("codex", "bridge", COMPRESSED)
    assert "Euros" in user.cli("codex", "export", COMPRESSED)


def indexed_path(home, thread):
    return sql(home / "state_5.sqlite", "SELECT rollout_path FROM threads WHERE id = ?", thread)[0][0]


def add_turn(path):
    with path.open("ab") as file:
        file.write(b'{"ordinal":900,"type":"event_msg","payload":{"type":"task_started"}}\n')
    os.utime(path, (1e9, 1e9))


def test_restore_takes_over_a_row_that_points_into_the_source(user, home):
    other = make_home(user.root / "other", "openai", index=False)
    shutil.copy(home / "state_5.sqlite", other)
    before = state(other)
    user.cli("codex", "restore", PLAIN, "--to", other, "--apply")
    assert (indexed_path(other, PLAIN), provider_of(other, PLAIN)) == (str(rollout(other, PLAIN)), {"openai"})
    user.cli("codex", "rollback", "--apply")
    assert state(other) == before


def test_rollback_keeps_a_copy_whose_source_is_gone(user, home):
    other = make_home(user.root / "other", "openai")
    user.cli("codex", "restore", FORK, "--to", other, "--apply")
    restored = state(other)
    rollout(home, FORK).unlink()
    user.cli("codex", "rollback", "--apply")
    assert state(other) == restored


def test_rollback_never_points_the_index_away_from_later_turns(user, home):
    other = shutil.copytree(home, user.root / "other")
    user.cli("codex", "reindex", "--home", other, "--apply")
    add_turn(rollout(other, PLAIN))
    user.cli("codex", "rollback", "--apply")
    assert indexed_path(other, PLAIN) == str(rollout(other, PLAIN))
    assert indexed_path(other, LEGACY) == str(rollout(home, LEGACY))


def test_reindex_says_when_the_file_that_it_turns_away_from_has_more(user, home):
    other = shutil.copytree(home, user.root / "other")
    add_turn(rollout(home, PLAIN))
    warnings = user.json("codex", "reindex", "--home", other)["warnings"]
    assert [threads for warning, threads in warnings.items() if "longer file" in warning] == [[PLAIN]]


def test_of_two_files_of_one_thread_the_indexed_one_counts(user, home):
    used = rollout(home, ARCHIVED)
    shutil.copy2(used, home / "sessions")
    add_turn(used)
    user.cli("codex", "retag", ARCHIVED, "--apply")
    assert indexed_path(home, ARCHIVED) == str(used)
    assert json.loads(lines(used)[0])["payload"]["model_provider"] == "corp"


def test_writes_to_one_thread_are_rolled_back_latest_first(user, home):
    first, second = (
        user.json("codex", "retag", PLAIN, "--provider", name, "--apply")["backup"] for name in ("one", "two")
    )
    assert f"{second} changed the same threads" in user.fails("codex", "rollback", first, "--apply")
    for backup in (second, first):
        assert str(home) in user.cli("codex", "rollback", backup, "--apply")
    assert provider_of(home, PLAIN) == {"acme"}


def test_a_backup_goes_after_thirty_days(user, home):
    user.cli("codex", "retag", PLAIN, "--apply")
    for days, left in [(29, 2), (31, 0)]:
        user.now = datetime.now(UTC) + timedelta(days)
        user.cli("nightly")
        assert len(list((user.home / "codex-backups").iterdir())) == len(user.json("codex", "backups")) == left


def test_restoring_all_leaves_no_subagent_behind(user, home):
    target = make_home(user.root / "new", "a-much-longer-name")
    user.cli("codex", "restore", "--all", "--to", target, "--apply")
    assert provider_of(target, SUBAGENT) == {"acme"}
    assert lines(rollout(target, SUBAGENT)) == lines(rollout(home, SUBAGENT))
    assert user.json("codex", "restore", "--all", "--to", target, "--force-active")["refused"] == {}


def test_a_row_may_name_the_compressed_file(user, home):
    sql(
        home / "state_5.sqlite",
        "UPDATE threads SET rollout_path = ? WHERE id = ?",
        str(rollout(home, COMPRESSED)),
        COMPRESSED,
    )
    assert user.json("codex", "reindex")["steps"] == []


@pytest.mark.parametrize("command", ["bridge", "export"])
def test_a_fork_is_passed_on_with_the_turns_that_it_began_with(user, home, command):
    text = user.cli("codex", command, FORK)
    original, own = (user.json("codex", "show", thread)["turns"][0]["text"] for thread in (PLAIN, FORK))
    assert f"fork of session {PLAIN}" in text
    assert text.rindex(original) < text.rindex(own)


def test_with_a_damaged_backup_rollback_retags_back(user, home):
    backup = user.json("codex", "retag", PLAIN, "--apply")["backup"]
    (saved,) = (user.home / "codex-backups" / backup).glob("?" * 64)
    saved.write_bytes(b"damaged")
    user.cli("codex", "rollback", "--apply")
    assert provider_of(home, PLAIN) == {"acme"}


def test_rollback_follows_no_link_that_has_replaced_a_database(user, home):
    user.cli("codex", "retag", PLAIN, "--apply")
    outside = (home / "state_5.sqlite").rename(user.root / "outside.sqlite")
    (home / "state_5.sqlite").symlink_to(outside)
    before = outside.read_bytes()
    assert "link" in user.fails("codex", "rollback", "--apply")
    assert outside.read_bytes() == before


class Killed(BaseException):
    pass


@pytest.mark.parametrize("command", ["retag", "restore", "rollback"])
@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), Killed()], ids=["failure", "kill"])
def test_a_fault_at_any_write_step_loses_nothing(user, home, monkeypatch, command, fault):
    other = make_home(user.root / "other", "openai")
    before = state(home), state(other)
    write = (
        ["codex", "restore", FORK, "--to", other, "--apply"]
        if command == "restore"
        else ["codex", "retag", REVERTED, COMPRESSED, "--apply"]
    )
    for step in range(1, 200):
        if command == "rollback":
            user.cli(*write)
        calls = [0]

        def faulty(real, step=step, calls=calls):
            def call(*arguments, **options):
                calls[0] += 1
                # Nothing works after a kill, not even cleaning up.
                if calls[0] == step or (calls[0] > step and isinstance(fault, Killed)):
                    raise fault
                return real(*arguments, **options)

            return call

        with monkeypatch.context() as patched, suppress(Killed):
            for module, name in [(os, "replace"), (os, "fsync"), (os, "utime"), (sqlite3, "connect")]:
                patched.setattr(module, name, faulty(getattr(module, name)))
            user.attempt(*(["codex", "rollback", "--apply"] if command == "rollback" else write))
        latest = user.json("codex", "backups")[0]
        if latest["state"] == "applied" and latest["command"] != "reindex":
            assert command == "rollback" or "0 threads to change" in user.cli(*write[:-1]), step
            user.cli("codex", "rollback", latest["id"], "--apply")
        assert (state(home), state(other)) == before, step
        if calls[0] < step:
            break
    assert 10 < step < 199


def test_a_rollback_whose_old_name_no_longer_fits_changes_nothing_and_blocks_nothing(user, home):
    user.cli("codex", "retag", PLAIN, "--provider", "x", "--apply")
    first, *rest = lines(path := rollout(home, PLAIN))
    record = json.loads(first)
    record["payload"].pop("session_id", None)
    path.write_bytes(b"".join([json.dumps(record, separators=(",", ":")).encode(), b"\n", *rest]))
    os.utime(path, (1e9, 1e9))
    before = state(home)
    assert "does not fit" in user.fails("codex", "rollback", "--apply")
    assert state(home) == before
    assert [backup["state"] for backup in user.json("codex", "backups")] == ["applied", "applied"]

"""Transcripts that the real clients wrote, against what the scripted model said and billed."""

import json
import os
import random
import shutil
from collections import Counter

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.support.harness import RECORDED, SHARED
from tests.support.recorded import install

SOURCES = [pytest.param(RECORDED, id="fixtures"), pytest.param(SHARED / "transcripts/recorded", id="uncut")]


def expected(client):
    return json.loads((RECORDED / f"{client}-expected.json").read_bytes())


def texts(session, **wanted):
    return [turn["text"] for turn in session["turns"] if wanted.items() <= turn.items()]


def prompts(session, **wanted):
    """Most were recorded by headless runs."""
    asked = [turn for turn in session["turns"] if turn["role"] == "user" or turn["kind"] == "headless"]
    return texts({"turns": [turn for turn in asked if turn["kind"] != "command"]}, **wanted)


def claude_tokens(*sessions):
    names = {
        "messages": "responses",
        "cache_creation_input_tokens": "cache_write_tokens",
        "cache_read_input_tokens": "cache_read_tokens",
    }
    names |= {"input_tokens": "input_tokens", "output_tokens": "output_tokens"}
    return {theirs: sum(session["tokens"][ours] for session in sessions) for theirs, ours in names.items()}


def check_claude(user):
    for name, want in expected("claude")["sessions"].items():
        got = user.json("sessions", "show", name)
        assert prompts(got) == want["human_prompts"], want["label"]
        commands = [turn["text"] for turn in got["turns"] if "command" in (turn["role"], turn["kind"])]
        assert commands == want["commands"]
        assert texts(got, final=True) == want["final_assistant_texts"]
        assert set(want["interrupted_assistant_texts"]) <= set(texts(got, role="assistant", final=False))
        assert (got["tools"], claude_tokens(got)) == (want["tool_counts"], want["tokens"])
        subagents = [user.json("sessions", "show", subagent["id"]) for subagent in got["subagents"]]
        assert sorted(text for s in subagents for text in texts(s, role="brief")) == sorted(
            want["subagents"]["prompts"]
        )
        assert sorted(text for s in subagents for text in texts(s, final=True)) == sorted(
            want["subagents"]["final_texts"]
        )
        assert sum((Counter(s["tools"]) for s in subagents), Counter()) == want["subagents"]["tool_counts"]
        assert claude_tokens(*subagents) == want["subagents"]["tokens"]


def check_codex(user):
    for name, want in expected("codex")["sessions"].items():
        got = user.json("sessions", "show", name)
        assert prompts(got) == want["prompts"], want["label"]
        assert prompts(got, undone=True) == want.get("undone_prompts", [])
        assert texts(got, final=True) == want["final_answers"]
        assert texts(got, role="assistant", final=False, kind=None) == want["commentary"]
        assert texts(got, role="command") == ["!" + command for command in want.get("user_shell_commands", [])]
        assert (got["tools"], got["nested_tools"], got["parent"]) == (
            want["tools"],
            want.get("nested_tools", {}),
            want.get("parent"),
        )
        if want["cli_version"] != "0.29.0":  # It records no tokens.
            tokens = got["tokens"]
            assert tokens["input_tokens"] + tokens["cache_read_tokens"] == want["tokens"]["input_tokens"]
            assert tokens["cache_read_tokens"] == want["tokens"]["cached_input_tokens"]
            assert (tokens["responses"], tokens["output_tokens"]) == (
                want["tokens"]["responses"],
                want["tokens"]["output_tokens"],
            )


@pytest.mark.parametrize("source", SOURCES)
def test_prompts_answers_tools_and_tokens_match(user, source):
    install(user, source)
    check_claude(user)
    check_codex(user)
    codex = sum(
        s["tokens"]["output_tokens"] for s in expected("codex")["sessions"].values() if s["cli_version"] != "0.29.0"
    )
    status = user.json("status")
    assert status["output_tokens"] == expected("claude")["all_jsonl_tokens"]["output_tokens"] + codex
    [(headless,)] = user.sql("SELECT count(*) FROM turns WHERE kind = 'headless'")
    assert (status["prompts"] + headless, status["skipped_lines"]) == (56, 0)


@pytest.mark.parametrize("source", SOURCES)
def test_migrated_rollouts_merge_and_keep_their_turn_ids(user, source):
    install(user, source)
    user.cli("ingest")
    before, ids = user.history(), user.sql("SELECT id, key FROM turns ORDER BY id")
    for migrated in (source / "codex-migrated").rglob("*.jsonl"):
        target = user.codex_home / migrated.relative_to(source / "codex-migrated")
        times = target.stat()
        target.write_bytes(migrated.read_bytes())
        os.utime(target, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert user.json("ingest")["files_read"] == 5
    assert user.history() == before
    assert user.sql("SELECT id, key FROM turns ORDER BY id") == ids
    check_codex(user)


def test_migrated_rollouts_alone_lack_only_the_rolled_back_turn(user):
    shutil.copytree(RECORDED / "codex-migrated", user.codex_home)
    for path in user.codex_home.rglob("*.jsonl"):
        want = expected("codex")["sessions"][path.stem[-36:]]
        got = user.json("sessions", "show", path.stem[-36:])
        assert prompts(got) == [p for p in want["prompts"] if p not in want.get("undone_prompts", [])]
        assert got["tools"] == want["tools"]


def test_a_second_run_and_a_full_one_add_nothing(user):
    install(user)
    assert user.json("ingest")["new_turns"] == 138
    before = user.history()
    assert user.json("ingest")["files_read"] == 0
    assert user.json("ingest", "--full")["new_turns"] == 0
    assert user.history() == before


@pytest.mark.parametrize("backwards", [False, True])
def test_forks_and_reverts_come_out_the_same_in_any_order_of_files(user, backwards):
    install(user)
    paths = [path for home in (user.claude_home, user.codex_home) for path in sorted(home.rglob("*.jsonl*"))]
    for path in reversed(paths) if backwards else paths:
        user.cli("ingest", "--file", path)
    check_claude(user)
    check_codex(user)


def test_cutting_files_at_any_bytes_gives_the_same_store(new_user):
    whole = new_user()
    install(whole)
    whole.cli("ingest")
    files = [path for path in sorted(RECORDED.rglob("*.jsonl")) if "migrated" not in str(path)]

    @settings(max_examples=12, phases=[Phase.generate])
    @given(st.integers())
    def check(seed):
        chance = random.Random(seed)
        stepwise = new_user()
        install(stepwise)
        cuts = {path: [*sorted(chance.randint(0, path.stat().st_size) for _ in range(7)), None] for path in files}
        for step in range(8):
            for path, ends in cuts.items():
                (stepwise.root / path.relative_to(RECORDED)).write_bytes(path.read_bytes()[: ends[step]])
            stepwise.cli("ingest")
        assert stepwise.history() == whole.history()
        assert stepwise.json("status")["skipped_lines"] == 0
        stepwise.close()

    check()


def test_the_card_reports_activity_from_every_generation(user):
    install(user)
    shop = user.json("card", "2027-01-02")["card"]["facts"]["projects"][0]
    fixed = ["cart", "coupon", "voucher", "rebate", "discount", "tax"]
    assert {file["path"] for file in shop["files"]} == {f"{name}.py" for name in fixed} | {"NOTES.md"}
    assert [commit["sha"] for commit in shop["commits"]] == [
        "f479db0",
        "7c87b9a",
        "d18f906",
        "fd883fc",
        "89ae521",
        "0c33339",
    ]
    assert [test["state"] for test in shop["tests"]] == ["fixed"] * 6
    assert "Add discount codes" in [step["text"] for step in shop["open_steps"]]
    assert "Fix cart total" not in [step["text"] for step in shop["open_steps"]]
    assert not [
        request for request in shop["requests"] if "trolley" in request["text"] or "cashback" in request["text"]
    ]


def test_other_peoples_transcripts_ingest_whole(user):
    public = SHARED / "transcripts/public"
    if not public.exists():
        pytest.skip("the shared transcripts are not beside this checkout")
    user.configure(CLAUDE_CONFIG_DIR=public / "claude-code-log")
    first = user.json("ingest")
    assert first["new_turns"] > 300
    assert first["skipped_lines"] == 0
    assert user.json("ingest", "--file", public / "agent-sessions/small.jsonl")["new_turns"] >= 2
    assert user.json("ingest", "--full")["new_turns"] == 0

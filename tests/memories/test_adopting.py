"""Instruction files and the clients' own memories become candidates."""

import os
import sqlite3
from contextlib import closing

import pytest

from memory_core.memories.native.findings import NativeMemory, codex_memories
from memory_core.memories.native.statements import statements
from tests.support.harness import MONDAY, repository

RULES = """\
# CLAUDE.md

This file provides guidance to Claude Code when working with code in this repository.

@docs/style.md

## Rules

- Ask before adding
  a dependency.

## Never

- push to main

## Architecture

The API lives in `shop/api`.

```sh
- make serve
```
"""
SUMMARY = """\
thread_id: {thread}
updated_at: 2026-03-04T10:00:00+00:00
rollout_path: /home/dev/.codex/sessions/rollout.jsonl
cwd: {cwd}

# Moved prices to cents

## Task 1: Prices

Outcome: success

Preference signals:
- The user wants a plan before a migration.
Key steps:
- Read cart.py.

Reusable knowledge:
- Prices are integer cents.

Failures and how to do differently:
- Floats lost a cent on refunds.
"""
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    os.utime(path, (MONDAY.timestamp(),) * 2)
    return path


def offered(user):
    return {(c["note_type"] or c["kind"], c["project"], c["description"]) for c in user.json("candidates", "list")}


def decide(user, verb, description, project=None):
    listed = user.json("candidates", "list")
    [found] = [c["id"] for c in listed if (c["description"], c["project"]) == (description, project)]
    user.cli("candidates", verb, found)


def claude_notes(user, cwd):
    session = user.claude(cwd).ask("Fix the cart").say("Fixed.").save()
    folder = session.path.parent / "memory"
    write(folder / "MEMORY.md", "# Memory\n\n- [Mocks](mocks.md) — no mocks\n- Staging resets on Mondays\n")
    write(
        folder / "mocks.md",
        "---\nname: a: b\ntype: feedback\n---\nTest on a real database.\n\n**Why:** mocks hid a bug.\n",
    )
    write(
        folder / "freeze.md",
        "---\nname: freeze\nmetadata:\n  node_type: memory\n  type: project\n---\nMerges stop in May.\n",
    )
    return session, folder


def live_database(path, *rows):
    """Stays open, so that its rows are only in the -wal file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path, isolation_level=None)
    connection.execute("PRAGMA journal_mode = wal")
    connection.execute("CREATE TABLE stage1_outputs (thread_id, source_updated_at, raw_memory, rollout_summary)")
    connection.executemany(f"INSERT INTO stage1_outputs VALUES (?, {int(MONDAY.timestamp())}, ?, ?)", rows)
    return closing(connection)


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("# Shop\n## Web\n### Tests\n- Use vitest\n## Git\n- Rebase", ["Web: Tests: Use vitest", "Git: Rebase"]),
        ("- **Python**:\n  - use uv\n  - no pip", ["Python: use uv", "Python: no pip"]),
        ("- Keep commits small.\n  - except renames", ["Keep commits small.", "Keep commits small: except renames"]),
        ("-\xa0Python:\n\xa0\xa0-\xa0use\xa0uv", ["Python: use uv"]),
        ("To release:\n\n1. tag\n2. publish", ["To release: 1. tag 2. publish"]),
        ("1. Be brief.\n2. Be kind.", ["Be brief.", "Be kind."]),
        ("Run the tests with:\n```\npytest\n```", []),
        ("Always lint before you commit:\n```\nruff\n```", ["Always lint before you commit"]),
        ("<important>\nNever force-push.\n</important>\n\n<!-- Old\n\nrule -->", ["Never force-push."]),
        ("| Task | Command |\n|-|-|\n| Lint | `ruff` |", ["Task: Lint; Command: `ruff`"]),
        ("- [Style](docs/style.md): how we write\n- [Top](#top)\n\n## Empty", []),
        ("Follow [the guide](guide.md) for `List<T>`.", ["Follow [the guide](guide.md) for `List<T>`."]),
        ("## 禁止\n- 提交密钥\n## Стиль\n- Пиши кратко", ["禁止: 提交密钥", "Стиль: Пиши кратко"]),
    ],
)
def test_each_statement_stands_alone(markdown, expected):
    assert [item.text for item in statements(markdown)] == expected


def test_a_repositorys_file_gives_its_own_rules_and_facts_but_not_our_block(user):
    user.folder = repository(user.root / "shop")
    path = write(user.folder / "AGENTS.md", RULES)
    user.cli("setup", "--project", "--yes")
    assert "context_resume" in path.read_text(encoding="utf-8")
    os.utime(path, (MONDAY.timestamp(),) * 2)
    assert "Offered 3 new candidates" in user.cli("import", path)
    assert offered(user) == {
        ("preference", "shop", "Ask before adding a dependency."),
        ("preference", "shop", "Never: push to main"),
        ("fact", "shop", "Architecture: The API lives in `shop/api`."),
    }
    first = user.json("candidates", "list")[0]
    assert first["source"] == f"an import of {os.path.join('~', 'shop', 'AGENTS.md')}"
    assert [item["date"] for item in first["evidence"]] == ["2026-03-02"]
    assert user.sql("SELECT content FROM memories UNION SELECT content FROM notes") == []


def test_one_rule_in_two_repositories_is_accepted_for_each_alone(user):
    for name in ("shop", "blog"):
        user.cli("import", write(repository(user.root / name) / "CLAUDE.md", "- Use tabs"))
    decide(user, "confirm", "Use tabs", "shop")
    assert user.sql("SELECT name FROM memories JOIN projects p ON p.id = project_id") == [("shop",)]
    assert offered(user) == {("preference", "blog", "Use tabs")}


def test_a_subfolders_rules_name_it_and_project_overrides_the_place(user):
    shop = repository(user.root / "shop")
    user.cli("import", write(shop / "web/CLAUDE.md", "- Use pnpm"))
    user.cli("import", write(shop / "CLAUDE.md", "- Be brief"), "--project", "all")
    user.cli("import", write(user.root / "loose.md", "- Use tabs"), "--project", "shop")
    assert offered(user) == {
        ("preference", "shop", "web/: Use pnpm"),
        ("preference", None, "Be brief"),
        ("preference", "shop", "Use tabs"),
    }
    decide(user, "confirm", "Use tabs", "shop")
    assert user.sql("SELECT project_id IS NOT NULL FROM memories") == [(True,)]


def test_repeating_adds_nothing_and_brings_back_nothing(user):
    path = write(user.claude_home / "CLAUDE.md", "- Be brief\n- Use tabs\n- Use emoji\n")
    user.cli("import", path)
    decide(user, "reject", "Use tabs")
    [(emoji,)] = user.sql("SELECT id FROM candidates WHERE description = 'Use emoji'")
    user.cli("forget", f"candidate {emoji}", "--yes")
    before = user.json("candidates", "list")
    path.touch()
    user.claude().ask("Fix the cart").say("Fixed.").save()
    assert "0 new, 2 offered before, 1 forgotten" in user.cli("import", path)
    assert user.json("candidates", "list") == before


def test_what_memory_says_is_skipped_but_its_opposite_is_not(user):
    for content in ("Use uv.", "Squash commits"):
        user.tool("upsert_preference", content=content)
    user.folder = repository(user.root / "shop")
    user.cli("remember", "--type", "decision", "Money is cents")
    assert "0 new, 1 already in memory" in user.cli("import", write(user.folder / "CLAUDE.md", "Money is cents."))
    user.cli("import", write(user.codex_home / "AGENTS.md", "## Python\n- Use uv\n## Don't\n- squash commits\n"))
    assert offered(user) == {("preference", None, "Don't: squash commits")}


def test_secrets_and_private_spans_are_not_stored(user):
    text = f"- Deploy with {TOKEN} only\n\n<private>\n\n- My salary is low\n\n</private>\n"
    user.cli("import", write(user.claude_home / "CLAUDE.md", text))
    stored = user.everything_stored()
    assert "Deploy with" in stored and TOKEN not in stored and "salary" not in stored


def test_claude_notes_belong_to_their_sessions_project_even_when_the_transcripts_are_gone(user):
    session, folder = claude_notes(user, "/home/dev/my.web-shop")
    user.cli("ingest")
    session.path.unlink()
    user.cli("import", folder)
    assert offered(user) == {
        ("preference", "my.web-shop", "Test on a real database.\n**Why:** mocks hid a bug."),
        ("fact", "my.web-shop", "Merges stop in May."),
        ("fact", "my.web-shop", "Staging resets on Mondays"),
    }


def test_notes_without_sessions_wait_for_a_project(user):
    note = write(user.claude_home / "projects/-home-dev-shop/memory/old.md", "Staging resets on Mondays")
    assert "1 of no known project" in user.cli("import", note)
    user.cli("import", note, "--project", repository(user.root / "shop"))
    assert offered(user) == {("fact", "shop", "Staging resets on Mondays")}


@pytest.mark.parametrize("read_before", [False, True])
def test_excluded_projects_give_nothing(user, read_before):
    user.folder = repository(user.root / "secret")
    write(user.folder / "CLAUDE.md", RULES)
    claude_notes(user, user.folder)
    write(user.codex_home / "memories_v2/rollout_summaries/a.md", SUMMARY.format(thread="t1", cwd=user.folder))
    if read_before:
        user.cli("ingest")
    user.configure('exclude = ["secret"]')
    assert "Offered 0 new candidates from 5 files" in user.cli("import", "--native")
    assert offered(user) == set()


def test_a_forgotten_sessions_summary_stays_out(user):
    session = user.codex().ask("Move prices to cents").say("Done.").save()
    write(user.codex_home / "memories/rollout_summaries/a.md", SUMMARY.format(thread=session.id, cwd=session.cwd))
    user.cli("ingest")
    user.cli("forget", f"session {session.id}", "--yes")
    assert "0 new, 3 forgotten" in user.cli("import", user.codex_home)


def test_native_finds_every_source_and_changes_no_file(user):
    user.folder = repository(user.root / "blog")
    write(user.folder / ".claude/CLAUDE.md", "- Use tabs")
    write(user.claude_home / "CLAUDE.md", "- Be brief")
    write(user.codex_home / "AGENTS.md", "- Replaced by the override")
    write(user.codex_home / "AGENTS.override.md", "- Be kind")
    write(user.codex_home / "memories_v2/rollout_summaries/a.md", SUMMARY.format(thread="t1", cwd="/home/dev/shop"))
    write(
        user.codex_home / "memories_v2/memory_summary.md",
        "v1\n## User preferences\n- Reply in Russian\n## What's in Memory\n### shop\n- prices, cents\n",
    )
    thread = user.codex("/home/dev/wiki").ask("Add search").say("Added.").save().id
    with live_database(user.root / "live.sqlite", (thread, "Search uses trigrams.", "")):
        for suffix in ("", "-wal"):
            (user.codex_home / f"memories_v2_1.sqlite{suffix}").write_bytes(
                (user.root / f"live.sqlite{suffix}").read_bytes()
            )

    def files():
        tops = (user.claude_home, user.codex_home, user.folder)
        return {p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for top in tops for p in top.rglob("*")}

    before = files()
    user.cli("import", "--native")
    assert files() == before
    assert offered(user) == {
        ("preference", "blog", "Use tabs"),
        ("preference", None, "Be brief"),
        ("preference", None, "Be kind"),
        ("preference", None, "Reply in Russian"),
        ("preference", "shop", "The user wants a plan before a migration."),
        ("fact", "shop", "Prices are integer cents."),
        ("failed_attempt", "shop", "Floats lost a cent on refunds."),
        ("fact", "wiki", "Search uses trigrams."),
    }


def test_a_consolidated_thread_is_taken_once(user):
    folder = user.codex_home / "memories"
    write(folder / "rollout_summaries/a.md", SUMMARY.format(thread="t1", cwd="/home/dev/shop"))
    write(
        folder / "MEMORY.md",
        "# Task Group: Prices\nscope: money\napplies_to: cwd=/home/dev/shop; reuse_rule=always\n\n## Task 1: Cents\n\n"
        "### rollout_summary_files\n\n- rollout_summaries/a.md (updated_at=2026-03-04T10:00:00+00:00, thread_id=t1)\n\n"
        "## Reusable knowledge\n\n- Money is kept in cents [Task 1]\n",
    )
    user.cli("import", folder)
    assert offered(user) == {("fact", "shop", "Money is kept in cents")}
    assert user.json("candidates", "list")[0]["evidence"][0]["date"] == "2026-03-04"


def test_codex_memories_joins_files_and_databases_by_thread(tmp_path):
    write(tmp_path / "memories/rollout_summaries/a.md", "thread_id: t1\ncwd: /home/dev/shop\n\nMoved to cents.\n")
    write(tmp_path / "memories/raw_memories.md", "# Raw\n\n## Thread `t1`\ncwd: /home/dev/shop\n\nCents.\n")
    write(tmp_path / "memories_1.sqlite", "not a database")
    write(tmp_path / "config.toml", 'sqlite_home = "state"')
    with live_database(tmp_path / "state/memories_v2_1.sqlite", ("t2", "Trigrams.", "Added search.")):
        assert codex_memories(tmp_path) == {
            "t1": NativeMemory("Moved to cents.", "Cents."),
            "t2": NativeMemory("Added search.", "Trigrams."),
        }


def test_a_bad_file_is_named_and_hides_no_other(user):
    bad = write(user.codex_home / "memories_1.sqlite", "not a database")
    write(user.claude_home / "CLAUDE.md", "- Be brief")
    assert "memories_1.sqlite cannot be read" in user.attempt("import", "--native").err
    assert offered(user) == {("preference", None, "Be brief")}
    assert "cannot be read" in user.fails("import", bad)
    (user.root / "wide.md").write_text("- Be brief", encoding="utf-16")
    assert "not UTF-8" in user.fails("import", user.root / "wide.md")
    assert "no file or folder" in user.fails("import", user.root / "missing.md")
    assert "Leave out --project" in user.fails("import", user.codex_home, "--project", "all")
    assert "--native" in user.fails("import")

"""Codex homes to rescue threads in."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

from ingest.sources.jsonl.files import open_transcript
from tests.support.harness import RECORDED

PLAIN, FORK = "01a2d545-586d-7c13-ac91-2e02f4590e24", "01a2d545-74ba-7070-9a08-7ad2c90958b8"
ARCHIVED, ENCRYPTED = "01a2d545-8e9a-7a72-96d3-721958170de5", "01a2d545-7e38-7443-a869-f15ce37c3d2a"


SCHEMA = """PRAGMA journal_mode = WAL; CREATE TABLE threads (id TEXT PRIMARY KEY, rollout_path TEXT NOT NULL,
    created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL, source TEXT NOT NULL, model_provider TEXT NOT NULL,
    cwd TEXT NOT NULL, title TEXT NOT NULL, sandbox_policy TEXT NOT NULL, approval_mode TEXT NOT NULL,
    archived INTEGER NOT NULL DEFAULT 0, model TEXT, preview TEXT NOT NULL DEFAULT '', name TEXT)"""


def sql(database, statement, *values):
    with closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def make_home(path, provider, *, index=True):
    path.mkdir(exist_ok=True)
    (path / "config.toml").write_text(
        f'model_provider = "{provider}"\n[model_providers.{provider}]\n', encoding="utf-8"
    )
    if index:
        with closing(sqlite3.connect(path / "state_5.sqlite")) as connection:
            connection.executescript(SCHEMA)
    return path


def fill_home(user):
    """Recorded threads, indexed, a day old, under a provider that is no longer the configured one."""
    shutil.copytree(RECORDED / "codex", user.codex_home)
    for path in user.codex_home.rglob("*.jsonl*"):
        os.utime(path, (1e9, 1e9))
    make_home(user.codex_home, "corp")
    user.cli("codex", "reindex", "--apply")
    return user.codex_home


def state(home):
    files = {
        str(p.relative_to(home)): (p.read_bytes(), p.stat().st_mtime_ns)
        for p in home.rglob("*")
        if p.is_file() and ".sqlite" not in p.name
    }
    return files, [
        sql(database, "SELECT * FROM threads ORDER BY id") for database in sorted(home.rglob("state_*.sqlite"))
    ]


def rollout(home, thread):
    return sorted(home.rglob(f"*{thread}*.jsonl*"))[-1]


def lines(path):
    with open_transcript(str(path)) as file:
        return list(file)


def provider_of(home, thread):
    [(indexed,)] = sql(home / "state_5.sqlite", "SELECT model_provider FROM threads WHERE id = ?", thread)
    return {indexed, json.loads(lines(rollout(home, thread))[0])["payload"]["model_provider"]}

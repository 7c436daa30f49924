"""Kills an ingest, the service and Postgres at seeded random points, and compares the store with a clean run's."""

import json
import random
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from eval import corpus
from eval.faults.killing import Killer, wait_until
from eval.faults.work import Agent, growing
from eval.inputs import Inputs
from eval.results import Figure
from eval.sandbox import Sandbox, sandbox

Snapshot = dict[str, Counter[str]]

_QUERIES = 30
_EXPLANATIONS = ("the memory service stopped before it answered", "The database is not available")
_OF_A_TURN = """SELECT (to_jsonb(x) - '{{id,session_id,turn_id}}'::text[])::text, s.name, t.key
                FROM {} x LEFT JOIN sessions s ON s.id = x.session_id LEFT JOIN turns t ON t.id = x.turn_id"""
_TABLES = {
    "sessions": """SELECT (to_jsonb(x) - '{id,project_id}'::text[])::text, p.name
                   FROM sessions x LEFT JOIN projects p ON p.id = x.project_id""",
    "turns": """SELECT (to_jsonb(x) - '{id,session_id}'::text[])::text, s.name
                FROM turns x LEFT JOIN sessions s ON s.id = x.session_id""",
    "calls": _OF_A_TURN.format("calls"),
    "usage": _OF_A_TURN.format("usage"),
}
"""Without the ids, which depend on the order of reading."""


@dataclass(frozen=True)
class Plan:
    during_ingest: Mapping[str, int]
    during_service: Mapping[str, int]
    """How often each is killed."""
    megabytes: float
    seed: int = 1


def run(inputs: Inputs) -> Iterator[Figure]:
    return trial(Plan({"ingest": 70, "postgres": 20}, {"service": 50, "postgres": 60}, megabytes=40))


def trial(plan: Plan) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="memcore-eval-") as folder:
        source = Path(folder)
        corpus.generate(source / "claude", source / "codex", megabytes=plan.megabytes, seed=plan.seed)
        with sandbox(model=False) as box:
            box.copy_transcripts(source, box.root)
            clean = _snapshot(box, plan.seed)
        with sandbox(model=False) as box:
            killer, agent = _suffer(box, source, plan)
            yield from _kill_figures(killer, agent)
            yield from _write_figures(agent, box)
            yield _store_figure(clean, _snapshot(box, plan.seed))


def _suffer(box: Sandbox, source: Path, plan: Plan) -> tuple[Killer, Agent]:
    chance, agent = random.Random(plan.seed), Agent()
    first, second = (
        chance.sample(list(kills), sum(kills.values()), counts=kills.values())
        for kills in (plan.during_ingest, plan.during_service)
    )
    growth = growing(source, box.root, len(first) + len(second), chance)
    with closing(Killer(box.core.settings.home, chance)) as killer:
        box.cli("status")
        box.core.db.close()
        for victim in first:
            next(growth)
            killer.during_ingest(victim)
        with agent.writing(box):
            for victim in second:
                _await_recovery(agent)
                next(growth)
                killer.during_service(victim)
            _await_recovery(agent)
    return killer, agent


def _await_recovery(agent: Agent) -> None:
    """Two answers, since one may have been on its way at the kill."""
    wanted = len(agent.acknowledged) + 2
    wait_until(lambda: len(agent.acknowledged) >= wanted, "writes to succeed again")


def _snapshot(box: Sandbox, seed: int) -> Snapshot:
    box.cli("ingest")
    author = corpus.Author(seed)
    searches = Counter(
        f"{query}: {hit['session_id']} {hit['at']} {hit['score']:.5f}"
        for query in (author.query() for _ in range(_QUERIES))
        for hit in json.loads(box.cli("search", "--json", "--project=all", "--", query))
        if hit["kind"] == "turn"
    )
    return {table: Counter(map(str, map(tuple, box.rows(query)))) for table, query in _TABLES.items()} | {
        "search hits": searches
    }


def _store_figure(clean: Snapshot, found: Snapshot) -> Figure:
    differing = {part: ((clean[part] - found[part]) + (found[part] - clean[part])).total() for part in clean}
    size = sum(rows.total() for rows in clean.values())
    about = f"Rows, and scored hits of {_QUERIES} word searches, that only the clean store or only the other has"
    return Figure("rows_differing", sum(differing.values()), "rows", size, differing, about, at_most=0, model=None)


def _kill_figures(killer: Killer, agent: Agent) -> Iterator[Figure]:
    kills = killer.kills.total()
    yield Figure("kills", kills, "kills", kills, dict(killer.kills), "SIGKILLs, by victim", model=None)
    about = "Kills just before which Postgres showed an open transaction of the product's, by victim"
    yield Figure("kills_mid_work", killer.mid_work.total(), "kills", kills, dict(killer.mid_work), about, model=None)
    failures = {"tool calls cut off": agent.failures, "ingests cut off": killer.complaints}
    said = [text for texts in failures.values() for text in texts]
    unexplained = sum("Traceback" in text or not any(words in text for words in _EXPLANATIONS) for text in said)
    counts = {name: len(texts) for name, texts in failures.items()}
    about = "Calls and ingests that failed without saying that the service or the database had gone"
    yield Figure("unexplained", unexplained, "failures", len(said), counts, about, at_most=0, model=None)


def _write_figures(agent: Agent, box: Sandbox) -> Iterator[Figure]:
    (lost, repeated), n = agent.lost_and_repeated(box), len(agent.acknowledged)
    about = "Acknowledged memories and notes that are not stored under the id that was cited"
    yield Figure("writes_lost", lost, "writes", n, {}, about, at_most=0, model=None)
    about = "Writes, acknowledged or not, that were carried out more than once"
    yield Figure("writes_repeated", repeated, "writes", n, {}, about, at_most=0, model=None)

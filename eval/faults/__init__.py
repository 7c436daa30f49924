"""Kills an ingest, an upgrade, the service and Postgres at seeded random points, and compares with clean runs."""

import random
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from eval import corpus
from eval.faults import snapshots
from eval.faults.killing import Killer, wait_until
from eval.faults.upgrades import Upgrades
from eval.faults.work import Agent, growing
from eval.inputs import Inputs
from eval.results import Figure
from eval.sandbox import Sandbox, sandbox

_EXPLANATIONS = ("the memory service stopped before it answered", "The database is not available")
_KILLS = 200
_SHARES = ({"ingest": 0.275, "postgres": 0.075}, {"service": 0.2, "postgres": 0.25}, {"ingest": 0.12, "postgres": 0.08})


@dataclass(frozen=True)
class Plan:
    during_ingest: Mapping[str, int]
    during_service: Mapping[str, int]
    during_upgrade: Mapping[str, int]
    """How often each is killed."""
    megabytes: float
    released: Path | None = None
    seed: int = 1


def run(inputs: Inputs) -> Iterator[Figure]:
    ingest, service, upgrade = (
        {victim: max(1, round(share * (inputs.kills or _KILLS))) for victim, share in shares.items()}
        for shares in _SHARES
    )
    return trial(Plan(ingest, service, upgrade, megabytes=40, released=inputs.released))


def trial(plan: Plan) -> Iterator[Figure]:
    chance, agent = random.Random(plan.seed), Agent()
    killer = Killer(chance)
    with tempfile.TemporaryDirectory(prefix="memcore-eval-") as folder:
        source = Path(folder) / "source"
        corpus.generate(source / "claude", source / "codex", megabytes=plan.megabytes, seed=plan.seed)
        with sandbox(model=False) as box:
            box.copy_transcripts(source, box.root)
            clean = snapshots.take(box)
        with sandbox(model=False) as box, killer.aimed_at(box.core.settings.home):
            _suffer(box, source, plan, killer, agent, chance)
            yield from _write_figures(agent, box)
            yield snapshots.figure("rows_differing", [(clean, snapshots.take(box))])
        upgrades = Upgrades(source, Path(folder), killer, plan.released)
        stores = list(upgrades.suffer(_victims(plan.during_upgrade, chance)))
        yield snapshots.figure("upgraded_rows_differing", stores)
    yield from _kill_figures(killer, agent)


def _victims(kills: Mapping[str, int], chance: random.Random) -> list[str]:
    return chance.sample(list(kills), sum(kills.values()), counts=kills.values())


def _suffer(box: Sandbox, source: Path, plan: Plan, killer: Killer, agent: Agent, chance: random.Random) -> None:
    first, second = _victims(plan.during_ingest, chance), _victims(plan.during_service, chance)
    growth = growing(source, box.root, len(first) + len(second), chance)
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


def _await_recovery(agent: Agent) -> None:
    """Two answers, since one may have been on its way at the kill."""
    wanted = len(agent.acknowledged) + 2
    wait_until(lambda: len(agent.acknowledged) >= wanted, "writes to succeed again")


def _kill_figures(killer: Killer, agent: Agent) -> Iterator[Figure]:
    kills = killer.kills.total()
    yield Figure("kills", kills, "kills", kills, dict(killer.kills), "SIGKILLs, by victim", model=None)
    about = "Kills just before which Postgres showed an open transaction of the product's, by victim"
    yield Figure("kills_mid_work", killer.mid_work.total(), "kills", kills, dict(killer.mid_work), about, model=None)
    about = "Kills during an upgrade, by the stage that was unfinished just before"
    yield Figure("kills_in_upgrades", killer.stages.total(), "kills", kills, dict(killer.stages), about, model=None)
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

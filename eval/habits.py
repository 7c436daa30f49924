"""Pattern discovery on 90 invented days: with habits planted, and with none."""

import random
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from eval.inputs import Inputs
from eval.results import Figure
from eval.sandbox import START, sandbox
from memory_core.upkeep.demo.writers import ClaudeWriter, CodexWriter

PLANTED = {
    "early start": "You usually start work between",
    "drift": "You start work later than you did",
    "late nights": "You often work past 23:00",
    "tests first": "You run the tests before you commit",
    "web search": "reach for WebSearch",
    "switching": "You switch between projects",
}
_RANDOM_HISTORIES = 30


def write_days(claude: Path, codex: Path, seed: int, planted: str | None, days: range = range(-90, 0)) -> None:
    """Sessions at random hours, in random projects, with random tools; a planted habit shows on 85% of days."""
    chance = random.Random(seed)
    for number in days:
        habit = planted if chance.random() < 0.85 else None
        hours = sorted(chance.uniform(6, 24) for _ in range(5 if habit == "switching" else chance.randint(1, 3)))
        if planted == "drift" and not habit:
            hours = [7, *(hour for hour in hours if hour > 8)]
        if habit in ("early start", "drift"):
            first = 9 if habit == "early start" else 12 + number / 22
            hours = [first + chance.uniform(-0.4, 0.4), *(hour for hour in hours if hour > first + 1)]
        for place, hour in enumerate([*hours, 23.4] if habit == "late nights" else hours):
            at = START.replace(hour=0) + timedelta(days=number, hours=hour)
            project = f"/work/project-{place % 2 if habit == 'switching' else chance.randrange(3)}"
            session = (
                ClaudeWriter(claude, project, at)
                if habit == "web search" or chance.random() < 0.5
                else CodexWriter(codex, project, at)
            )
            session.ask(f"Task {number}.{place}").edit("main.py")
            if isinstance(session, ClaudeWriter):
                session.tool(
                    "WebSearch" if habit == "web search" else chance.choice(["WebSearch", "WebFetch", "Agent"]), {}, ""
                )
            if habit == "tests first" or chance.random() < 0.5:
                session.run("pytest", "1 passed in 1s")
            session.commit(f"{chance.getrandbits(28):07x}", "Change").say("Done.").save()


def _discovered(seed: int, planted: str | None) -> list[dict[str, str]]:
    with sandbox(model=False) as box:
        write_days(box.claude_home, box.codex_home, seed, planted)
        return list(box.json("candidates", "discover"))


def run(inputs: Inputs) -> Iterator[Figure]:
    found = [
        any(words in c["description"] and c["counter_evidence"] for c in _discovered(seed, habit))
        for habit, words in PLANTED.items()
        for seed in (101, 102)
    ]
    about = "Histories whose planted habit became a candidate that lists days against it."
    yield Figure(
        "planted_found", round(100 * sum(found) / len(found), 1), "%", len(found), {}, about, at_least=100, model=None
    )
    spurious = sum(len(_discovered(seed, None)) for seed in range(200, 200 + _RANDOM_HISTORIES))
    yield Figure(
        "found_in_random_days",
        spurious,
        "patterns",
        _RANDOM_HISTORIES,
        {},
        "Patterns in histories with no habit.",
        at_most=0,
        model=None,
    )

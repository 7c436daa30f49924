"""Suggested preferences: on real histories, each with a classifier fitted to the others, and on invented prompts."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from datetime import timedelta
from functools import cache, partial
from operator import add
from typing import Any
from unittest.mock import patch

from eval.inputs import Inputs, dataset
from eval.instruction_labels import Labels
from eval.packs import RELEASED, other_build
from eval.results import PRODUCT, Figure
from eval.sandbox import START, sandbox
from eval.staged import History, histories
from eval.train_instructions import MARK, Trainer
from memory_core.memories.candidates import classifier
from memory_core.upkeep.demo.writers import ClaudeWriter

_FIRST = 25
_LIST = ("candidates", "list", "--limit", "1000", "--json")
_READ = ("cli-8d87", "cli-24b3", "git-sync-fcfd", "agents-md-evaluator-cfee")
"""The histories that the word lists and the rules for pasted text were written from."""


@dataclass
class Tally:
    offered: int = 0
    right: int = 0
    wanted: int = 0
    found: int = 0

    @property
    def precision(self) -> float:
        return round(100 * self.right / max(self.offered, 1), 1)

    @property
    def recall(self) -> float:
        return round(100 * self.found / max(self.wanted, 1), 1)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(add, astuple(self), astuple(other)))

    def __str__(self) -> str:
        return f"{self.right} right of {self.offered}, {self.found} found of {self.wanted}"


def run(inputs: Inputs) -> Iterator[Figure]:
    given = histories(inputs)
    trainer, tallies = Trainer(given), dict[History, dict[str, Tally]]()
    for history in given:
        with patch.object(classifier, "fitted", cache(partial(trainer.fit, without=history.name))):
            tallies[history] = _measure(history, inputs)
    yield from _figures({history: each for history, each in tallies.items() if history.name not in _READ}, "")
    yield from _figures(tallies, "_all")
    for name, cases in _invented().items():
        tally = _on_invented(cases)
        about = f"Invented prompts that were kept out of training, each said once: {tally}."
        yield Figure(f"precision_{name}", tally.precision, "%", tally.offered, {}, about, model=None)
        yield Figure(f"recall_{name}", tally.recall, "%", tally.wanted, {}, about, model=None)


def _figures(of_histories: dict[History, dict[str, Tally]], suffix: str) -> Iterator[Figure]:
    tallies: dict[str, Tally] = defaultdict(Tally)
    for builds in of_histories.values():
        for build, tally in builds.items():
            tallies[build] += tally
    counts = "; ".join(f"{build}: {tally}" for build, tally in tallies.items())
    where = f"Model-labelled, on {', '.join(history.name for history in of_histories)}, each left out of training. {counts}."
    ours = tallies.pop(PRODUCT, Tally())
    about = f"Of each history's first {_FIRST} suggestions, those that are standing instructions. {where}"
    others = {build: tally.precision for build, tally in tallies.items()}
    yield Figure(f"precision{suffix}", ours.precision, "%", ours.offered, others, about, at_least=70, model=None)
    about = f"Of the clear standing instructions, those among their history's first {_FIRST} suggestions. {where}"
    others = {build: tally.recall for build, tally in tallies.items()}
    yield Figure(f"recall{suffix}", ours.recall, "%", ours.wanted, others, about, at_least=50, model=None)


def _measure(history: History, inputs: Inputs) -> dict[str, Tally]:
    labels = Labels(history)
    clear = {label.instruction for label in labels.all if label.clear}
    with history.ingested() as box:
        turns = [turn.text for turn in box.rows("SELECT text FROM turns WHERE role = 'user'")]
        lists = {PRODUCT: box.cli(*_LIST)}
        if inputs.released:
            with other_build(inputs.released, box.root / "released") as build:
                lists[RELEASED] = build.run(*_LIST)
    tallies = {}
    for name, listed in lists.items():
        meant = [
            {label.instruction for turn in turns for label in labels.within(turn, candidate["description"])}
            for candidate in _preferences(listed)[:_FIRST]
        ]
        tallies[name] = Tally(len(meant), sum(map(bool, meant)), len(clear), len(clear & set().union(*meant)))
    return tallies


def _preferences(listed: str) -> list[dict[str, Any]]:
    return [candidate for candidate in json.loads(listed) if candidate["kind"] == "preference"]


def _invented() -> dict[str, list[tuple[str, bool]]]:
    """Sets of prompts, with whether each holds a standing instruction."""
    sets = defaultdict(list)
    for case in dataset("prompts"):
        if case["lang"] != "en":
            sets[case["lang"]].append((case["prompt"], case["preference"]))
    for case in dataset("instructions/marked-held-out"):
        sets[f"marked_{case['language']}"].append((MARK.sub("", case["text"]), bool(MARK.search(case["text"]))))
    return sets


def _on_invented(cases: list[tuple[str, bool]]) -> Tally:
    with sandbox(model=False) as box:
        session = ClaudeWriter(box.claude_home, "/work/project", START - timedelta(days=1), pace=5)
        for prompt, _ in cases:
            session.ask(prompt)
        session.save()
        cited = {item["ref"] for candidate in _preferences(box.cli(*_LIST)) for item in candidate["evidence"]}
        turns = [f"turn {turn['id']}" for turn in box.json("sessions", "show", session.id)["turns"]]
    flagged = [standing for turn, (_, standing) in zip(turns, cases, strict=True) if turn in cited]
    wanted = sum(standing for _, standing in cases)
    return Tally(offered=len(flagged), right=sum(flagged), wanted=wanted, found=sum(flagged))

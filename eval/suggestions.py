"""Suggested preferences: on real histories that the classifier was not fitted to, and on invented prompts."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from eval.inputs import Inputs, dataset
from eval.instruction_labels import Labels
from eval.packs import RELEASED, other_build
from eval.results import PRODUCT, Figure
from eval.sandbox import START, sandbox
from eval.staged import History, histories
from memory_core.upkeep.demo.writers import ClaudeWriter

_FIRST = 25
_LIST = ("candidates", "list", "--limit", "1000", "--json")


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

    def __str__(self) -> str:
        return f"{self.right} right of {self.offered}, {self.found} found of {self.wanted}"


def run(inputs: Inputs) -> Iterator[Figure]:
    tallies: dict[str, Tally] = defaultdict(Tally)
    given = histories(inputs)
    for history in given:
        _measure(history, inputs, tallies)
    ours = tallies.pop(PRODUCT)
    counts = "; ".join(f"{build}: {tally}" for build, tally in {PRODUCT: ours, **tallies}.items())
    where = f"Model-labelled, on {', '.join(history.name for history in given)}. {counts}."
    about = f"Of each history's first {_FIRST} suggestions, those that are standing instructions. {where}"
    others = {build: tally.precision for build, tally in tallies.items()}
    yield Figure("precision", ours.precision, "%", ours.offered, others, about, at_least=70, model=None)
    about = f"Of the clear standing instructions, those among their history's first {_FIRST} suggestions. {where}"
    others = {build: tally.recall for build, tally in tallies.items()}
    yield Figure("recall", ours.recall, "%", ours.wanted, others, about, at_least=50, model=None)
    for language in ("ru", "zh"):
        tally = _on_invented(language)
        about = f"Invented prompts that were kept out of training, each said once: {tally}."
        yield Figure(f"precision_{language}", tally.precision, "%", tally.offered, {}, about, model=None)
        yield Figure(f"recall_{language}", tally.recall, "%", tally.wanted, {}, about, model=None)


def _measure(history: History, inputs: Inputs, tallies: dict[str, Tally]) -> None:
    labels = Labels(history)
    clear = {label.instruction for label in labels.all if label.clear}
    with history.ingested() as box:
        turns = [turn.text for turn in box.rows("SELECT text FROM turns WHERE role = 'user'")]
        lists = {PRODUCT: box.cli(*_LIST)}
        if inputs.released:
            with other_build(inputs.released, box.root / "released") as build:
                lists[RELEASED] = build.run(*_LIST)
    for name, listed in lists.items():
        meant = [
            {label.instruction for turn in turns for label in labels.within(turn, candidate["description"])}
            for candidate in _preferences(listed)[:_FIRST]
        ]
        tally = tallies[name]
        tally.offered += len(meant)
        tally.right += sum(map(bool, meant))
        tally.wanted += len(clear)
        tally.found += len(clear & set().union(*meant))


def _preferences(listed: str) -> list[dict[str, Any]]:
    return [candidate for candidate in json.loads(listed) if candidate["kind"] == "preference"]


def _on_invented(language: str) -> Tally:
    cases = [case for case in dataset("prompts") if case["lang"] == language]
    with sandbox(model=False) as box:
        session = ClaudeWriter(box.claude_home, "/work/project", START - timedelta(days=1), pace=5)
        for case in cases:
            session.ask(case["prompt"])
        session.save()
        cited = {item["ref"] for candidate in _preferences(box.cli(*_LIST)) for item in candidate["evidence"]}
        turns = [f"turn {turn['id']}" for turn in box.json("sessions", "show", session.id)["turns"]]
    flagged = [case["preference"] for turn, case in zip(turns, cases, strict=True) if turn in cited]
    wanted = sum(case["preference"] for case in cases)
    return Tally(offered=len(flagged), right=sum(flagged), wanted=wanted, found=sum(flagged))

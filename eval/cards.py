"""Cards of real histories: does a day's hold what a colleague needs, and does a week's name its pull requests?"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, date, timedelta
from functools import cache

from eval.audit import deeds, transcripts
from eval.inputs import ROOT, Inputs, json_lines
from eval.metrics import holds_answer
from eval.packs import RELEASED, keep_for_judging, other_build
from eval.questions import TUNED_ON
from eval.results import PRODUCT, Figure, share
from eval.staged import History, histories

NEEDS = ROOT / "eval/data/needs/days"
WEEK_CHARACTERS = 8_000


@dataclass
class Scores:
    """Each case has a score for each build."""

    histories: list[str] = field(default_factory=list)
    needs: list[dict[str, bool]] = field(default_factory=list)
    pulls: list[dict[str, bool]] = field(default_factory=list)
    sizes: list[dict[str, int]] = field(default_factory=list)


def run(inputs: Inputs) -> Iterator[Figure]:
    groups: dict[str, Scores] = defaultdict(Scores)
    for history in histories(inputs):
        scores = groups["tuned_on" if history.home.name in TUNED_ON else "held_out"]
        scores.histories.append(history.home.name)
        with history.ingested() as box, ExitStack() as cleanup:
            builds: dict[str, Callable[..., str]] = {PRODUCT: cache(box.cli)}
            if inputs.released:
                builds[RELEASED] = cache(cleanup.enter_context(other_build(inputs.released, box.root / "released")).run)
            _score_days(history, builds, inputs, scores)
            _score_weeks(history, builds, scores)
    for group, scores in sorted(groups.items()):
        yield from _figures(group, scores)


def _score_days(history: History, builds: dict[str, Callable[..., str]], inputs: Inputs, scores: Scores) -> None:
    path = NEEDS / f"{history.home.name}.jsonl"
    for row in json_lines(path.read_bytes()) if path.exists() else []:
        cards = {name: command("card", row["day"]) for name, command in builds.items()}
        scores.sizes.append({name: len(card) for name, card in cards.items()})
        for need in row["needs"]:
            scores.needs.append({name: holds_answer(card, need["answers"]) for name, card in cards.items()})
        if inputs.texts:
            for name, card in cards.items():
                keep_for_judging(inputs.texts, name, f"{history.home.name}-{row['day']}", card)


def _pull_requests(history: History) -> dict[date, set[str]]:
    """By the Monday of their week, from the audit's reading of the raw files."""
    weeks: dict[date, set[str]] = defaultdict(set)
    for deed in deeds.pull_requests(transcripts.read(history).calls.values()):
        if deed.required:
            day = deed.call.at.astimezone(UTC).date()
            weeks[day - timedelta(day.weekday())].update(name.split()[-1] for name in deed.names)
    return weeks


def _score_weeks(history: History, builds: dict[str, Callable[..., str]], scores: Scores) -> None:
    for monday, numbers in _pull_requests(history).items():
        days = [str(monday + timedelta(offset)) for offset in range(7)]
        texts = {PRODUCT: builds[PRODUCT]("card", f"{days[0]}..{days[-1]}")}
        if RELEASED in builds:
            texts[RELEASED] = "".join(builds[RELEASED]("card", day) for day in days)
        named = {name: re.findall(r"(?:#|/pull/)(\d+)", text[:WEEK_CHARACTERS]) for name, text in texts.items()}
        scores.pulls += [{name: number in found for name, found in named.items()} for number in numbers]


def _figures(group: str, scores: Scores) -> Iterator[Figure]:
    names, held_out = ", ".join(scores.histories), group == "held_out"
    if scores.needs:
        about = f"Model-labelled needs of a colleague with an answer string in the day's card. Of {names}."
        yield share(f"{group}.needs", scores.needs, about, at_least=80 if held_out else None, model=None)
        days = len(scores.sizes)
        means = {name: round(sum(size[name] for size in scores.sizes) / days) for name in scores.sizes[0]}
        yield Figure(f"{group}.size", means.pop(PRODUCT), "characters", days, means, "Their mean.", model=None)
    if scores.pulls:
        about = (
            f"Pull requests opened, merged or reviewed whose number is in the first {WEEK_CHARACTERS:,} characters of their "
            f"week's card. For another build, of its seven days' cards in a row. Of {names}."
        )
        yield share(f"{group}.week_pull_requests", scores.pulls, about, at_least=95 if held_out else None, model=None)

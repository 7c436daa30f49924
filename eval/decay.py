"""Fading: it breaks ties for the newer memory, buries nothing relevant, and follows its formula."""

import math
import re
from collections.abc import Iterator
from datetime import timedelta

from eval.baselines import Cosine, ranked
from eval.inputs import Inputs, dataset
from eval.metrics import ahead
from eval.results import PRODUCT, Figure, share
from eval.sandbox import START, Sandbox, sandbox
from memory_core.base.errors import MemcoreError

_UNBOUNDED = "raw cosine x exp(-0.01 x days)"
_OFF_TOPIC = [
    "I water the balcony plants on Sundays.",
    "My bicycle has a dynamo light.",
    "The cat is afraid of the vacuum cleaner.",
    "I am learning to play the cello.",
    "Lentil soup is my favourite lunch.",
]


def run(inputs: Inputs) -> Iterator[Figure]:
    pairs = dataset("conflict-questions")
    yield _newer_first(list(dict.fromkeys(pair["a"] for pair in pairs)))
    yield _relevant_first({pair["a"]: pair["question"] for pair in pairs})
    yield from _formula()


def _newer_first(statements: list[str]) -> Figure:
    """One wording in both namespaces is equally relevant. Half are written newer first, so that ids tell nothing."""
    scores = []
    with sandbox() as box:
        for number, text in enumerate(statements):
            gap, ids = 1 + 9 * number, {}
            ages = (gap, 0) if number % 2 else (0, gap)
            for age, namespace, category in zip(ages, ("operational", "reflective"), ("other", "value"), strict=True):
                box.now = START - timedelta(days=age)
                ids[age] = box.remember(text, namespace=namespace, category=category, confirmed_by_user=True)
            box.now = START
            scores.append({PRODUCT: ahead(box.recall(text), ids[0], [ids[gap]]), "highest id first": ids[0] > ids[gap]})
    about = f"Of two memories with the same wording, 1 to {gap} days apart, the newer is first."
    return share("newer_first", scores, about, at_least=100)


def _relevant_first(questions: dict[str, str]) -> Figure:
    with sandbox() as box:
        old = {text: box.remember(text) for text in questions}
        box.now += timedelta(days=365)
        fresh = {box.remember(text): text for text in _OFF_TOPIC}
        plain, scores = Cosine({memory: text for text, memory in old.items()} | fresh), []
        for text, question in questions.items():
            faded = {m: c * (1 if m in fresh else math.exp(-0.01 * 365)) for m, c in plain.scores(question).items()}
            rankings = {PRODUCT: box.recall(question), _UNBOUNDED: ranked(faded)[:5]}
            scores.append({method: ahead(ranking, old[text], fresh) for method, ranking in rankings.items()})
    about = "A year-old memory that answers the question is in the top 5, and before five fresh irrelevant ones."
    return share("old_relevant_first", scores, about)


def _formula() -> Iterator[Figure]:
    text, days = "Run the linter before every commit.", [step**2 for step in range(30)]
    with sandbox() as box:
        floor, rate = box.core.config.decay_floor, box.core.config.decay_rate
        box.remember(text)
        shown = [_strength(box, text, day) for day in days]
        box.remember(text)
        restored = _strength(box, text, days[-1])
    expected = [floor + (1 - floor) * math.exp(-rate * day) for day in days]
    error = max(abs(got - want) for got, want in zip(shown, expected, strict=True))
    about = (
        f"Largest gap between the strength that temporal_query shows, to 3 decimals, and {floor} + (1 - {floor}) x "
        f"exp(-{rate} x days), from 0 to {days[-1]} days."
    )
    unfaded = {"no fading": round(1 - min(expected), 5)}
    yield Figure("formula_error", round(error, 5), "strength", len(days), unfaded, about, at_most=0.0005)
    about = f"Strength after a {days[-1]}-day-old memory is stated again."
    yield Figure("reaffirmed", restored, "strength", 1, {"not stated again": shown[-1]}, about, at_least=1)


def _strength(box: Sandbox, text: str, day: int) -> float:
    box.now = START + timedelta(days=day)
    answer = box.tool("temporal_query", query_string=text)
    if not (shown := re.search(r"strength (\d\.\d+)", answer)):
        raise MemcoreError(f"temporal_query showed no strength on day {day}: {answer}")
    return float(shown[1])

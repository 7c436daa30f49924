"""Recall among many memories, and silence when none of them is relevant."""

import json
import random
from collections.abc import Iterator, Mapping

from eval import memory_corpus as corpus
from eval.baselines import Baselines
from eval.inputs import Inputs
from eval.memory_corpus import Question
from eval.results import PRODUCT, Figure, share
from eval.sandbox import sandbox

_KINDS = ("identifiers", "paraphrases", "cross_language", "plain")
_TARGETS = {
    "top_5.identifiers": 100,
    "top_5.paraphrases": 90,
    "top_5.cross_language": 85,
    "unrelated_returns_nothing": 80,
}


def run(inputs: Inputs) -> Iterator[Figure]:
    yield from _ask("", corpus.memories(), {kind: getattr(corpus, kind) for kind in _KINDS}, corpus.unrelated)
    for name in ("held-out", "german"):
        data = json.loads((corpus.DATA / f"memories-{name}.json").read_bytes())
        questions = {kind: data[kind] for kind in _KINDS if kind in data}
        memories = [case["memory"] for cases in questions.values() for case in cases] + data["background"]
        random.Random(corpus.SEED).shuffle(memories)
        yield from _ask(f"{name}.", memories, questions, data["unrelated"])


def _ask(
    prefix: str, memories: list[str], questions: Mapping[str, list[Question]], unrelated: list[str]
) -> Iterator[Figure]:
    with sandbox() as box:
        ids = {text: box.remember(text) for text in memories}
        baselines = Baselines({memory: text for text, memory in ids.items()})

        def top_5(question: str) -> dict[str, list[int]]:
            rankings = {PRODUCT: box.recall(question), **baselines.rankings(question)}
            return {method: ranking[:5] for method, ranking in rankings.items()}

        setup = f"{len(ids):,} model-written memories, with model-labelled questions."
        for kind, cases in questions.items():
            scores = [{m: ids[c["memory"]] in hits for m, hits in top_5(c["question"]).items()} for c in cases]
            name, about = f"{prefix}top_5.{kind}", f"The memory asked for is in the top 5 of temporal_query. {setup}"
            yield share(name, scores, about, at_least=_TARGETS.get(name))
        scores = [{method: not hits for method, hits in top_5(question).items()} for question in unrelated]
        name = f"{prefix}unrelated_returns_nothing"
        yield share(name, scores, f"Questions that no memory answers. {setup}", at_least=_TARGETS.get(name))

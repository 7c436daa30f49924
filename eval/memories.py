"""Recall among many memories, and saying so when none of them is relevant."""

import json
import random
from collections.abc import Iterator, Mapping
from functools import cache

from eval import memory_corpus as corpus
from eval.baselines import Baselines
from eval.inputs import Inputs
from eval.memory_corpus import Question
from eval.results import PRODUCT, Figure, share
from eval.sandbox import hits, sandbox

_KINDS = ("identifiers", "paraphrases", "cross_language", "plain")
_TARGETS = {
    "top_5.identifiers": 100,
    "top_5.paraphrases": 90,
    "top_5.cross_language": 85,
    "held-out.top_5.paraphrases": 80,
    "german.top_5.cross_language": 85,
    "unrelated_is_said_so": 80,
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

        @cache
        def reply(question: str) -> str:
            return box.tool("temporal_query", query_string=question)

        def top_5(question: str) -> dict[str, list[int]]:
            rankings = {PRODUCT: hits("memory", reply(question)), **baselines.rankings(question)}
            return {method: ranking[:5] for method, ranking in rankings.items()}

        setup = f"{len(ids):,} model-written memories, with model-labelled questions."
        for kind, cases in questions.items():
            scores = [{m: ids[c["memory"]] in top for m, top in top_5(c["question"]).items()} for c in cases]
            name, about = f"{prefix}top_5.{kind}", f"The memory asked for is in the top 5 of temporal_query. {setup}"
            yield share(name, scores, about, at_least=_TARGETS.get(name))

        def says_none(question: str) -> bool:
            return reply(question).startswith("No relevant memory.")

        answerable = [case["question"] for cases in questions.values() for case in cases]
        about = f'Questions that a memory answers, where the reply does not open with "No relevant memory". {setup}'
        yield share(f"{prefix}answerable_is_said_so", [{PRODUCT: not says_none(q)} for q in answerable], about)
        scores = [
            {PRODUCT: says_none(question)} | {method: not top for method, top in baselines.rankings(question).items()}
            for question in unrelated
        ]
        name = f"{prefix}unrelated_is_said_so"
        about = f'Questions that no memory answers, where the reply opens with "No relevant memory". {setup}'
        yield share(name, scores, about, at_least=_TARGETS.get(name))

"""Recall among a thousand memories, and silence when none of them is relevant."""

from collections.abc import Iterator

from eval import memory_corpus as corpus
from eval.baselines import Baselines
from eval.inputs import Inputs
from eval.results import PRODUCT, Figure, share
from eval.sandbox import sandbox

_SETS = {
    "identifiers": (corpus.identifiers, 100),
    "paraphrases": (corpus.paraphrases, 90),
    "cross_language": (corpus.cross_language, 85),
    "plain": (corpus.plain, None),
}


def run(inputs: Inputs) -> Iterator[Figure]:
    with sandbox() as box:
        ids = {text: box.remember(text) for text in corpus.memories()}
        baselines = Baselines({memory: text for text, memory in ids.items()})

        def top_5(question: str) -> dict[str, list[int]]:
            rankings = {PRODUCT: box.recall(question), **baselines.rankings(question)}
            return {method: ranking[:5] for method, ranking in rankings.items()}

        setup = f"{len(ids):,} memories (model-written, with filler from templates), with model-labelled questions."
        for name, (cases, target) in _SETS.items():
            scores = [{m: ids[c["memory"]] in hits for m, hits in top_5(c["question"]).items()} for c in cases]
            about = f"The memory asked for is in the top 5 of temporal_query. {setup}"
            yield share(f"top_5.{name}", scores, about, at_least=target)
        scores = [{method: not hits for method, hits in top_5(question).items()} for question in corpus.unrelated]
        yield share("unrelated_returns_nothing", scores, f"Questions that no memory answers. {setup}", at_least=80)

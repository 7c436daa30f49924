"""A replaced memory is left out of every answer, unless history is asked for."""

from collections.abc import Iterator
from datetime import timedelta

from eval.inputs import Inputs, dataset
from eval.results import PRODUCT, Figure, share
from eval.sandbox import START, Sandbox, cited, sandbox

_WITH_HISTORY = "the same call with include_superseded"


def run(inputs: Inputs) -> Iterator[Figure]:
    pairs = dataset("conflict-questions")
    with sandbox() as box:
        olds = [box.remember(pair["a"]) for pair in pairs]
        box.now += timedelta(days=7)
        news = [box.remember(pair["b"], supersedes=old) for pair, old in zip(pairs, olds, strict=True)]
        listings = {PRODUCT: box.memories(), _WITH_HISTORY: box.memories(include_superseded=True)}
        recalled, then = [], []
        for pair, old, new in zip(pairs, olds, news, strict=True):
            recalled += [_recalled(box, question, old) for question in (pair["question"], pair["a"])]
            hits = {PRODUCT: box.recall(pair["a"], as_of=str(START.date())), "without as_of": box.recall(pair["a"])}
            then.append({method: old in found and new not in found for method, found in hits.items()})
    about = "temporal_query cites the replaced memory, when asked a question about it or its very wording."
    yield share("recalled", recalled, about, at_most=0)
    listed = [{method: old in listing for method, listing in listings.items()} for old in olds]
    yield share("listed", listed, "review_long_term_memory lists the replaced memory.", at_most=0)
    about = "With as_of before the change, the old wording finds the replaced memory and not its successor."
    yield share("as_of", then, about, at_least=100)


def _recalled(box: Sandbox, question: str, old: int) -> dict[str, float]:
    return {
        PRODUCT: old in cited("memory", box.tool("temporal_query", query_string=question)),
        _WITH_HISTORY: old in box.recall(question, include_superseded=True),
    }

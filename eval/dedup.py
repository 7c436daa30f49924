"""Pairs of statements in one store: which are merged, and is the first shown when the second is written?"""

from collections.abc import Iterator

from eval.baselines import Cosine, ranked, raw_vectors
from eval.inputs import Inputs, dataset
from eval.results import PRODUCT, Figure, share
from eval.sandbox import cited, sandbox

_THRESHOLD = "merge at raw cosine 0.8"
_NEAREST = "the 3 nearest by raw cosine"


def run(inputs: Inputs) -> Iterator[Figure]:
    pairs = dataset("statement-pairs") + dataset("must-not-merge")
    with sandbox() as box:
        firsts = [box.remember(pair["a"]) for pair in pairs]
        replies = [cited("memory", box.tool("upsert_preference", content=pair["b"])) for pair in pairs]
        holding = box.memories()
    cosines = (raw_vectors([p["a"] for p in pairs]) * raw_vectors([p["b"] for p in pairs])).sum(axis=1)
    texts = {first: pair["a"] for first, pair in zip(firsts, pairs, strict=True)}
    texts |= {reply[0]: pair["b"] for reply, pair in zip(replies, pairs, strict=True)}
    plain = Cosine(texts)
    merged, named = [], []
    for pair, first, (second, *neighbours), cosine in zip(pairs, firsts, replies, cosines, strict=True):
        nearest = [memory for memory in ranked(plain.scores(pair["b"])) if memory < second][:3]
        merged.append({PRODUCT: len({first, second} & holding) < 2, _THRESHOLD: bool(cosine >= 0.8)})
        named.append({PRODUCT: first in (second, *neighbours), _NEAREST: first in nearest})
    for label in sorted({pair["label"] for pair in pairs}):
        rows = [row for row, pair in enumerate(pairs) if pair["label"] == label]
        about = "Model-labelled pairs of which upsert_preference left fewer than two open memories."
        yield share(f"merged.{label}", [merged[r] for r in rows], about, at_most=None if label == "duplicate" else 0)
        about = "Pairs where the reply to the second write names the first, so that the agent can settle them."
        yield share(f"twin_named.{label}", [named[r] for r in rows], about)

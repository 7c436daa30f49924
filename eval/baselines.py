"""Plain ways to rank the same texts, scored exhaustively."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from eval.sandbox import MODELS
from memory_core.base.settings import DEFAULT_MODEL
from memory_core.index.analysis import query_terms, terms
from memory_core.index.embedding import files
from memory_core.index.embedding.model import Encoder, Vectors, normalise, open_encoder

BM25 = "plain BM25 (k1 1.2, b 0.75, the product's terms)"
COSINE = "plain cosine (same model, not centred, first 256 tokens)"
MODEL_FOLDER = files.folder_for(DEFAULT_MODEL, MODELS)


@cache
def _encoder() -> Encoder:
    return open_encoder(DEFAULT_MODEL, MODEL_FOLDER)


def raw_vectors(texts: Sequence[str], *, query: bool = False) -> Vectors:
    return normalise(_encoder().encode(texts, query=query))


def ranked(scores: Mapping[int, float]) -> list[int]:
    return sorted(scores, key=lambda item: -scores[item])


class Bm25:
    def __init__(self, texts: Mapping[int, str]) -> None:
        self._bags = {item: Counter(t for token in text.split() for t in terms(token)) for item, text in texts.items()}
        self._sizes = {item: bag.total() for item, bag in self._bags.items()}
        self._average = sum(self._sizes.values()) / len(texts)

    def scores(self, question: str, k1: float = 1.2, b: float = 0.75) -> dict[int, float]:
        """Only texts that share a term with the question."""
        scores: dict[int, float] = {}
        for term in query_terms(question):
            counts = {item: bag[term] for item, bag in self._bags.items() if term in bag}
            idf = math.log(1 + (len(self._bags) - len(counts) + 0.5) / (len(counts) + 0.5))
            for item, count in counts.items():
                damping = k1 * (1 - b + b * self._sizes[item] / self._average)
                scores[item] = scores.get(item, 0) + idf * count * (k1 + 1) / (count + damping)
        return scores


class Cosine:
    def __init__(self, texts: Mapping[int, str]) -> None:
        self._items, self._vectors = list(texts), raw_vectors(list(texts.values()))

    def scores(self, question: str) -> dict[int, float]:
        cosines = np.dot(self._vectors, raw_vectors([question], query=True)[0])
        return dict(zip(self._items, cosines.tolist(), strict=True))


class Baselines:
    def __init__(self, texts: Mapping[int, str]) -> None:
        self._methods: dict[str, Bm25 | Cosine] = {BM25: Bm25(texts), COSINE: Cosine(texts)}

    def rankings(self, question: str) -> dict[str, list[int]]:
        return {name: ranked(method.scores(question)) for name, method in self._methods.items()}

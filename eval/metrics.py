"""Scores for one ranking, and how scores are summed up."""

from collections.abc import Collection, Iterable, Sequence
from statistics import fmean


def recall(ranking: Sequence[int], wanted: Collection[int], k: int) -> float:
    """The share of the wanted items that are in the top `k`."""
    return len(set(wanted).intersection(ranking[:k])) / len(set(wanted))


def ahead(ranking: Sequence[int], item: int, rivals: Collection[int]) -> bool:
    """The item is listed, and no rival is listed before it."""
    return item in ranking and not set(rivals).intersection(ranking[: ranking.index(item)])


def holds_answer(text: str, answers: Iterable[str]) -> bool:
    """One of the answer strings is in the text, whatever their case and spacing."""
    plain = _plain(text)
    return any(_plain(answer) in plain for answer in answers)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def percent(scores: Iterable[float]) -> float:
    return round(100 * fmean(scores), 1)

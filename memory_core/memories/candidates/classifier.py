"""Gives the odds that a statement is a standing instruction, as a logarithm, by two logistic regressions.

The first scores a wording. The second weighs that score with what the store knows of the prompt. They are apart because
invented prompts can teach only the first. `python -m eval.train_instructions` fits both.
"""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from memory_core.memories.candidates import wording

WEIGHTS = Path(__file__).with_name("weights.npz")
MOST_SESSIONS = 4
"""Further sessions add nothing: what is said in each of many is as often a routine request."""


class Setting(NamedTuple):
    """What is known of the prompt that a statement is in."""

    kind: str | None = None
    written_down: bool = False
    """The agent answered by editing an instruction file, such as AGENTS.md."""


class Signals(NamedTuple):
    clause: float
    sentence: float
    """The scores of the statement's wording, and of the whole sentence's."""
    interrupts: float
    written_down: float
    doublings: float
    """Of the number of sessions in which it was said."""
    constant: float = 1


def signals(clause: float, sentence: float, setting: Setting, sessions: int = 1) -> Signals:
    interrupts = setting.kind in ("interjection", "refusal")
    return Signals(clause, sentence, interrupts, setting.written_down, _doublings(sessions))


def _doublings(sessions: int) -> float:
    return math.log2(min(max(sessions, 1), MOST_SESSIONS))


@dataclass(frozen=True)
class Classifier:
    of_wording: list[float]
    of_signals: Signals

    def read(self, text: str) -> float:
        return wording.score(self.of_wording, wording.features(text))

    def weigh(self, given: Signals) -> float:
        return sum(weight * value for weight, value in zip(self.of_signals, given, strict=True))

    def repeated(self, score: float, sessions: int) -> float:
        """The score of a statement said once, raised by its coming back."""
        return score + self.of_signals.doublings * _doublings(sessions)

    def save(self) -> None:
        np.savez_compressed(WEIGHTS, wording=np.array(self.of_wording, np.float16), signals=np.array(self.of_signals))


@cache
def fitted() -> Classifier:
    with np.load(WEIGHTS) as stored:
        return Classifier(stored["wording"].tolist(), Signals(*stored["signals"].tolist()))

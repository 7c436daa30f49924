"""Fits the classifier of standing instructions: `python -m eval.train_instructions HISTORY...`."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eval.inputs import dataset
from eval.instruction_labels import SECOND_OPINION, Labels
from eval.staged import History
from memory_core.memories.candidates import classifier, instructions, prose, wording, written
from memory_core.memories.candidates.classifier import Classifier, Setting, Signals
from memory_core.memories.candidates.instructions import Gist

MARK = re.compile("[⟦⟧]")
"""In a marked prompt, each instruction stands between these."""
_PENALTY = 0.5
_REAL_INSTRUCTION, _FRAMED, _MARKED = 3, 4, 0.1
"""How much an example counts. Real instructions and frames are few; the marked prompts are many, and tidier than real ones."""


class Example(NamedTuple):
    text: str
    standing: float
    """The share of its labellers who marked it."""
    weight: float = 1
    sentence: str = ""
    setting: Setting = Setting()
    sessions: int = 1


def invented() -> Iterator[Example]:
    """The Russian and Chinese of `prompts` are kept for the eval."""
    cases = [
        (case["text"], case["standing"])
        for name in ("invented", "examples")
        for case in dataset(f"instructions/{name}")
    ]
    cases += [(case["prompt"], case["preference"]) for case in dataset("prompts") if case["lang"] == "en"]
    for text, standing in cases:
        if standing:  # The label does not say which of its sentences is the instruction.
            yield Example(text, 1)
        else:
            yield from (Example(sentence, 0) for sentence in prose.sentences(text))


def framed() -> Iterator[Example]:
    """Each action in each frame, so that the frame decides and the topic does not."""
    for group in dataset("instructions/frames"):
        for action in group["actions"]:
            yield from (Example(frame.format(action), 1, _FRAMED) for frame in group["standing"])
            yield from (Example(frame.format(action), 0, _FRAMED) for frame in group["passing"])


def marked() -> Iterator[Example]:
    for case in dataset("instructions/marked"):
        for place, part in enumerate(MARK.split(case["text"])):
            yield from (Example(each, place % 2, _MARKED) for each in prose.sentences(part.strip(" ,.，。")))


def real(history: History) -> list[Example]:
    """Each clause, and each sentence that holds no instruction. A text counts once, however often it was typed."""
    labellers = Labels(history), Labels(history, SECOND_OPINION)
    with history.ingested() as box, box.core.db.begin() as tx:
        written_down = written.prompts(tx, "true")
        turns = tx.rows(
            "SELECT id, session_id, kind, text FROM turns WHERE role = 'user' AND NOT undone ORDER BY at, key"
        )
    examples, sessions = dict[str, Example](), defaultdict(set)
    for turn in turns:
        setting = Setting(turn.kind, turn.id in written_down)
        for sentence in instructions.typed(turn.text, setting):
            parts = prose.clauses(sentence)
            if not any(labels.within(turn.text, sentence) for labels in labellers):
                parts.append(sentence)
            for part in parts:
                standing = sum(bool(labels.within(turn.text, part)) for labels in labellers) / len(labellers)
                examples.setdefault(
                    part, Example(part, standing, _REAL_INSTRUCTION if standing else 1, sentence, setting)
                )
                if (gist := Gist.of(part)).size > 1:
                    sessions[gist].add(turn.session_id)
    return [each._replace(sessions=len(sessions[Gist.of(each.text)])) for each in examples.values()]


class Trainer:
    def __init__(self, histories: Sequence[History]) -> None:
        self._real = {history.name: real(history) for history in histories}
        self._invented = [*invented(), *framed(), *marked()]
        self._features = cache(wording.features)
        self._wording = cache(self._fit_wording)

    def fit(self, without: str | None = None) -> Classifier:
        """The signals are weighed beside each history's scores from weights not fitted to it, as a user's will be."""
        names = frozenset(self._real) - {without}
        rows, truth = [], []
        for name in sorted(names):
            unseen = self._wording(names - {name})
            for each in self._real[name]:
                clause, sentence = (wording.score(unseen, self._features(text)) for text in (each.text, each.sentence))
                rows.append(dict(enumerate(classifier.signals(clause, sentence, each.setting, each.sessions))))
                truth.append(each.standing)
        weights = regress(rows, truth, [1] * len(rows), size=len(Signals._fields), steps=2_000)
        return Classifier(self._wording(names), Signals(*weights))

    def _fit_wording(self, names: frozenset[str]) -> list[float]:
        examples = [*self._invented, *(each for name in sorted(names) for each in self._real[name])]
        return regress(
            [self._features(each.text) for each in examples],
            [each.standing for each in examples],
            [each.weight for each in examples],
            size=wording.SIZE,
            steps=150,
        )


def regress(
    rows: Sequence[Mapping[int, float]], truth: Sequence[float], counts: Sequence[float], *, size: int, steps: int
) -> list[float]:
    """Logistic regression, by AdaGrad over all rows at once, so the same rows give the same weights."""
    row = np.repeat(np.arange(len(rows)), [len(each) for each in rows])
    column = np.array([index for each in rows for index in each])
    values = np.array([value for each in rows for value in each.values()], float)
    wanted, count = np.array(truth), np.array(counts)
    weights, squares = np.zeros(size), np.full(size, 1e-6)
    for _ in range(steps):
        chances = 1 / (1 + np.exp(-np.bincount(row, weights[column] * values)))
        slope = np.bincount(column, (count * (chances - wanted))[row] * values, size) + _PENALTY * weights
        squares += slope**2
        weights -= 0.5 * slope / np.sqrt(squares)
    return list(weights.tolist())


if __name__ == "__main__":
    Trainer([History(Path(home).resolve()) for home in sys.argv[1:]]).fit().save()

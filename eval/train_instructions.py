"""Fits the classifier of standing instructions: `python -m eval.train_instructions HISTORY...`.

It first leaves each history out in turn, and prints what would be offered on it.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eval.inputs import dataset
from eval.instruction_labels import Labels
from eval.staged import History
from memory_core.memories.candidates import classifier, instructions, prose
from memory_core.memories.candidates.classifier import Setting

_PENALTY, _POSITIVE_WEIGHT, _STEPS = 0.3, 3, 300

Weights = NDArray[np.float64]


class Example(NamedTuple):
    text: str
    setting: Setting
    standing: bool


def invented() -> Iterator[Example]:
    """The Russian and Chinese of `prompts` are kept for the eval."""
    cases = [
        (case["text"], case["standing"])
        for name in ("invented", "examples")
        for case in dataset(f"instructions/{name}")
    ]
    cases += [(case["prompt"], case["preference"]) for case in dataset("prompts") if case["lang"] == "en"]
    cases += _framed()
    for text, standing in cases:
        if standing:  # The label does not say which of its sentences is the instruction.
            yield Example(text, Setting(), True)
        else:
            yield from (Example(sentence, setting, False) for sentence, setting in instructions.settings(text, None))


def _framed() -> Iterator[tuple[str, bool]]:
    """Each action in each frame, so that the frame decides and the topic does not."""
    for group in dataset("instructions/frames"):
        for action in group["actions"]:
            yield from ((frame.format(action), True) for frame in group["standing"])
            yield from ((frame.format(action), False) for frame in group["passing"])


def real(turns: list[Any], labels: Labels) -> Iterator[Example]:
    """Each clause, and each sentence that holds no instruction. A text counts once, however often it was typed."""
    seen = set()
    for turn in turns:
        for sentence, setting in instructions.settings(turn.text, turn.kind):
            parts = prose.clauses(sentence)
            if not labels.within(turn.text, sentence):
                parts.append(sentence)
            for part in parts:
                if part not in seen:
                    seen.add(part)
                    yield Example(part, setting, bool(labels.within(turn.text, part)))


def fit(examples: list[Example]) -> Weights:
    """By AdaGrad over all examples at once, so the same examples give the same weights."""
    features = [classifier.features(example.text, example.setting) for example in examples]
    rows = np.repeat(np.arange(len(examples)), [len(each) for each in features])
    columns = np.array([index for each in features for index in each])
    values = np.array([value for each in features for value in each.values()])
    truth = np.array([example.standing for example in examples])
    weights, squares = np.zeros(classifier.SIZE), np.full(classifier.SIZE, 1e-6)
    for _ in range(_STEPS):
        chances = 1 / (1 + np.exp(-np.bincount(rows, weights[columns] * values)))
        errors = np.where(truth, _POSITIVE_WEIGHT, 1) * (chances - truth)
        slope = np.bincount(columns, errors[rows] * values, classifier.SIZE) + _PENALTY * weights
        squares += slope**2
        weights -= 0.5 * slope / np.sqrt(squares)
    return weights


def offered(turns: list[Any], labels: Labels, weights: Weights) -> list[tuple[float, str, bool]]:
    """Strength, wording and whether it is right, best first. Unlike the product, it groups only equal gists."""

    def score(text: str, setting: Setting) -> float:
        return float(sum(weights[index] * value for index, value in classifier.features(text, setting).items()))

    groups = defaultdict(list)
    for turn in turns:
        for found in instructions.find(turn.text, turn.kind, score):
            groups[instructions.Gist.of(found.text)].append((found, turn))
    offers = []
    for times in groups.values():
        best, turn = max(times, key=lambda time: time[0].score)
        strength = instructions.strength(best.score, len({turn.session_id for _, turn in times}))
        if strength >= instructions.ENOUGH:
            offers.append((strength, best.text, bool(labels.within(turn.text, best.text))))
    return sorted(offers, reverse=True)


def user_turns(history: History) -> list[Any]:
    with history.ingested() as box:
        return box.rows("SELECT session_id, kind, text FROM turns WHERE role = 'user' AND NOT undone ORDER BY at, key")


def main(homes: list[str]) -> None:
    histories = [History(Path(home).resolve()) for home in homes]
    labelled = {history.name: (user_turns(history), Labels(history)) for history in histories}
    examples = {name: list(real(turns, labels)) for name, (turns, labels) in labelled.items()}
    examples["invented"] = list(invented())
    for name, (turns, labels) in labelled.items():
        others = [example for other, each in examples.items() if other != name for example in each]
        print(f"Without {name}:")
        for strength, text, right in offered(turns, labels, fit(others)):
            print(f"  {strength:4.1f} {'right' if right else 'wrong'} {text[:100]}")
    weights = fit([example for each in examples.values() for example in each])
    np.save(classifier.WEIGHTS, weights.astype(np.float16))


if __name__ == "__main__":
    main(sys.argv[1:])

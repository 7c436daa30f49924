"""A thousand memories of a fictional developer, with model-labelled questions about them.

Each question has one target memory. The rest is filler on other subjects, including look-alikes
of the targets' identifiers. No memory answers a question in `unrelated`.
"""

import json
import random
from itertools import cycle
from pathlib import Path
from typing import TypedDict

SIZE = 1000
SEED = 0
DATA = Path(__file__).parent / "data"


class Question(TypedDict):
    question: str
    memory: str


_questions = json.loads((DATA / "memories.json").read_bytes())

identifiers: list[Question] = _questions["identifiers"]
paraphrases: list[Question] = _questions["paraphrases"]
cross_language: list[Question] = _questions["cross_language"]
plain: list[Question] = _questions["plain"]
unrelated: list[str] = _questions["unrelated"]


def memories() -> list[str]:
    """Return the targets and the filler, shuffled so that age says nothing about relevance."""
    rng = random.Random(SEED)
    filler = json.loads((DATA / "filler.json").read_bytes())
    texts = {item["memory"] for item in identifiers + paraphrases + cross_language + plain}
    texts.update(filler["look_alikes"])
    templates = cycle(filler["templates"])
    while len(texts) < SIZE:
        words = {slot: rng.choice(choices) for slot, choices in filler["words"].items()}
        texts.add(next(templates).format_map(words))
    return rng.sample(sorted(texts), SIZE)

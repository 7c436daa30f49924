"""Suggested preferences against model-labelled prompts, which were written without sight of the rules."""

import re
from collections.abc import Iterator
from datetime import timedelta

from eval.inputs import Inputs, dataset
from eval.results import PRODUCT, Figure, share
from eval.sandbox import START, sandbox
from memory_core.upkeep.demo.writers import ClaudeWriter

_KEYWORDS = "any of always, never, from now on, don't use, or their Chinese and Russian kin"
_KEYWORD = re.compile(r"always|never|from now on|don't use|以后|总是|不要用|всегда|никогда", re.IGNORECASE)


def run(inputs: Inputs) -> Iterator[Figure]:
    prompts = dataset("prompts")
    with sandbox(model=False) as box:
        session = ClaudeWriter(box.claude_home, "/work/project", START - timedelta(days=1), pace=5)
        for case in prompts:
            session.ask(case["prompt"])
        session.save()
        cited = {item["ref"] for c in box.json("candidates", "list", "--limit", "1000") for item in c["evidence"]}
        turns = [f"turn {turn['id']}" for turn in box.json("sessions", "show", session.id)["turns"]]
    flagged = [
        {PRODUCT: turn in cited, _KEYWORDS: bool(_KEYWORD.search(case["prompt"]))}
        for turn, case in zip(turns, prompts, strict=True)
    ]
    labels = [case["preference"] for case in prompts]

    def precision(method: str) -> tuple[float, int]:
        right = [label for label, flags in zip(labels, flagged, strict=True) if flags[method]]
        return round(100 * sum(right) / len(right), 1), len(right)

    value, size = precision(PRODUCT)
    about = f"Of the prompts that a suggestion cites, those labelled a preference; {len(prompts)} prompts in all."
    yield Figure("precision", value, "%", size, {_KEYWORDS: precision(_KEYWORDS)[0]}, about, at_least=90, model=None)
    preferences = [flags for label, flags in zip(labels, flagged, strict=True) if label]
    yield share(
        "recall",
        preferences,
        "Of the prompts labelled a preference, those that a suggestion cites.",
        at_least=70,
        model=None,
    )

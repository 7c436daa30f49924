"""Two open memories that are near twins: a correction must come first, and a merely similar one must not."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from eval.baselines import Baselines
from eval.inputs import Inputs, dataset
from eval.metrics import ahead
from eval.results import PRODUCT, Figure, share
from eval.sandbox import sandbox

_SETUP = "Model-labelled pairs in one store, written in both orders an hour apart, and neither superseded."


@dataclass(frozen=True)
class Case:
    earlier: str
    later: str
    question: str
    wants_later: bool


@dataclass(frozen=True)
class Outcome:
    wanted: int
    twin: int
    rankings: dict[str, list[int]]

    @property
    def before_twin(self) -> dict[str, float]:
        return {method: ahead(ranking[:5], self.wanted, [self.twin]) for method, ranking in self.rankings.items()}

    @property
    def on_top(self) -> dict[str, float]:
        return {method: ranking[:1] == [self.wanted] for method, ranking in self.rankings.items()}


def run(inputs: Inputs) -> Iterator[Figure]:
    conflicts, distinct = dataset("conflict-questions"), dataset("distinct-questions")
    corrected: list[Outcome] = []
    similar: list[Outcome] = []
    for x, y in ("ab", "ba"):
        corrected += _ask([Case(pair[x], pair[y], pair["question"], True) for pair in conflicts])
        cases = [Case(pair[x], pair[y], pair[f"question_{side}"], side == y) for pair in distinct for side in (x, y)]
        similar += _ask(cases)
    about = f"The later side of a conflict is in the top 5, and before the earlier. {_SETUP}"
    yield share("later_first", [o.before_twin for o in corrected], about, at_least=95)
    yield share("later_is_top_hit", [o.on_top for o in corrected], "The later side is before every other memory too.")
    about = f"Of two similar memories that both hold, the one asked for is in the top 5 and before its twin. {_SETUP}"
    yield share("right_first", [o.before_twin for o in similar], about)
    older = [o.before_twin for o in similar if o.wanted < o.twin]
    yield share("right_first.older", older, "Only questions that ask for the older one.")


def _ask(cases: list[Case]) -> list[Outcome]:
    with sandbox() as box:
        earlier = {text: box.remember(text) for text in dict.fromkeys(case.earlier for case in cases)}
        box.now += timedelta(hours=1)
        later = {text: box.remember(text) for text in dict.fromkeys(case.later for case in cases)}
        baselines = Baselines({memory: text for text, memory in (earlier | later).items()})
        outcomes = []
        for case in cases:
            old, new = earlier[case.earlier], later[case.later]
            rankings = {PRODUCT: box.recall(case.question), **baselines.rankings(case.question)}
            outcomes.append(Outcome(new, old, rankings) if case.wants_later else Outcome(old, new, rankings))
        return outcomes

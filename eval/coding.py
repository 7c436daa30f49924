"""Questions about real coding history: does a search over every project return the turns that answer them?"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from eval.baselines import Baselines
from eval.inputs import Inputs, dataset, required
from eval.metrics import recall, reciprocal_rank
from eval.results import PRODUCT, Figure, share
from eval.sandbox import Sandbox, sandbox
from memory_core.base.errors import MemcoreError

_METRICS = {
    "recall_at_10": (recall, "Mean share of answering turns in the top 10 of context_search"),
    "mrr_at_10": (reciprocal_rank, "Mean of 1 / rank of the first answering turn, 0 beyond the top 10"),
}


@dataclass(frozen=True)
class Question:
    text: str
    kind: str
    turns: set[int]


def load_history(box: Sandbox, transcripts: Path) -> list[Question]:
    """Ingest and embed the transcripts, and set the clock to a day after their end."""
    box.copy_transcripts(transcripts, box.claude_home)
    box.cli("ingest")
    questions = dataset("coding-questions")
    records = [uuid for question in questions for uuid in question["records"]]
    turns = box.turns_of_records(records)
    if missing := set(records) - turns.keys():
        raise MemcoreError(
            f"{len(missing)} of the records that the questions name, such as {min(missing)}, are in no stored turn. "
            "eval/data/README.md says what --transcripts has to hold."
        )
    box.now = box.rows("SELECT max(at) AS at FROM turns")[0].at + timedelta(days=1)
    box.cli("index")
    return [Question(q["question"], q["kind"], {turns[uuid] for uuid in q["records"]}) for q in questions]


def run(inputs: Inputs) -> Iterator[Figure]:
    transcripts = required(inputs.transcripts, "--transcripts")
    with sandbox() as box:
        questions = load_history(box, transcripts)
        texts = {turn.id: turn.text for turn in box.rows("SELECT id, text FROM turns ORDER BY id")}
        baselines = Baselines(texts)
        asked = [(q, {PRODUCT: box.search(q.text, project="all"), **baselines.rankings(q.text)}) for q in questions]
    for name, (metric, about) in _METRICS.items():
        scores = [(q.kind, {m: metric(ranking, q.turns, 10) for m, ranking in found.items()}) for q, found in asked]
        yield share(name, [case for _, case in scores], f"{about}; model-labelled questions, {len(texts)} turns.")
        for kind in sorted({question.kind for question in questions}):
            yield share(f"{name}.{kind}", [case for of, case in scores if of == kind], "One kind of question.")

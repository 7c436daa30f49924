"""Questions about real histories: does the reply to one search show the answer?"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import median

from eval.inputs import ROOT, Inputs, json_lines
from eval.metrics import holds_answer
from eval.peers.comparison import fresh_home, leave_network
from eval.peers.systems import DejaVu, System, installed
from eval.results import PRODUCT, Figure, share
from eval.staged import History, histories
from memory_core.base.errors import MemcoreError

TUNED_ON = {"cli1", "cli3", "evaluator", "gitsync"}
"""The sets of questions that the ranking was fitted to."""
KINDS = ("why", "decision", "fix", "command", "where")


@dataclass(frozen=True)
class Question:
    kind: str
    question: str
    answers: list[str]
    session: str

    def is_answered_by(self, reply: str) -> bool:
        return holds_answer(reply, self.answers)


Asked = list[tuple[Question, dict[str, str]]]
"""Each question with each system's reply."""


def about(history: History) -> tuple[str, list[Question]]:
    """The set of questions on this history's sessions, with its name."""
    names = " ".join(path.name for paths in history.transcripts.values() for path in paths)
    for path in sorted((ROOT / "eval/data/questions").glob("*.jsonl")):
        questions = [Question(**row) for row in json_lines(path.read_bytes())]
        if all(question.session in names for question in questions):
            return path.stem, questions
    raise MemcoreError(f"No questions are about {history.home}; stage it as eval/data/README.md says.")


def spread(staged: list[History], count: int) -> list[str]:
    """So many of the histories' questions, from all of them."""
    asked = [question.question for history in staged for question in about(history)[1]]
    return asked[:: max(len(asked) // count, 1)][:count]


def run(inputs: Inputs) -> Iterator[Figure]:
    peers = [system for system in installed(embedding_peers=False) if isinstance(system, DejaVu)]
    asked: dict[str, Asked] = {}
    times: dict[str, tuple[int, list[float]]] = {}
    for history in histories(inputs):
        name, questions = about(history)
        asked[name], seconds = [], []
        with history.ingested() as box:
            for question in questions:
                start = time.perf_counter()
                reply = box.tool("context_search", query=question.question, project="all")
                seconds.append(time.perf_counter() - start)
                asked[name].append((question, {PRODUCT: reply}))
            times[name] = box.rows("SELECT count(*) AS turns FROM turns")[0].turns, seconds
        with ThreadPoolExecutor(1, initializer=leave_network) as offline:
            for peer in peers:
                offline.submit(_ask_peer, peer, history, asked[name]).result()
    if held_out := {name: cases for name, cases in asked.items() if name not in TUNED_ON}:
        yield from _figures("held_out", held_out, targets=True)
    if tuned := {name: cases for name, cases in asked.items() if name in TUNED_ON}:
        yield from _figures("tuned_on", tuned, targets=False)
    largest = max(times, key=lambda name: times[name][0])
    turns, seconds = times[largest]
    timed = f"Median of context_search by words alone on the largest history given, {largest}, with {turns:,} turns."
    yield Figure("search", round(1000 * median(seconds), 1), "ms", len(seconds), {}, timed, at_most=15, model=None)


def _ask_peer(peer: System, history: History, asked: Asked) -> None:
    with fresh_home(peer):
        history.copy_transcripts(peer.home)
        peer.ingest({})
        with peer.connected():
            for question, replies in asked:
                replies[peer.name] = peer.tool("recall", query=question.question)


def _figures(group: str, asked: dict[str, Asked], *, targets: bool) -> Iterator[Figure]:
    def figure(name: str, cases: Asked, size: int, target: int) -> Figure:
        scores = [{system: q.is_answered_by(reply[:size]) for system, reply in replies.items()} for q, replies in cases]
        text = (
            f"An answer string is in the first {size:,} characters of one context_search with default settings, before "
            f"anything is embedded. Model-written questions on {', '.join(asked)}."
        )
        return share(f"{group}.{name}", scores, text, at_least=target if targets else None, model=None)

    every = [case for cases in asked.values() for case in cases]
    yield figure("in_4000", every, 4000, 75)
    yield figure("in_1200", every, 1200, 50)
    for kind in KINDS:
        yield figure(f"in_4000.{kind}", [case for case in every if case[0].kind == kind], 4000, 60)

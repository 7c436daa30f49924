"""LoCoMo (Maharana et al., Snap Research): how many of a question's evidence turns does a search return?"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from eval.baselines import Baselines
from eval.inputs import Inputs, required
from eval.metrics import recall
from eval.results import PRODUCT, Figure, share
from eval.sandbox import Sandbox, sandbox
from memory_core.base.errors import MemcoreError
from memory_core.upkeep.demo.writers import ClaudeWriter

_ABOUT = (
    "Mean share of evidence turns in the top 10 of context_search; categories 1-4, one project for each "
    "conversation, asked a day after it ends. Evidence labels are the LoCoMo authors'."
)


@dataclass(frozen=True)
class Conversation:
    name: str
    project: str
    end: datetime
    texts: dict[int, str]
    questions: list[tuple[str, set[int]]]


def run(inputs: Inputs) -> Iterator[Figure]:
    paths = sorted(required(inputs.locomo, "--locomo").glob("*.json"))
    if not paths:
        raise MemcoreError("--locomo holds no .json file. Give a folder with one for each conversation.")
    with sandbox() as box:
        conversations = [_ingest(box, path) for path in paths]
        plain = {c.name: _plain_scores(c) for c in conversations}
        before = [case for c in conversations for case in _scores(box, c, plain[c.name])]
        if box.rows("SELECT 1 FROM vectors LIMIT 1"):
            raise MemcoreError("Vectors were stored before `memcore index`, so search without them was not measured.")
        box.cli("index")
        after = {c.name: _scores(box, c, plain[c.name]) for c in conversations}
    every = [case for cases in after.values() for case in cases]
    yield share("recall_at_10", every, f"{_ABOUT} Conversations: {', '.join(after)}.", at_least=80)
    yield share("recall_at_10_before_embedding", before, "The same, right after ingest, with no turn embedded.")
    for name, cases in after.items():
        yield share(f"recall_at_10.conversation_{name}", cases, "One conversation, embedded.")


def _ingest(box: Sandbox, path: Path) -> Conversation:
    data, project = json.loads(path.read_bytes()), f"/home/dev/conversation-{path.stem}"
    records, texts, ends = {}, {}, []
    for session in (key for key in data if re.fullmatch(r"session_\d+", key)):
        at = datetime.strptime(data[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        writer = ClaudeWriter(box.claude_home, project, at, name=f"{path.stem}-{session}")
        for turn in data[session]:
            texts[turn["dia_id"]] = _text(turn)
            (writer.ask if turn["speaker"] == data["speaker_a"] else writer.say)(_text(turn))
            records[turn["dia_id"]] = json.loads(writer.lines[-1])["uuid"]
        ends.append(writer.save().at)
    box.now = max(ends) + timedelta(days=1)
    box.cli("ingest")
    stored = box.turns_of_records(list(records.values()))
    if len(set(stored.values())) != len(records):
        raise MemcoreError(f"Of the {len(records)} turns in {path.name}, {len(set(stored.values()))} were stored.")
    ids = {label: stored[uuid] for label, uuid in records.items()}
    questions = [(q["question"], _evidence(q, ids)) for q in data["qa"] if q["category"] <= 4]
    by_id = {ids[label]: text for label, text in texts.items()}
    return Conversation(path.stem, project, max(ends), by_id, [(q, wanted) for q, wanted in questions if wanted])


def _text(turn: dict[str, Any]) -> str:
    image = f" [image: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
    return f"{turn['speaker']}: {turn['text']}{image}"


def _evidence(question: dict[str, Any], ids: dict[str, int]) -> set[int]:
    """A few published labels hold two ids, or name no turn."""
    return {ids[label] for label in re.findall(r"D\d+:\d+", " ".join(question["evidence"])) if label in ids}


def _plain_scores(conversation: Conversation) -> list[dict[str, float]]:
    baselines = Baselines(conversation.texts)
    return [
        {method: recall(ranking, wanted, 10) for method, ranking in baselines.rankings(question).items()}
        for question, wanted in conversation.questions
    ]


def _scores(box: Sandbox, conversation: Conversation, plain: list[dict[str, float]]) -> list[dict[str, float]]:
    box.now = conversation.end + timedelta(days=1)
    return [
        {PRODUCT: recall(box.search(question, project=conversation.project), wanted, 10), **others}
        for (question, wanted), others in zip(conversation.questions, plain, strict=True)
    ]

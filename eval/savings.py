"""What it costs an agent to learn about a day and ask one question, against reading the history itself."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date
from statistics import median

import msgspec
import tiktoken

from eval.baselines import MODEL_FOLDER
from eval.coding import load_history
from eval.inputs import Inputs, required
from eval.results import Figure
from eval.sandbox import sandbox
from memory_core.index.embedding import files

_TOKENIZER = "Counted with the embedding model's own BPE vocabulary; an agent's tokenizer gives other counts."


def run(inputs: Inputs) -> Iterator[Figure]:
    transcripts = required(inputs.transcripts, "--transcripts")
    with sandbox() as box:
        questions, count = load_history(box, transcripts), _token_counter()
        turns = box.rows("SELECT id, at::date AS day, text FROM turns")
        day_of = {turn.id: turn.day for turn in turns}
        days = [day_of[min(question.turns)] for question in questions]
        reviews = {day: count(box.tool("get_daily_review", period=str(day))) for day in set(days)}
        searches = [count(box.tool("context_search", query=q.text, project="all")) for q in questions]
    said: Counter[date] = Counter()
    for turn in turns:
        said[turn.day] += count(turn.text)
    cost = round(median(reviews[day] + search for day, search in zip(days, searches, strict=True)))
    raw = sum(count(path.read_bytes().decode(errors="replace")) for path in transcripts.rglob("*.jsonl"))
    baseline = {
        "that day's prompts and replies, median": round(median(said[day] for day in days)),
        "all prompts and replies": said.total(),
        "the transcript files, with their JSON, tool output and images": raw,
    }
    about = (
        f"Median over the coding questions of get_daily_review for the answer's day ({len(reviews)} days, no "
        f"memories stored) plus context_search, whether or not that finds the answer. {_TOKENIZER}"
    )
    yield Figure("review_plus_recall", cost, "tokens", len(questions), baseline, about)


def _token_counter() -> Callable[[str], int]:
    pattern, ranks = msgspec.msgpack.decode((MODEL_FOLDER / files.VOCABULARY).read_bytes())
    unused = max(ranks.values()) + 1  # tiktoken panics on a byte that has no token.
    ranks |= {bytes([byte]): unused + byte for byte in range(256) if bytes([byte]) not in ranks}
    encoding = tiktoken.Encoding("count", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    return lambda text: len(encoding.encode_ordinary(text))

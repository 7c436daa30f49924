"""What it costs an agent to learn about a day and ask one question, against reading the history itself."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date
from statistics import median

from eval.baselines import MODEL_FOLDER
from eval.inputs import Inputs
from eval.questions import about
from eval.results import Figure
from eval.staged import histories
from memory_core.index.embedding import files
from memory_core.index.embedding.byte_pairs import BytePairs

_TOKENIZER = "Counted with the embedding model's own BPE vocabulary; an agent's tokenizer gives other counts."


def run(inputs: Inputs) -> Iterator[Figure]:
    history = min(histories(inputs), key=lambda each: sum(map(len, each.transcripts.values())))
    name, questions = about(history)
    with history.ingested(model=True) as box:
        count, turns = _token_counter(), box.rows("SELECT at::date AS day, text FROM turns")
        day_of = {row.name: row.day for row in box.rows("SELECT name, first_at::date AS day FROM sessions")}
        days = [day_of[question.session] for question in questions]
        reviews = {day: count(box.tool("get_daily_review", period=str(day), project="all")) for day in set(days)}
        searches = [count(box.tool("context_search", query=q.question, project="all")) for q in questions]
    said: Counter[date] = Counter()
    for turn in turns:
        said[turn.day] += count(turn.text)
    cost = round(median(reviews[day] + search for day, search in zip(days, searches, strict=True)))
    raw = sum(
        count(path.read_bytes().decode(errors="replace")) for paths in history.transcripts.values() for path in paths
    )
    baseline = {
        "that day's prompts and replies, median": round(median(said[day] for day in days)),
        "all prompts and replies": said.total(),
        "the transcript files, with their JSON, tool output and images": raw,
    }
    method = (
        f"Median over the questions on {name} of get_daily_review for the first day of the answer's session ({len(reviews)} days, no "
        f"memories stored) plus context_search, whether or not that finds the answer. {_TOKENIZER}"
    )
    yield Figure("review_plus_recall", cost, "tokens", len(questions), baseline, method)


def _token_counter() -> Callable[[str], int]:
    vocabulary = BytePairs(MODEL_FOLDER / files.VOCABULARY)
    return lambda text: len(list(vocabulary.tokens(text)))

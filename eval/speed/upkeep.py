"""What it costs to stay up to date: looking for news, one more turn, and the embedding backlog."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from statistics import median

from eval.corpus import FIRST_DAY, Author
from eval.inputs import Inputs
from eval.results import Figure
from eval.sandbox import sandbox
from eval.speed.history import give_corpus
from eval.speed.timing import command, latency, seconds
from memory_core.index import upkeep
from memory_core.upkeep.demo.writers import ClaudeWriter, CodexWriter

_TYPICAL, _HEAVY = 15_000, 200_000
_SAMPLED = 800


def run(inputs: Inputs) -> Iterator[Figure]:
    yield _nothing_new()
    yield _append()
    yield from _backlog(inputs)


def _nothing_new() -> Figure:
    with sandbox(model=False) as box:
        command("ingest")
        start = median(seconds(command, "ingest") for _ in range(5))
        for number in range(10_000):
            writer, home = (ClaudeWriter, box.claude_home) if number % 3 else (CodexWriter, box.codex_home)
            at = FIRST_DAY + timedelta(minutes=50 * number)
            writer(home, f"/work/project-{number % 20}", at).ask(f"Task {number}").say("Done.").save()
        assert box.json("ingest")["files_read"] == 10_000
        times = [seconds(command, "ingest") - start for _ in range(5)]
    about = "`memcore ingest` over 10,000 unchanged files, beyond the same command with no files."
    return latency("nothing_new", times, about, 300, {"process start": round(1000 * start)})


def _append() -> Figure:
    times, author = {size: list[float]() for size in (1e6, 1e9)}, Author(seed=3)
    for size in times:
        with sandbox(model=False) as box:
            session = ClaudeWriter(box.claude_home, "/work/project", FIRST_DAY, pace=6).save()
            while session.path.stat().st_size < size:
                for _ in range(20):
                    author.exchange(session)
                session.save()
            command("ingest")
            session.at += timedelta(days=1)  # A card costs what its day holds, so both get a new day.
            for _ in range(5):
                session.ask(author.prose(25)).save()
                times[size].append(seconds(command, "ingest"))
    about = "`memcore ingest` after one more turn in a transcript of 1 GB, with the day's card."
    return latency("append_to_1_gb", times[1e9], about, beside={"to 1 MB": round(1000 * median(times[1e6]))})


def _backlog(inputs: Inputs) -> Iterator[Figure]:
    with sandbox() as box:
        give_corpus(box, inputs, 50)
        box.cli("ingest")
        box.rows("UPDATE backlog SET rank = 0 RETURNING id")  # Else the short prompts would come first.
        upkeep.embed_some(box.core.embedder)
        index, sampled = _minutes_a_turn(lambda: upkeep.embed_at_full_speed(box.core.embedder))
        service, _ = _minutes_a_turn(lambda: upkeep.embed_some(box.core.embedder))
    for turns in (_TYPICAL, _HEAVY):
        about = f"Embedding {turns:,} turns with `memcore index`, extrapolated from the newest of the generated ones."
        beside = {"on one core, as the service does": round(service * turns, 1)}
        yield Figure(f"backlog.{turns}_turns", round(index * turns, 1), "min", sampled, beside, about)


def _minutes_a_turn(embed_batch: Callable[[], int]) -> tuple[float, int]:
    counts, taken = list[int](), 0.0
    while sum(counts) < _SAMPLED:
        taken += seconds(lambda: counts.append(embed_batch()))
    return taken / 60 / sum(counts), sum(counts)

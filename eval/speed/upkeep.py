"""What it costs to stay up to date: looking for news, and one more turn."""

from collections.abc import Iterator
from datetime import timedelta
from statistics import median

from eval.corpus import FIRST_DAY, Author
from eval.inputs import Inputs
from eval.results import Figure
from eval.sandbox import sandbox
from eval.speed.timing import command, latency, seconds
from memory_core.upkeep.demo.writers import ClaudeWriter, CodexWriter


def run(inputs: Inputs) -> Iterator[Figure]:
    yield _nothing_new()
    yield _append()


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
            for _ in range(5):
                session.ask(author.prose(25)).save()
                times[size].append(seconds(command, "ingest"))
    about = "`memcore ingest` after one more turn in a transcript of 1 GB."
    return latency("append_to_1_gb", times[1e9], about, beside={"to 1 MB": round(1000 * median(times[1e6]))})

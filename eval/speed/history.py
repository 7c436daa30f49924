"""A first ingest of 500 MB of generated transcripts, and then search and review over it."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from eval import standins
from eval.corpus import Author, kept
from eval.inputs import Inputs
from eval.results import Figure
from eval.sandbox import Sandbox, hits, sandbox
from eval.speed.timing import latency, peak_megabytes, seconds, tools

_MEGABYTES = 500
_QUERIES = 300


def parse_every_line(paths: Iterable[Path]) -> None:
    for path in paths:
        with path.open("rb") as file:
            for line in file:
                try:  # noqa: SIM105 (a context manager for each line would slow the baseline)
                    json.loads(line)
                except ValueError:
                    pass  # Real transcripts have damaged lines.


def run(inputs: Inputs) -> Iterator[Figure]:
    with sandbox() as box:
        folder, peaks = kept(inputs.corpora or box.root, _MEGABYTES), list[float]()
        box.claude_home.symlink_to(folder / "claude")
        box.codex_home.symlink_to(folder / "codex")
        parsing = min(seconds(parse_every_line, folder.rglob("*.jsonl")) for _ in range(2))
        taken = seconds(lambda: peaks.append(peak_megabytes("ingest")))
        status = box.json("status")
        about = f"The first `memcore ingest`, from an empty store: {status['turns']:,} turns."
        yield Figure("ingest", round(taken, 1), "s", 1, {"one json.loads pass": round(parsing, 2)}, about)
        yield Figure("ingest_to_json_loads", round(taken / parsing, 1), "x", 1, {}, about, at_most=6)
        about = "The peak resident memory of that command's Python processes together. Postgres is apart."
        yield Figure("ingest_memory", peaks[0], "MB", 1, {}, about, at_most=400)
        standins.fill(box.core)
        box.cli("nightly")
        size, words_only = (round(each["database_bytes"] / 1e6) for each in (box.json("status"), status))
        yield Figure("database", size, "MB", 1, {"before embedding": words_only}, "With every vector, after a night.")
        yield from _reading(box)


def _reading(box: Sandbox) -> Iterator[Figure]:
    author = Author(seed=7)
    with tools(box) as tool:
        assert hits("turn", tool("context_search", query="return a list", project="all"))
        times = [seconds(tool, "context_search", query=author.query(), project="all") for _ in range(_QUERIES)]
        about = f"context_search over all projects, for 2 to 10 words, with {standins.NOTE}."
        yield latency("search.median", times, about, 30)
        yield latency("search.p95", times, about, 80)
        days = [
            str(row.day) for row in box.rows("SELECT day FROM cards WHERE day IS NOT NULL ORDER BY 1 DESC LIMIT 50")
        ]
        times = [seconds(tool, "get_daily_review", period=day) for day in days]
        yield latency("review", times, "get_daily_review, once for each of the last days.", 20)

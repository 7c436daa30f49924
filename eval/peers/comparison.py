"""Times memcore beside its peers: the same work, one system at a time, through a real MCP client."""

import ctypes
import json
import socket
import struct
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path
from statistics import median
from typing import Any

from eval import corpus, memory_corpus
from eval.inputs import Inputs
from eval.peers.systems import HITS, News, System, Turns, installed
from eval.results import PRODUCT, Figure
from memory_core.base.errors import MemcoreError
from memory_core.upkeep.demo.writers import ClaudeWriter

MEGABYTES = 2.0
EXCHANGES = 6
LONG_SESSION = 30
MEMORIES = 200
CALLS = 30
REPEATS = 3
PARAPHRASES = 10

Timings = dict[str, list[float]]
"""The milliseconds that each repeat took, by figure."""

_INGEST = (
    f"{MEGABYTES:g} MB of generated Claude Code transcripts, into a store that holds one exchange. "
    "memcore and deja-vu run as commands, start-up included; the others in a server with its model loaded, and "
    "mcp-memory-service is handed the new turns, already parsed"
)
_APPEND = f"one more exchange in a session of {LONG_SESSION}, taken in as for ingest"
ABOUT = {
    "launch_cold": "Launch to tools/list, with a store and nothing running",
    "launch_warm": "Launch to tools/list, straight after another session; only memcore has a service still running",
    "first_search_cold": "Launch to the first search's answer, with nothing running",
    "ingest_words": f"Until searchable by words: {_INGEST}",
    "ingest_embedded": f"Until fully embedded: {_INGEST}",
    "append_words": f"Until searchable by words: {_APPEND}",
    "append_embedded": f"Until fully embedded: {_APPEND}",
    "append_live": (
        "From saving one more exchange of that session to a search's answer, with the server running. memcore and "
        "deja-vu notice it themselves and must find it by its words; the others are told to ingest it, and embed it"
    ),
    "search": f"A search for {HITS} hits in the ingested transcripts",
    "memory_write": f"One of the last writes of {MEMORIES} memories; mcp-memory-service skips its check for duplicates",
    "memory_query": f"A query for {HITS} of {MEMORIES} memories",
}


class History:
    """The transcripts in a system's home. All are Claude Code's, since MemPalace cannot parse Codex's current ones."""

    def __init__(self, system: System) -> None:
        self.folder, self.author = system.claude, corpus.Author(seed=2)
        self.long = ClaudeWriter(self.folder, "/work/long-session", corpus.FIRST_DAY)
        self._seen: dict[Path, int] = {}

    def fill(self) -> None:
        written, at = 0, corpus.FIRST_DAY
        while written < MEGABYTES * 1e6:
            at += timedelta(days=1)
            session = ClaudeWriter(self.folder, corpus.PROJECTS[at.day % 3], at)
            for _ in range(EXCHANGES):
                self.author.exchange(session)
            written += session.save().path.stat().st_size

    def talk(self, exchanges: int) -> None:
        for _ in range(exchanges):
            self.author.exchange(self.long, tools=False)
        self.long.save()

    def news(self) -> News:
        news = {}
        for path in sorted(self.folder.rglob("*.jsonl")):
            lines = path.read_bytes().splitlines()
            if turns := [turn for line in lines[self._seen.get(path, 0) :] for turn in _turns(json.loads(line))]:
                news[path] = turns
            self._seen[path] = len(lines)
        return news


def run(inputs: Inputs) -> Iterator[Figure]:
    systems = installed()
    with ThreadPoolExecutor(1, initializer=leave_network) as offline:
        measured = [offline.submit(_measure, system).result() for system in systems]
    timings = {system.name: result for system, result in zip(systems, measured, strict=True)}
    for name, about in ABOUT.items():
        yield from _figures(name, about, {system: all_[name] for system, all_ in timings.items() if name in all_})


def _figures(name: str, about: str, samples: Timings) -> Iterator[Figure]:
    peers = {system: median(times) for system, times in samples.items()}
    ours, n = peers.pop(PRODUCT), len(samples[PRODUCT])
    yield Figure(name, round(ours, 1), "ms", n, {peer: round(ms, 1) for peer, ms in peers.items()}, f"{about}.")
    ratios = {peer: round(ms / ours, 3) for peer, ms in peers.items()}
    about = f"The fastest peer's time for {name}, divided by memcore's. The baselines are that ratio for each peer."
    yield Figure(f"{name}_ratio", min(ratios.values()), "x", n, ratios, about, at_least=2)


def leave_network() -> None:
    """Where Linux allows it, leave this thread and all that it starts with loopback only."""
    new_network, set_flags, up = 0x40000000, 0x8914, 1
    if sys.platform == "linux" and ctypes.CDLL(None).unshare(new_network) == 0:
        import fcntl

        with socket.socket() as handle:
            fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))
    else:
        print("peers: no network namespace is allowed here, so only their offline settings apply.", file=sys.stderr)


def _measure(system: System) -> Timings:
    with fresh_home(system):
        history = History(system)
        timings = _ingests(system, history) | _launches(system)
        with system.connected():
            timings |= _searches(system) | _live_appends(system, history)
    with fresh_home(system):
        timings |= _memories(system)
    return {name: times for name, times in timings.items() if system.embeds or not name.endswith("_embedded")}


@contextmanager
def fresh_home(system: System) -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="memcore-peer-") as home:
        system.move_in(Path(home))
        try:
            yield
        finally:
            system.stop()


def _since(start: float) -> float:
    return 1000 * (time.perf_counter() - start)


def _time(call: Callable[[str], object], text: str) -> float:
    start = time.perf_counter()
    call(text)
    return _since(start)


def _ingests(system: System, history: History) -> Timings:
    def take_in() -> tuple[float, float]:
        news = history.news()
        start = time.perf_counter()
        system.ingest(news)
        words = _since(start)
        system.finish_embedding()
        return words, _since(start)

    def append(exchanges: int) -> tuple[float, float]:
        history.talk(exchanges)
        return take_in()

    # A server that follows the transcripts would do part of the work before the clock starts.
    with nullcontext() if system.follows_transcripts else system.connected():
        append(1)  # Creates the store and warms the model.
        history.fill()
        words, embedded = take_in()
        append(LONG_SESSION - 1)
        appends = [append(1) for _ in range(REPEATS)]
    return {
        "ingest_words": [words],
        "ingest_embedded": [embedded],
        "append_words": [ms for ms, _ in appends],
        "append_embedded": [ms for _, ms in appends],
    }


def _turns(record: dict[str, Any]) -> Turns:
    message = record["message"]
    content = message["content"]
    texts = [content] if isinstance(content, str) else [block["text"] for block in content if "text" in block]
    return [{"role": message["role"], "content": text} for text in texts]


def _launches(system: System) -> Timings:
    timings: Timings = {"launch_cold": [], "first_search_cold": [], "launch_warm": []}
    for _ in range(REPEATS):
        system.stop()
        start = time.perf_counter()
        with system.connected():
            timings["launch_cold"].append(_since(start))
            system.search("default value")
            timings["first_search_cold"].append(_since(start))
        start = time.perf_counter()
        with system.connected():
            timings["launch_warm"].append(_since(start))
    return timings


def _searches(system: System) -> Timings:
    author = corpus.Author(seed=3)
    warm_up(system.search)
    if "exception" not in system.search("raise an exception").lower().replace("raise an exception", ""):
        raise MemcoreError(f"{system.name} does not find a common word in the transcripts; check its ingest.")
    return {"search": [_time(system.search, author.query()) for _ in range(CALLS)]}


def _live_appends(system: System, history: History) -> Timings:
    times = []
    for number in range(REPEATS):
        asked, beside = f"quokka{number}", f"wombat{number}"
        history.long.ask(f"Rename {asked} to {beside}.").say(history.author.prose(65)).save()
        news = {} if system.follows_transcripts else history.news()
        start = time.perf_counter()
        if news:
            system.ingest(news)
        while beside not in system.search(asked) and system.follows_transcripts:
            if _since(start) > 30_000:
                raise MemcoreError(f"{system.name} did not notice a new exchange in 30 s; check its watcher.")
        times.append(_since(start))
    return {"append_live": times}


def warm_up(search: Callable[[str], object]) -> None:
    """A model that loads in the background gets the time to, so that no answer is timed without it."""
    start = time.perf_counter()
    while _since(start) < 3000:
        search("warm the caches")
        time.sleep(0.3)


def _memories(system: System) -> Timings:
    probes = memory_corpus.paraphrases[:PARAPHRASES]
    texts = list(dict.fromkeys([*(probe["memory"] for probe in probes), *memory_corpus.memories()]))[:MEMORIES]
    questions = [item["question"] for item in memory_corpus.plain + memory_corpus.identifiers][:CALLS]
    with system.connected():
        system.write(texts[0])
        warm_up(system.recall)
        writes = [_time(system.write, text) for text in texts[1:]]
        found = sum(probe["memory"][:30] in system.recall(probe["question"]) for probe in probes)
        if system.embeds and found < len(probes) / 2:
            raise MemcoreError(f"{system.name} found {found} of {len(probes)} paraphrases; check that its model loads.")
        return {"memory_write": writes[-CALLS:], "memory_query": [_time(system.recall, text) for text in questions]}

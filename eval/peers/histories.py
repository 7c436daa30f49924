"""Times memcore on the staged histories taken together, beside deja-vu and another build."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import psutil

from eval import memory_corpus, questions
from eval.inputs import Inputs, NotGiven
from eval.peers.comparison import fresh_home, leave_network, warm_up
from eval.peers.systems import Memcore, System, installed
from eval.results import PRODUCT, Figure
from eval.speed.history import parse_every_line
from eval.speed.timing import seconds
from eval.staged import History, histories
from memory_core.doors import control

RELEASED = "the released build"
_SEARCHES = 30
_FIGURES = {
    "ingest": ("s", None, "The first ingest, from an empty store until searchable by words."),
    "embedding": ("s", None, "`memcore index` after that."),
    "first_command": ("ms", 600, "`memcore search` with nothing running."),
    "next_command": ("ms", 100, "The median of the five such commands that follow it, a second apart."),
    "search": ("ms", 15, f"The median of {_SEARCHES} questions through MCP, over all projects."),
    "service_memory": (
        "MB",
        250,
        "The service's resident memory after those, and after writing and recalling memories.",
    ),
}


def run(inputs: Inputs) -> Iterator[Figure]:
    staged, systems = histories(inputs), installed(embedding_peers=False)
    if len(systems) == 1:
        raise NotGiven("deja-vu on the PATH")
    if inputs.released:
        systems.append(Memcore(RELEASED, [str(inputs.released)]))
    paths = [path for history in staged for paths in history.transcripts.values() for path in paths]
    parsing = min(seconds(parse_every_line, paths) for _ in range(2))
    with ThreadPoolExecutor(1, initializer=leave_network) as offline:
        measured = [offline.submit(_measure, system, staged).result() for system in systems]
    ours, peer = measured[:2]
    size = f" {len(staged)} histories, {sum(path.stat().st_size for path in paths) / 1e6:.0f} MB in one home."
    for name, (unit, at_most, about) in _FIGURES.items():
        beside = {system.name: round(m[name], 1) for system, m in zip(systems, measured, strict=True) if name in m}
        n = _SEARCHES if name == "search" else 1
        yield Figure(name, beside.pop(PRODUCT), unit, n, beside, about + size, at_most=at_most)
    about, beside = "The first ingest, in passes of json.loads over every line.", {"seconds a pass": round(parsing, 2)}
    yield Figure("ingest_passes", round(ours["ingest"] / parsing, 2), "x", 1, beside, about, at_most=1.7)
    for name, target in (("ingest", 4), ("search", 2)):
        ratio = round(peer[name] / ours[name], 2)
        yield Figure(f"{name}_ratio", ratio, "x", 1, {}, "deja-vu's time divided by ours.", at_least=target)
    if inputs.released:
        ratio = round(ours["embedding"] / measured[-1]["embedding"], 2)
        yield Figure("embedding_share", ratio, "x", 1, {}, "Our time divided by the released build's.", at_most=0.5)


def _measure(system: System, staged: list[History]) -> dict[str, float]:
    asked = questions.spread(staged, _SEARCHES)
    with fresh_home(system):
        for history in staged:
            history.copy_transcripts(system.home)
        measured = {"ingest": seconds(system.ingest, {})}
        if isinstance(system, Memcore):
            measured["embedding"] = seconds(system.finish_embedding)
            system.cli("nightly")
            measured |= _commands(system, asked[:6])
        with system.connected():
            warm_up(system.search)
            measured["search"] = 1000 * median(seconds(system.search, question) for question in asked)
            if system.name == PRODUCT:  # Without AVX-512, the released build's recall crashes its Postgres.
                measured["service_memory"] = _service_memory(system)
    return measured


def _commands(system: Memcore, asked: list[str]) -> dict[str, float]:
    system.stop()
    times = []
    for question in asked:
        times.append(1000 * seconds(system.cli, "search", question))
        time.sleep(1)
    return {"first_command": times[0], "next_command": median(times[1:])}


def _service_memory(system: System) -> float:
    for text in memory_corpus.memories()[:20]:
        system.write(text)
        system.recall(text)
    [service] = control.running(system.home / "memcore").values()
    return psutil.Process(service["pid"]).memory_info().rss / 1e6

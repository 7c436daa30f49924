"""How the cost grows with ten times the input: test runs in a day, notes, candidates and pasted logs."""

import json
import random
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import product
from typing import NamedTuple

import psutil

from eval.inputs import Inputs
from eval.results import Figure
from eval.sandbox import START, Sandbox, sandbox
from eval.speed.timing import peak_megabytes
from memory_core.store import embedded
from memory_core.upkeep.demo.writers import ClaudeWriter

_LINEAR = 15
"""Ten times the input may cost this many times as much: indexes deepen and caches fill."""
_LOG_BYTES = 59_000_000
_NAMES = ["".join(letters) for letters in product("bdfgkpvz", "aiou", "bdfgkpvz", "aiou", "bdfgkpvz", "aiou", "kpvz")]
Job = Callable[[], object]


class _LogCost(NamedTuple):
    ingest: float
    search: float
    megabytes: float


def run(inputs: Inputs) -> Iterator[Figure]:
    yield _tenfold("test_runs", 2_000, _test_runs, "Ingest and card of a day of test runs with distinct targets.")
    yield _tenfold("notes", 5_000, _notes, "`memcore import` of distinct notes.")
    yield _tenfold("candidates", 5_000, _candidates, "`memcore nightly` over prompts that each make a candidate.")
    yield from _logs()


def _cpu_seconds(box: Sandbox, job: Job) -> float:
    """Those of this process, its ended children and Postgres. Other work on the machine does not count."""

    def spent() -> float:
        box.core.db.close()  # A connection's time goes to the server's once it has ended.
        time.sleep(0.2)
        server, total = psutil.Process(embedded.server_pid(box.core.settings.home)), 0.0
        for process in {psutil.Process(), server, *server.children()}:
            with suppress(psutil.NoSuchProcess):
                times = process.cpu_times()
                total += times.user + times.system + times.children_user + times.children_system
        return total

    before = spent()
    job()
    return spent() - before


def _tenfold(name: str, size: int, prepare: Callable[[Sandbox, int], Job], about: str) -> Figure:
    taken = {}
    for count in (size, 10 * size):
        with sandbox(model=False) as box:
            box.cli("ingest")
            taken[count] = _cpu_seconds(box, prepare(box, count))
    return _ratio(name, taken, about)


def _ratio(name: str, taken: dict[int, float], about: str) -> Figure:
    few, many = taken.values()
    beside = {f"CPU seconds for {count:,}": round(seconds, 1) for count, seconds in taken.items()}
    return Figure(name, round(many / few, 1), "x", 1, beside, about, at_most=_LINEAR, model=None)


def _test_runs(box: Sandbox, count: int) -> Job:
    session = ClaudeWriter(box.claude_home, "/work/shop", START, pace=0.5).ask("Run each test file.")
    for name in _NAMES[:count]:
        session.run(f"pytest tests/test_{name}.py", "=== 3 passed in 0.1s ===")
    session.save()

    def job() -> None:
        box.cli("ingest")
        assert box.cli("card", "--full", str(START.date())).count("3 passed") == count

    return job


def _notes(box: Sandbox, count: int) -> Job:
    notes = (json.dumps({"type": "fact", "content": f"The {name} queue retries twice."}) for name in _NAMES[:count])
    (path := box.root / "notes.jsonl").write_text("\n".join(notes), encoding="utf-8")
    (project := box.root / "shop").mkdir()

    def job() -> None:
        assert f"Imported {count:,} notes" in box.cli("import", str(path), "--project", str(project))

    return job


def _candidates(box: Sandbox, count: int) -> Job:
    for first in range(0, count, 100):
        session = ClaudeWriter(box.claude_home, "/work/shop", START - timedelta(hours=first // 100))
        for name in _NAMES[first : first + 100]:
            session.ask(f"From now on always run {name} before you commit.")
        session.save()

    def job() -> None:
        box.cli("nightly")
        assert box.rows("SELECT count(*) FROM candidates WHERE kind = 'preference'")[0][0] == count

    return job


def _logs() -> Iterator[Figure]:
    one, ten = _read_logs(1), _read_logs(10)
    ingest, search = {1: one.ingest, 10: ten.ingest}, {1: one.search, 10: ten.search}
    yield _ratio("logs.ingest", ingest, "`memcore ingest` of pasted logs of 59 MB, with a new id on every line.")
    yield _ratio("logs.search", search, "A search for a word at the end of each of those logs.")
    about = "The peak resident memory of the Python processes that ingest ten such logs."
    yield Figure("logs.memory", ten.megabytes, "MB", 1, {"one log": one.megabytes}, about, model=None)


def _read_logs(count: int) -> _LogCost:
    with sandbox(model=False) as box:
        box.cli("ingest")
        session, peaks = ClaudeWriter(box.claude_home, "/work/shop", START), list[float]()
        for number in range(count):
            session.ask(_log(number) + "the zeppelin crashed").say("Seen.").save()

        def search() -> None:
            found = box.tool("context_search", query="zeppelin", project="all")
            assert found.count("the zeppelin crashed") == count

        ingest = _cpu_seconds(box, lambda: peaks.append(peak_megabytes("ingest")))
        return _LogCost(ingest, _cpu_seconds(box, search), peaks[0])


def _log(seed: int) -> str:
    draw, lines, size = random.Random(seed), list[str](), 0
    while size < _LOG_BYTES:
        at = START + timedelta(seconds=len(lines) / 10)
        lines.append(
            f"{at:%Y-%m-%d %H:%M:%S} INFO worker-{draw.randrange(16)} GET /api/orders/{draw.randrange(1000)} "
            f"request={draw.getrandbits(48):012x} took {draw.randrange(900)} ms\n"
        )
        size += len(lines[-1])
    return "".join(lines)

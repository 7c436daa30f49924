"""What goes on during the kills: transcripts grow, and an agent writes."""

import itertools
import random
import re
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mcp import MCPError

from eval.sandbox import Sandbox, cited
from eval.speed.timing import Tool, tools
from memory_core.base.errors import MemcoreError

_MARK = re.compile(r"entry\d+")


def growing(source: Path, target: Path, steps: int, chance: random.Random) -> Iterator[None]:
    """Copies transcripts in so many steps, several files at a time, and stops at any byte."""
    files = sorted(source.rglob("*.jsonl"))
    chance.shuffle(files)
    pieces = []
    for number, path in enumerate(files):
        size = path.stat().st_size
        edges = [0, *sorted(chance.randrange(size) for _ in range(3)), size]
        pieces += [(number + 2 * turn, path, *span) for turn, span in enumerate(itertools.pairwise(edges))]
    pieces.sort()
    for step in range(steps):
        for _, path, start, end in pieces[len(pieces) * step // steps : len(pieces) * (step + 1) // steps]:
            copy = target / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            with copy.open("ab") as file:
                file.write(path.read_bytes()[start:end])
        yield


class Agent:
    """Writes through `memcore mcp` without a pause, and never repeats a call."""

    def __init__(self) -> None:
        self.acknowledged: list[tuple[str, int, str]] = []
        self.failures: list[str] = []
        self._stopping = threading.Event()

    @contextmanager
    def writing(self, box: Sandbox) -> Iterator[None]:
        project = box.root / "project"
        project.mkdir(exist_ok=True)
        with tools(box) as tool:
            thread = threading.Thread(target=self._work, args=(tool, str(project)))
            thread.start()
            try:
                yield
            finally:
                self._stopping.set()
                thread.join()

    def _work(self, tool: Tool, project: str) -> None:
        for number in itertools.takewhile(lambda _: not self._stopping.is_set(), itertools.count()):
            mark = f"entry{number}"
            try:
                match number % 3:
                    case 0:
                        kind, reply = "memory", tool("upsert_preference", content=f"Prefer {mark}")
                    case 1:
                        kind, reply = (
                            "note",
                            tool("context_remember", type="fact", content=f"We use {mark}", project=project),
                        )
                    case _:  # Unlike the others, this one would be stored again if it were sent again.
                        kind, reply = (
                            "note",
                            tool("context_record_test", command=f"check {mark}", passed=True, project=project),
                        )
                self.acknowledged.append((kind, cited(kind, reply)[0], mark))
            except (MCPError, MemcoreError) as error:
                self.failures.append(str(error))

    def lost_and_repeated(self, box: Sandbox) -> tuple[int, int]:
        rows = box.rows("SELECT 'memory', id, content FROM memories UNION ALL SELECT 'note', id, content FROM notes")
        stored = [(kind, number, mark) for kind, number, content in rows for mark in _MARK.findall(content)]
        copies = Counter(mark for _, _, mark in stored)
        reaffirmed = box.rows("SELECT id FROM memory_events WHERE action = 'reaffirmed'")
        return len(set(self.acknowledged) - set(stored)), copies.total() - len(copies) + len(reaffirmed)

"""Where the standing instructions stand in a staged history. A label holds a turn's hash and offsets, and no word of it."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from eval.inputs import ROOT, json_lines
from eval.staged import History
from memory_core.base.errors import MemcoreError

KEY = ROOT / "eval/data/instructions"
SECOND_OPINION = KEY / "second"


class Label(NamedTuple):
    turn: str
    start: int
    end: int
    instruction: int
    """The repeats of one instruction share a number."""
    clear: bool


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class Labels:
    def __init__(self, history: History, folder: Path = KEY) -> None:
        path = folder / f"{history.name}.jsonl"
        if not path.exists():
            raise MemcoreError(f"No labels are about {history.home}; stage it as eval/data/README.md says.")
        self.all = [Label(**row) for row in json_lines(path.read_bytes())]
        self._home = str(history.home)

    def within(self, turn: str, part: str) -> list[Label]:
        """The labels that share with this part of a turn at least half of the shorter of the two."""
        turn, part = turn.replace(self._home, "~"), part.replace(self._home, "~")  # Wherever it is staged.
        while part not in turn and ": " in part:  # A list item is given with its lead-in.
            part = part.partition(": ")[2]
        key, start = digest(turn), turn.find(part)
        if start < 0:
            return []
        return [
            label
            for label in self.all
            if label.turn == key
            and 2 * (min(label.end, start + len(part)) - max(label.start, start))
            >= min(len(part), label.end - label.start)
        ]

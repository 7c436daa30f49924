"""A staged history: a home folder with one developer's transcripts, and a checkout of what they worked on."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from eval.inputs import Inputs, NotGiven
from eval.sandbox import Sandbox, sandbox
from memory_core.base.errors import MemcoreError


@dataclass(frozen=True)
class History:
    home: Path

    @cached_property
    def transcripts(self) -> dict[str, list[Path]]:
        """By client. Codex's are in the order in which they began."""
        folders = {"claude": ".claude/projects", "codex": ".codex/sessions"}
        return {client: sorted((self.home / folder).rglob("*.jsonl")) for client, folder in folders.items()}

    @cached_property
    def checkout(self) -> Path:
        for folder, children, _ in os.walk(self.home):
            if ".git" in children:
                return Path(folder)
            children[:] = sorted(child for child in children if not child.startswith("."))
        raise MemcoreError(f"{self.home} holds no git checkout; stage it as eval/data/README.md says.")

    @cached_property
    def name(self) -> str:
        """The repository, and a digest of the sessions' ids that tells its developers apart wherever they are staged."""
        sessions = sorted(path.name for paths in self.transcripts.values() for path in paths)
        return f"{self.checkout.name}-{hashlib.sha256(' '.join(sessions).encode()).hexdigest()[:4]}"

    def copy_transcripts(self, home: Path) -> None:
        """Into another home, for a peer that writes beside them."""
        for paths in self.transcripts.values():
            for path in paths:
                copy = home / path.relative_to(self.home)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(path.read_bytes())

    @contextmanager
    def ingested(self, *, model: bool = False) -> Iterator[Sandbox]:
        """A throwaway store that has read the history. Nothing is embedded yet."""
        with sandbox(model=model, home=self.home) as box:
            box.cli("ingest")
            yield box


def histories(inputs: Inputs) -> list[History]:
    if not inputs.histories:
        raise NotGiven("--history DIR")
    found = [History(home) for home in dict.fromkeys(inputs.histories)]
    for history in found:
        if not any(history.transcripts.values()):
            raise MemcoreError(f"{history.home} holds no transcripts; stage it as eval/data/README.md says.")
    return found

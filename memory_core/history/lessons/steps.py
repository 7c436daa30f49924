"""The steps of a shell line, as they were typed."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ingest.activity import shell

_MAX_LINE = 4_000
_SETUP = ("cd", "pushd", "export", "unset", "source", ".")


@dataclass(frozen=True)
class Step:
    words: tuple[str, ...]
    """With their quotes, and without redirections."""
    setup: tuple[str, ...]
    """The commands just before it that chose its folder or environment."""

    @cached_property
    def bare(self) -> str:
        return " ".join(self.words)

    @cached_property
    def text(self) -> str:
        return " && ".join([*self.setup, self.bare])

    @cached_property
    def program(self) -> str:
        return self._called[0].rpartition("/")[2] if self._called else ""

    @cached_property
    def subcommand(self) -> str | None:
        return next((word for word in self._called[1:2] if word.isalpha()), None)

    @cached_property
    def script(self) -> str | None:
        """What follows `run`, as in `npm run lint`."""
        operands = [word for word in self._called if not word.startswith("-")]
        return next((word for before, word in pairwise(operands) if before == "run"), None)

    @cached_property
    def moves(self) -> tuple[str, ...]:
        return tuple(command for command in self.setup if command.startswith(("cd ", "pushd ")))

    @cached_property
    def _called(self) -> list[str]:
        return [word for word in self.words if "=" not in word and word not in ("env", "command")]

    @cached_property
    def only_reads(self) -> bool:
        return shell.is_probe(self.bare)


def of(command: str) -> list[Step]:
    found: list[Step] = []
    setup: list[str] = []
    for words in shell.as_typed(command[:_MAX_LINE]):
        if words[0] in _SETUP:
            setup.append(" ".join(words))
        else:
            found.append(Step(tuple(words), tuple(setup)))
            setup = []
    return found


def terms(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))

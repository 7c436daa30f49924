"""Seeded transcripts of both clients at any size, with natural vocabulary and about 4% of the bytes in conversation.

Prose is a word chain over the docstrings of Python's standard library, and tool output is its source, so the same seed
gives the same files on the same Python version.
"""

import random
import re
import sysconfig
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from memory_core.upkeep.demo.writers import ClaudeWriter, CodexWriter, Writer

FIRST_DAY = datetime(2025, 1, 6, 8, tzinfo=UTC)
DAYS = 365
PROJECTS = [f"/work/project-{number}" for number in range(20)]


@cache
def _library() -> tuple[str, dict[str, list[str]], list[str]]:
    root = Path(sysconfig.get_path("stdlib"))
    files = [path for path in sorted([*root.glob("*.py"), *root.glob("*/*.py")]) if "test" not in path.parent.name]
    source = "".join(
        path.read_text(encoding="utf-8", errors="ignore") for path in files if path.parent.name != "encodings"
    )
    words = [word for text in re.findall(r'"""(.*?)"""', source, re.DOTALL) for word in text.split() if len(word) < 40]
    following = defaultdict(list)
    for word, after in zip(words, [*words[1:], words[0]], strict=True):
        following[word].append(after)
    return source, following, words


class Author:
    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self.source, self.following, self.words = _library()

    def prose(self, typical_words: int) -> str:
        """Lengths are log-normal, and one word in 200 is a name that is new to the corpus."""
        chance, word, said = self.chance, self.chance.choice(self.words), []
        for _ in range(int(chance.lognormvariate(0, 0.8) * typical_words) + 2):
            options = self.following[word]
            said.append(word := options[int(chance.random() * len(options))])
            if chance.random() < 0.005:
                said.append(f"{self.name()}_{chance.randrange(10_000)}")
        return " ".join(said)

    def name(self) -> str:
        return re.sub(r"\W", "", self.chance.choice(self.words)).lower() or "item"

    def code(self, typical_bytes: int) -> str:
        start = self.chance.randrange(len(self.source))
        return self.source[start : start + int(self.chance.lognormvariate(0, 0.9) * typical_bytes)]

    def query(self) -> str:
        return " ".join(self.prose(8).split()[: self.chance.randint(2, 10)])

    def exchange(self, session: Writer, *, tools: bool = True) -> None:
        chance = self.chance
        session.ask(self.prose(25))
        for _ in range(chance.randint(0, 6) * tools):
            path, kind = f"src/{self.name()}/{self.name()}.py", chance.random()
            if chance.random() < 0.5:
                session.say(self.prose(14), final=False)
            if kind < 0.55:
                session.run(f"sed -n 1,200p {path}", self.code(3_400))
            elif kind < 0.85:
                session.edit(path, self.code(1_700))
            elif kind < 0.97:
                failed = chance.random() < 0.3
                session.run("pytest -q", f"{self.code(600)}\n{'1 failed, ' * failed}40 passed in 1.2s", int(failed))
            else:
                session.commit(f"{chance.getrandbits(28):07x}", f"Change {self.name()} {self.name()}")
        session.say(self.prose(65))


def generate(claude: Path, codex: Path, *, megabytes: float = 0, turns: int = 0, seed: int = 1) -> None:
    """Write so many megabytes of work or, with `turns`, that many turns of talk alone."""
    author, written, goal = Author(seed), 0.0, turns or megabytes * 1e6
    chance = author.chance
    while written < goal:
        at = FIRST_DAY + timedelta(days=int(DAYS * written / goal), minutes=chance.uniform(0, 720))
        project = PROJECTS[min(int(chance.expovariate(0.25)), len(PROJECTS) - 1)]
        session = (
            CodexWriter(codex, project, at, pace=4)
            if chance.random() < 0.3
            else ClaudeWriter(claude, project, at, pace=6)
        )
        exchanges = int(chance.lognormvariate(2.4, 0.9)) + 1
        for _ in range(exchanges):
            author.exchange(session, tools=not turns)
        session.save()
        written += 2 * exchanges if turns else session.path.stat().st_size


def kept(root: Path, megabytes: int) -> Path:
    """A folder with `claude` and `codex` in it, generated unless an earlier run left it there."""
    if not ((folder := root / str(megabytes)) / "done").exists():
        generate(folder / "claude", folder / "codex", megabytes=megabytes)
        (folder / "done").touch()
    return folder

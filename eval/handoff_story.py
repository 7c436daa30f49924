"""A seeded project: real commits, transcripts of both clients and notes, with a record of what holds at the end."""

import os
import random
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, Self

from eval.sandbox import Sandbox, cited
from memory_core.upkeep.demo.writers import ClaudeWriter, CodexWriter, Writer

Fact = str
"""Words that are in one statement and no other."""

_AREAS = "billing search export login upload audit email queue report cache import webhook".split()  # noqa: SIM905
_PARTS = "parser client schema worker router limiter".split()  # noqa: SIM905
_NOTES = {
    "decision": "The {topic} retries {n} times with backoff, because the upstream service drops requests under load.",
    "constraint": "The {topic} must answer within {n}00 ms, as the mobile app gives up after that.",
    "task": "Add metrics to the {topic} in {file}, and alert above {n} errors a minute.",
    "blocker": "The {topic} cannot ship until staging has {n} more test accounts.",
    "failed_attempt": "Tried {n} threads for the {topic} in {file}; dropped, since they deadlocked on the pool.",
    "fact": "The {topic} is defined in {file} and reads batches of {n}0 rows.",
    "assumption": "No customer sends the {topic} more than {n} requests a second.",
}
_WEIGHTS = (5, 2, 4, 1, 2, 4, 1)


class _Note(NamedTuple):
    number: int
    kind: str
    file: str
    content: bytes | None


def git(folder: Path, *arguments: str) -> str:
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    command = ["git", "-c", "user.name=Eval", "-c", "user.email=eval@example.com", "-c", "gc.auto=0", *arguments]
    return subprocess.run(
        command, cwd=folder, env=env, capture_output=True, encoding="utf-8", check=True
    ).stdout.strip()


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


class Story:
    def __init__(self, box: Sandbox, seed: int) -> None:
        self.box, self.chance = box, random.Random(seed)
        self.folder = box.claude_home.parent.resolve() / f"work/project{seed}"
        self.length = self.chance.randint(4, 12)
        self.sessions: list[Writer] = []
        self.history = ""
        self.stale: set[Fact] = set()
        self._open: dict[Fact, _Note] = {}
        self._stopped_at: list[Fact] = []
        self._commits: list[str] = []
        self._test = ""
        self._topics = [f"{area} {part}" for area in _AREAS for part in _PARTS]
        self.chance.shuffle(self._topics)
        self._files = [f"src/{area}/{part}.py" for area in _AREAS[:6] for part in _PARTS[:3]]
        for name in self._files:
            write(self.folder / name, f"# {name} of project {seed}\n")
        git(self.folder, "init", "-q", "-b", "main")
        self.commit("Start")

    @property
    def live(self) -> list[Fact]:
        return [fact for fact in (*self._open, *self._stopped_at) if fact not in self.stale]

    def _content(self, name: str) -> bytes | None:
        return path.read_bytes() if (path := self.folder / name).is_file() else None

    def play(self) -> Self:
        self._note("objective", "Move every customer to the new {topic} before the old one is switched off.")
        for _ in range(self.length):
            self.work()
        if self.chance.random() < 0.3:
            self._session().ask("What does HTTP 409 mean?").say("A conflict with the resource's state.").save()
        for mishap in (self._revert, self._delete, self._edit):
            if self.chance.random() < 0.4:
                mishap()
                self.stale.add(self._test)
        for fact, note in self._open.items():
            now = self._content(note.file)
            if (note.kind == "fact" and now != note.content) or (note.kind == "task" and now is None):
                self.stale.add(fact)
        return self

    def commit(self, subject: str) -> str:
        git(self.folder, "add", "-A")
        git(self.folder, "commit", "-qm", subject)
        return git(self.folder, "rev-parse", "--short=7", "HEAD")

    def work(self) -> None:
        """One session: a few requests that edit and test, a commit, some notes and a plan left open."""
        topic, files = self._topics.pop(), self.chance.sample(self._files, self.chance.randint(2, 4))
        for name in files:
            self._rewrite(name)
        sha = self.commit(f"Rework the {topic}")
        session = self._session()
        for name in files:
            request = self._exchange(session, topic, name)
        self.stale |= {self._test} - {""}
        self._test = f"{100 + len(self.sessions)} passed"
        session.run("pytest -q", self._told(f"{'.' * 100}\n{self._test} in 4.2s")).commit(sha, f"Rework the {topic}")
        self._commits.append(f"{sha} “Rework the {topic}”")
        steps = [f"Document the {topic}", f"Load-test the {topic}"]
        self._stopped_at = [request, self._test, self._told(self._commits[-1]), *map(self._told, steps)]
        if self.chance.random() < 0.4:
            self._stopped_at.append(self._told(f"make deploy-{topic.replace(' ', '-')}"))
            session.run(self._stopped_at[-1], "error: the registry refused the image", 2)
        session.plan({f"Rework the {topic}": "completed"} | dict.fromkeys(steps, "pending"))
        session.say(self._told(f"The {topic} is reworked and committed. Its docs and a load test remain.")).save()
        self._keep_notes()

    def _session(self) -> Writer:
        writer, home = self.chance.choice([(ClaudeWriter, self.box.claude_home), (CodexWriter, self.box.codex_home)])
        self.sessions.append(writer(home, str(self.folder), datetime.now(UTC), pace=0))
        return self.sessions[-1]

    def _exchange(self, session: Writer, topic: str, name: str) -> Fact:
        request = f"Make the {topic} handle empty input in {name}"
        listing = "\n".join(f"def step_{n}(rows): return [row for row in rows if row.size > {n}]" for n in range(60))
        session.ask(self._told(f"{request}. It crashed twice last night, and I would rather not add a dependency."))
        session.run(f"cat {name}", self._told(listing)).edit(name, listing[:600])
        session.run("pytest -q", self._told("E   AssertionError: assert None == []\n" * 20 + "1 failed in 3.9s"), 1)
        answer = (
            f"I changed {name} so that an empty batch returns early. The crash came from indexing the first row "
            "before checking the length. Callers that relied on the exception now get an empty list, which I "
            "checked at each call site. I added a regression test and left the public signature alone."
        )
        session.edit(name, listing[:200]).say(self._told(answer))
        return request

    def _told(self, text: str) -> str:
        self.history += text + "\n"
        return text

    def _keep_notes(self) -> None:
        for fact, (number, kind, *_) in list(self._open.items()):
            if kind in ("task", "blocker") and self.chance.random() < 0.3:
                self.box.tool("context_remember", closes=number, project=str(self.folder))
            elif kind == "decision" and self.chance.random() < 0.1:
                self._note(kind, _NOTES[kind], supersedes=number)
            else:
                continue
            del self._open[fact]
            self.stale.add(fact)
        for kind in self.chance.choices(list(_NOTES), _WEIGHTS, k=self.chance.randint(1, 4)):
            self._note(kind, _NOTES[kind])

    def _note(self, kind: str, template: str, **more: int) -> None:
        name = self.chance.choice(self._files)
        content = self._told(template.format(topic=self._topics.pop(), file=name, n=self.chance.randint(2, 9)))
        self.box.now = datetime.now(UTC)
        reply = self.box.tool("context_remember", type=kind, content=content, project=str(self.folder), **more)
        self._open[content] = _Note(cited("note", reply)[0], kind, name, self._content(name))

    def _rewrite(self, name: str) -> None:
        write(self.folder / name, f"BATCH = {self.chance.random()}\n")

    def _revert(self) -> None:
        """Half of the reverts have a message that does not name the commit."""
        git(self.folder, "revert", "--no-edit", "HEAD")
        if self.chance.random() < 0.5:
            git(self.folder, "commit", "-q", "--amend", "-m", "Back out the last change")
        self.stale.add(self._commits[-1])

    def _delete(self) -> None:
        described = [note.file for note in self._open.values() if note.kind == "fact"]
        name = self.chance.choice(described or self._files)
        self._files.remove(name)
        (self.folder / name).unlink()

    def _edit(self) -> None:
        self._rewrite(self.chance.choice(self._files))

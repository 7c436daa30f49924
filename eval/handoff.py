"""Packs for scripted projects in real git repositories: what is there, what is wrongly vouched for, and how fast."""

import random
import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from statistics import median

from eval.handoff_story import Fact, Story, git, write
from eval.inputs import Inputs
from eval.results import PRODUCT, Figure, share
from eval.sandbox import Sandbox, sandbox
from memory_core.history import capture
from memory_core.recall.handoff.pack import BUDGET
from memory_core.upkeep.demo.writers import ClaudeWriter, CodexWriter

PROJECTS, SESSIONS, FILES, TRIALS = 20, 1_000, 10_000, 40
_TAIL = f"the last {BUDGET:,} characters of prompts, replies, notes and tool output"
_SCRIPTED = f"{PROJECTS} seeded projects of 4 to 12 sessions in both clients, through context_resume at its default."


def run(inputs: Inputs) -> Iterator[Figure]:
    with sandbox(model=False) as box:
        stories = [Story(box, seed).play() for seed in range(PROJECTS)]
        packs = [(story, box.tool("context_resume", project=str(story.folder))) for story in stories]
        raw = [sum(session.path.stat().st_size for session in story.sessions) for story in stories]
    yield from _truthfulness(packs)
    baseline = {
        "the transcript files, in bytes": round(median(raw)),
        "prompts, replies, notes and tool output": round(median(len(story.history) for story in stories)),
    }
    size = round(median(len(pack) for _, pack in packs))
    yield Figure("size", size, "characters", PROJECTS, baseline, f"Median. {_SCRIPTED}", at_most=BUDGET, model=None)
    yield _speed()


def _labels(fact: Fact, pack: str) -> set[str]:
    """Of each line that has the fact, its own label or its heading's: "stale", "verified" or none."""
    found, heading = set(), ""
    for row in pack.splitlines():
        if row.startswith("## "):
            heading = row
        elif row.startswith("- ") and fact in row:
            label = re.search(r"(?:\(|; )(stale|verified): ", row + heading)
            found.add(label[1] if label else "none")
    return found


def _truthfulness(packs: list[tuple[Story, str]]) -> Iterator[Figure]:
    present = [
        {
            PRODUCT: bool(_labels(fact, pack) - {"stale"}),
            _TAIL: fact in story.history[-BUDGET:],
        }
        for story, pack in packs
        for fact in story.live
    ]
    about = (
        "Open notes that still hold, and the last request, plan, commit, failed command and green test. "
        f"One that is labelled stale counts as absent. {_SCRIPTED}"
    )
    yield share("live_facts_present", present, about, at_least=95, model=None)
    stale = [(fact, story, pack) for story, pack in packs for fact in story.stale]
    vouched = sum(bool(_labels(fact, pack) - {"stale"}) for fact, _, pack in stale)
    baseline = {f"shown with no warning in {_TAIL}": sum(fact in story.history[-BUDGET:] for fact, story, _ in stale)}
    about = (
        "Superseded and closed notes, facts about files since deleted or rewritten, reverted commits, and tests "
        "followed by an edit. One shown with no warning counts as verified. "
        f"The pack shows {sum('stale' in _labels(f, pack) for f, _, pack in stale)} as stale."
    )
    yield Figure("stale_facts_verified", vouched, "facts", len(stale), baseline, about, at_most=0, model=None)


def _speed() -> Figure:
    with sandbox(model=False) as box:
        story = _large_project(box)
        capture.watch(box.core)
        ours, plain = [], []
        for _ in range(TRIALS + 1):
            started = time.perf_counter()
            pack = box.tool("context_resume", project=str(story.folder))
            between = time.perf_counter()
            git(story.folder, "status", "--porcelain")
            ours.append(between - started)
            plain.append(time.perf_counter() - between)
        assert "verified: no file has changed since" in pack, "the slowest check, of every file's time, did not run"
    about = (
        f"Median of context_resume through an in-process MCP client, for {SESSIONS:,} sessions and {FILES:,} files, "
        "with transcripts watched as in the service. The last test is green, so every file is checked."
    )
    baseline = {"git status alone": round(median(plain[1:]) * 1000, 1)}
    return Figure(
        "build_time", round(median(ours[1:]) * 1000, 1), "ms", TRIALS, baseline, about, at_most=150, model=None
    )


def _large_project(box: Sandbox) -> Story:
    story, chance = Story(box, 0), random.Random(0)
    names = [f"lib/part{number // 100}/unit{number}.py" for number in range(FILES)]
    for name in names:
        write(story.folder / name, f"NAME = {name!r}\n")
    story.commit("Add the library")
    start = datetime.now(UTC) - timedelta(hours=SESSIONS + 1)
    for number in range(SESSIONS - story.length):
        writer, home = (ClaudeWriter, box.claude_home) if number % 2 else (CodexWriter, box.codex_home)
        session = writer(home, str(story.folder), start + timedelta(hours=number))
        for name in chance.sample(names, 5):
            session.ask(f"Tidy {name}").edit(name).run("pytest -q", "40 passed in 2s").say(f"I tidied {name}.")
        session.save()
    for _ in range(story.length):
        story.work()
    box.cli("ingest")
    git(story.folder, "status")  # As any use of git does, this settles the index for files written in its second.
    return story

"""Handoffs on replayed real histories: do they cover the last session, tell the truth, and hold what is needed?"""

import json
import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median

from eval import pack_checks
from eval.audit import transcripts
from eval.inputs import ROOT, Inputs, json_lines
from eval.metrics import holds_answer, percent
from eval.past import MAIN
from eval.replay import Replay, Session, replayed
from eval.results import PRODUCT, Figure
from eval.staged import History, histories

RELEASED = "the released build"
NEEDS = ROOT / "eval/data/needs/packs"


@dataclass(frozen=True)
class Build:
    run: Callable[..., str]
    """Runs a command in the current folder."""
    resume: Callable[[], str]


@dataclass
class Stop:
    """A moment at which a pack is taken: before a session, or with needs after one."""

    at: datetime
    session: Session
    branch: str
    previous: str | None = None
    needs: list[list[str]] = field(default_factory=list)
    packs: dict[str, str] = field(default_factory=dict)


@dataclass
class Tally:
    covered: list[bool] = field(default_factory=list)
    needs: list[bool] = field(default_factory=list)
    claims: list[pack_checks.Claim] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    labels: int = 0
    seconds: list[float] = field(default_factory=list)


def run(inputs: Inputs) -> Iterator[Figure]:
    tallies: dict[str, Tally] = defaultdict(Tally)
    given = histories(inputs)
    for history in given:
        _measure(history, inputs, tallies)
    yield from _figures(tallies, ", ".join(history.name for history in given))


def _measure(history: History, inputs: Inputs, tallies: dict[str, Tally]) -> None:
    with replayed(history) as replay, ExitStack() as cleanup:
        box = replay.box
        builds = {PRODUCT: Build(box.cli, lambda: box.tool("context_resume", project=os.getcwd()))}
        if inputs.released:
            builds[RELEASED] = cleanup.enter_context(other_build(inputs.released, box.root / "released"))
        stops = sorted([*_starts(replay), *_ends(replay)], key=lambda stop: stop.at)
        for stop in stops:
            with chdir(replay.advance(stop.at, stop.session, stop.branch)):
                box.core.refresh()
                box.cli("ingest")
                for name, build in builds.items():
                    started = time.perf_counter()
                    stop.packs[name] = build.resume()
                    tallies[name].seconds.append(time.perf_counter() - started)
        for name, build in builds.items():
            owners = _sessions_of_turns(build, replay)
            for stop in stops:
                _score(stop, stop.packs[name], owners, replay, tallies[name])
                if inputs.texts and stop.needs:
                    keep_for_judging(inputs.texts, name, f"{history.home.name}-{stop.session.id}", stop.packs[name])


def keep_for_judging(texts: Path, build: str, name: str, text: str) -> None:
    (folder := texts / ("new" if build == PRODUCT else "old")).mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.txt").write_text(text, "utf-8")


@contextmanager
def other_build(program: Path, store: Path) -> Iterator[Build]:
    """With a store of its own, and its service running, which spares each command the start."""

    def command(*arguments: str) -> str:
        environment = os.environ | {"MEMCORE_HOME": str(store), "PYTHONPATH": ""}
        return subprocess.check_output([program, *arguments], input="", env=environment, encoding="utf-8")

    store.mkdir()
    (store / "config.toml").write_text('timezone = "UTC"\nauto_download = false\n', encoding="utf-8")
    try:
        command("ingest")
        command("hook", "session-start")
        yield Build(command, lambda: command("resume"))
    finally:
        command("stop")


def _starts(replay: Replay) -> Iterator[Stop]:
    """Before each session that the user drove, but the first. The previous one is where they spoke last."""
    sessions = {session.path: session for session in replay.sessions}
    spoken = [said for said in transcripts.read(replay.history).said if said.required and said.file in sessions]
    driven = {said.file for said in spoken}
    for session in replay.sessions:
        at = session.first.at
        earlier = [said for said in spoken if said.at < at and sessions[said.file].first.at < at]
        if session.path in driven and earlier:
            previous = sessions[max(earlier, key=lambda said: said.at).file]
            yield Stop(at, session, session.first.branch, previous=previous.id)


def _ends(replay: Replay) -> Iterator[Stop]:
    sessions = {session.id: session for session in replay.sessions}
    for path in sorted(NEEDS.glob("*.jsonl")):
        for row in json_lines(path.read_bytes()):
            if session := sessions.get(row["after"]):
                needs = [need["answers"] for need in row["needs"]]
                yield Stop(session.last.at + timedelta(seconds=1), session, session.last.branch, needs=needs)


def _sessions_of_turns(build: Build, replay: Replay) -> dict[int, Session]:
    """From an export, whose format every build documents."""
    export = replay.box.root / "store.jsonl"
    build.run("export", str(export))
    tables = defaultdict(list)
    for line in export.read_bytes().splitlines()[1:-1]:
        entry = json.loads(line)
        tables[entry["table"]].append(entry["row"])
    export.unlink()
    sessions = {session.id: session for session in replay.sessions}
    stored = {row["id"]: sessions[row["name"]] for row in tables["sessions"] if row["name"] in sessions}
    return {turn["id"]: stored[turn["session_id"]] for turn in tables["turns"] if turn["session_id"] in stored}


def _score(stop: Stop, pack: str, owners: dict[int, Session], replay: Replay, tally: Tally) -> None:
    if stop.needs:
        tally.needs += [holds_answer(pack, answers) for answers in stop.needs]
        return
    past = replay.past
    cited = {turn: owners[turn] for turn in pack_checks.turns(pack) if turn in owners}
    ends = {turn: session.last_before(stop.at) for turn, session in cited.items()}
    left = {turn: past.tip(end.branch, end.at) for turn, end in ends.items()}
    tally.covered.append(any(session.id == stop.previous for session in cited.values()))
    tally.claims += pack_checks.claims(pack, past, past.tip(stop.branch, stop.at), past.tip(MAIN, stop.at), left)
    tally.sizes.append(len(pack))
    tally.labels += pack_checks.label_characters(pack)


def _figures(tallies: dict[str, Tally], names: str) -> Iterator[Figure]:
    def figure(name: str, value: Callable[[Tally], float], unit: str, n: int, about: str, **target: float) -> Figure:
        values = {build: round(value(tally), 1) for build, tally in tallies.items()}
        limits = target.get("at_least"), target.get("at_most")
        return Figure(name, values.pop(PRODUCT), unit, n, values, f"{about} Replays of {names}.", *limits, model=None)

    def wrong(name: str, verdict: str, about: str) -> Figure:
        def judged(tally: Tally) -> list[bool]:
            return [claim.wrong for claim in tally.claims if claim.verdict == verdict]

        about += f" Of {len(judged(ours))} commits and files called {verdict}."
        return figure(name, lambda tally: sum(judged(tally)), "claims", packs, about, at_most=0)

    ours = tallies[PRODUCT]
    if packs := len(ours.sizes):
        about = "The pack cites a turn of the session in which the user spoke last."
        yield figure("covers_previous", lambda tally: percent(tally.covered), "%", packs, about, at_least=100)
        about = "Characters in parentheses with a source, date or verdict, and in lines that open with a verdict."
        yield figure("labels", lambda tally: 100 * tally.labels / sum(tally.sizes), "%", packs, about, at_most=15)
        yield wrong("merged_called_stale", "stale", "Main holds the commit or its subject, or the file as it was left.")
        yield wrong("false_verified", "verified", "The branch lacks the file, or both the commit and its subject.")
        yield figure("size", lambda tally: median(tally.sizes), "characters", packs, "Median.")
        about = "Median of context_resume once transcripts are read. Another build's is a command that also reads them."
        yield figure("time", lambda tally: 1000 * median(tally.seconds), "ms", len(ours.seconds), about, at_most=150)
    if ours.needs:
        about = "Model-labelled needs of a colleague with an answer string in the pack taken right after the session."
        yield figure("needs", lambda tally: percent(tally.needs), "%", len(ours.needs), about, at_least=80)

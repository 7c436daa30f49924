"""Lessons on replayed real histories: does a repeated misuse meet its remedy, and is a success left in peace?"""

import json
import logging
import random
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from uuid import uuid4

from eval.audit import transcripts
from eval.audit.transcripts import Call
from eval.inputs import Inputs
from eval.metrics import percent
from eval.peers.systems import PATIENCE, DejaVu
from eval.replay import Replay, Session, replayed
from eval.results import PRODUCT, Figure
from eval.staged import History, histories

SESSIONS, SUCCESSES = 4, 50
"""The successes of a history are drawn from a few of its sessions, since starting one is what takes time."""
FOLLOWING = 8
_COMPLAINT = re.compile(
    r"(?i)^.{0,60}?(?:(?:unknown|unrecognized|invalid|illegal|unexpected) (?:\w+ )?(?:flag|option|argument|\w*command|field)"
    r"|(?:command|script|module|file) not found|missing script|no matches found|no such file|not a git repo|did not match any"
    r"|are ignored by|no upstream|permission denied|not permitted|\.lock|failed to sign|already in use|^usage:).*"
)
_LOOKED_IN_VAIN = re.compile(
    r"(?:ls|cat|rg|grep|wc|head|tail|sed|nl|awk|diff|du|find|stat): .*No such file|.*no matches found: (?!-)[^\[?]*$"
)
"""The shell's complaint about an option, a URL or a path with brackets is a misuse: they needed quotes."""
_RED = re.compile(r"(?m)^\W*(?:FAIL|fail\))|\d+ fail")


@dataclass
class Stop:
    at: datetime
    session: Session
    call: Call | None
    """None at the start of a session, where the pack is taken."""
    remedies: set[str] = field(default_factory=set)
    """Empty for a command that succeeded."""


@dataclass
class Tally:
    met: list[bool] = field(default_factory=list)
    spoke: list[bool] = field(default_factory=list)


def run(inputs: Inputs) -> Iterator[Figure]:
    tallies: dict[str, Tally] = defaultdict(Tally)
    given = histories(inputs)
    logging.getLogger("client").setLevel(logging.ERROR)  # It warns at each call of a tool that is not listed.
    for history in given:
        _measure(history, tallies)
    ours, replays = tallies.pop(PRODUCT), f"Replays of {', '.join(history.name for history in given)}."
    if ours.met:
        about = f"Repeated misuses at which the pack's lessons or the hook hold a command that had worked. {replays}"
        peers = {name: percent(tally.met) for name, tally in tallies.items()}
        yield Figure("remedy_met", percent(ours.met), "%", len(ours.met), peers, about, at_least=80, model=None)
    about = f"Sampled commands that succeeded, at which the tool hook says anything. {replays}"
    peers = {name: percent(tally.spoke) for name, tally in tallies.items()}
    yield Figure("speaks_on_success", percent(ours.spoke), "%", len(ours.spoke), peers, about, at_most=3, model=None)


def _complaint(call: Call) -> str | None:
    """From the raw output, by a rule that shares nothing with the product's. A pipe may hide the exit code."""
    lines = call.output.splitlines()
    if _RED.search(call.output) or not (call.failed or len(lines) <= 3):
        return None
    found = next(filter(None, (_COMPLAINT.match(line[:300]) for line in lines)), None)
    return re.sub(r"\d+", "", found[0]).strip() if found and not _LOOKED_IN_VAIN.match(found[0]) else None


def _steps(command: str) -> set[str]:
    """The first three words of each step that does more than trim or label output."""
    parts = re.split(r"&&|\|\||[;\n]| \| ", re.sub(r" \d?>\S+", "", command))
    return {" ".join(part.split()[:3]) for part in parts if not re.match(r"\s*(?:$|head|tail|echo)", part)}


def _remedies(call: Call, following: list[Call]) -> set[str]:
    """The steps that worked soon afterwards, and share most of their words with a step of the failed command."""
    wrong = [set(step.split()) for step in _steps(call.command)]
    worked = [later for later in following if not later.failed and not _complaint(later)]
    steps = {step for later in worked for step in _steps(later.command)}
    return {step for step in steps if any(2 * len(words & set(step.split())) >= len(words) for words in wrong)}


def _stops(replay: Replay) -> list[Stop]:
    sessions = {session.path: session for session in replay.sessions}
    read = transcripts.read(replay.history).calls.values()
    calls = sorted((c for c in read if c.required and c.ended and c.file in sessions), key=lambda call: call.at)
    earlier: dict[str, list[Call]] = defaultdict(list)
    misuses, successes = [], []
    for call in calls:
        if complaint := _complaint(call):
            remedies = set()
            for before in earlier[complaint]:
                between = [c for c in calls if c.file == before.file and before.at < c.at < call.at]
                remedies |= _remedies(before, between[:FOLLOWING])
            if remedies:
                misuses.append(Stop(call.at, sessions[call.file], call, remedies))
            earlier[complaint].append(call)
        elif not (call.failed or call.running):
            successes.append(Stop(call.at, sessions[call.file], call))
    chance, paths = random.Random(0), sorted({stop.session.path for stop in successes})
    drawn = chance.sample(paths, min(SESSIONS, len(paths)))
    successes = [stop for stop in successes if stop.session.path in drawn]
    stops = misuses + chance.sample(successes, min(SUCCESSES, len(successes)))
    starts = {stop.session.path: Stop(stop.session.first.at, stop.session, None) for stop in stops}
    return sorted([*starts.values(), *stops], key=lambda stop: stop.at)


def _measure(history: History, tallies: dict[str, Tally]) -> None:
    with replayed(history) as replay:
        box, packs, folders = replay.box, dict[Path, str](), dict[Path, Path]()
        peer = DejaVu(program) if (program := shutil.which("deja")) else None
        if peer:
            peer.move_in(replay.home)
        for stop in _stops(replay):
            path = stop.session.path
            if stop.call is None:
                folders[path] = replay.advance(stop.at, stop.session, stop.session.first.branch)
                box.core.refresh()
                box.cli("ingest")
                pack = box.tool("context_resume", project=str(folders[path]))
                packs[path] = pack.partition("## Lessons")[2].partition("\n## ")[0]
                if peer:
                    peer.cli("index")
                continue
            replay.write_until(stop.at)
            box.cli("ingest")
            event = _event(stop.call, replay, folders[path])
            told = {PRODUCT: _context(box.tool("hook", **event))}
            if peer:
                told[peer.name] = _told_by(peer, event)
            for name, text in told.items():
                if stop.remedies:
                    heard = text + (packs[path] if name == PRODUCT else "")
                    tallies[name].met.append(_holds(heard, stop.remedies, replay))
                else:
                    tallies[name].spoke.append(bool(text))


def _moved(text: str, replay: Replay) -> str:
    return text.replace(str(replay.history.home), str(replay.home))


def _event(call: Call, replay: Replay, folder: Path) -> dict[str, object]:
    """As the call's client sends it, in a new context each time, so that nothing is held back as already told."""
    command, output = _moved(call.command, replay), _moved(call.output, replay)
    event = {"session_id": str(uuid4()), "cwd": str(folder), "tool_name": "Bash", "tool_input": {"command": command}}
    if call.file in replay.history.transcripts["codex"]:
        return {**event, "hook_event_name": "PostToolUse", "tool_response": output}
    if call.failed:
        return {**event, "hook_event_name": "PostToolUseFailure", "error": output}
    return {**event, "hook_event_name": "PostToolUse", "tool_response": {"stdout": output, "stderr": ""}}


def _context(output: str) -> str:
    return str(json.loads(output)["hookSpecificOutput"]["additionalContext"]) if output.strip() else ""


def _told_by(peer: DejaVu, event: dict[str, object]) -> str:
    """Its hook comes before the command, and the model reads it afterwards."""
    before = {name: event[name] for name in ("session_id", "cwd", "tool_name", "tool_input")}
    output = subprocess.check_output(
        [*peer.program, "hook-tool"],
        input=json.dumps(before | {"hook_event_name": "PreToolUse"}),
        env=peer.environment,
        cwd=str(event["cwd"]),
        encoding="utf-8",
        timeout=PATIENCE,
    )
    return _context(output)


def _holds(text: str, remedies: set[str], replay: Replay) -> bool:
    """The quotation of the command that failed earns nothing."""
    text = re.sub(r"`[^\n]*?` failed with", "", text)
    return any(_moved(remedy, replay) in text for remedy in remedies)

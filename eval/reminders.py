"""The prompt hook on replayed real histories: does it answer questions, and is it silent otherwise?"""

import json
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import median
from typing import TypeVar
from uuid import uuid4

from eval.audit import transcripts
from eval.inputs import ROOT, Inputs, json_lines
from eval.metrics import percent
from eval.peers.comparison import leave_network
from eval.peers.systems import PATIENCE, DejaVu, installed
from eval.questions import TUNED_ON, Question, about
from eval.replay import Replay, Session, replayed
from eval.results import PRODUCT, Figure
from eval.staged import histories
from memory_core.base.text import line
from memory_core.history import capture
from memory_core.recall.reminders import remind

_PROMPTS, _PEERS_PROMPTS, _FOREIGN, _TEXTS = 400, 10, 30, 100
"""At most so many of each are taken, evenly spaced: the first three from each history."""
_T = TypeVar("_T")
Event = dict[str, str]


@dataclass
class Tally:
    answered: list[bool] = field(default_factory=list)
    foreign: list[bool] = field(default_factory=list)
    real: list[bool] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Hook:
    catch_up: Callable[[], object]
    tell: Callable[[Event], str]
    tally: Tally
    prompts: int

    def ask(self, prompt: str, session: str, folder: Path) -> str:
        start = time.perf_counter()
        event = {"hook_event_name": "UserPromptSubmit", "prompt": prompt, "session_id": session, "cwd": str(folder)}
        text = self.tell(event)
        self.tally.seconds.append(time.perf_counter() - start)
        return text


@dataclass(frozen=True)
class Reminder:
    session: str
    at: datetime
    prompt: str
    text: str


def run(inputs: Inputs) -> Iterator[Figure]:
    peers = [system for system in installed(embedding_peers=False) if isinstance(system, DejaVu)]
    tallies: dict[str, dict[str, Tally]] = defaultdict(lambda: defaultdict(Tally))
    sizes, texts = {}, list[str]()
    with ThreadPoolExecutor(1, initializer=leave_network) as offline:
        for history in histories(inputs):
            name, questions = about(history)
            with replayed(history) as replay:
                box = replay.box
                ours = partial(remind.text, box.core, folder=None, seconds=PATIENCE)
                hooks = [Hook(partial(capture.ingest, box.core), ours, tallies[name][PRODUCT], _PROMPTS)]
                for peer in peers:
                    peer.move_in(replay.home)
                    hooks.append(_peer_hook(peer, offline, tallies[name][peer.name]))
                folders, given = _play(replay, hooks)
                _ask_questions(hooks, questions, _foreign_questions(name), folders)
                texts += [_for_judging(replay, reminder) for reminder in given]
                sizes[name] = box.rows("SELECT count(*) AS turns FROM turns")[0].turns
    if inputs.texts:
        inputs.texts.mkdir(parents=True, exist_ok=True)
        for number, text in enumerate(_evenly(texts, _TEXTS), 1):
            (inputs.texts / f"{number:03}.txt").write_text(text, encoding="utf-8")
    if held_out := {name: tally for name, tally in tallies.items() if name not in TUNED_ON}:
        yield from _figures("held_out", held_out, targets=True)
    if tuned := {name: tally for name, tally in tallies.items() if name in TUNED_ON}:
        yield from _figures("tuned_on", tuned, targets=False)
    largest = max(sizes, key=lambda name: sizes[name])
    times = {system: round(1000 * median(tally.seconds), 1) for system, tally in tallies[largest].items()}
    timed = (
        f"Median over all prompts and questions on the largest history given, {largest}, with {sizes[largest]:,} turns. "
        "Ours is the service's work without the transport; a peer's hook is a process."
    )
    count = len(tallies[largest][PRODUCT].seconds)
    yield Figure("time", times.pop(PRODUCT), "ms", count, times, timed, at_most=20, model=None)


def _evenly(items: Sequence[_T], most: int) -> list[_T]:
    count = min(most, len(items))
    return [items[number * len(items) // count] for number in range(count)]


def _peer_hook(peer: DejaVu, offline: ThreadPoolExecutor, tally: Tally) -> Hook:
    def tell(event: Event) -> str:
        command, given = [*peer.program, "hook-prompt"], json.dumps(event)
        out = subprocess.check_output(
            command, input=given, env=peer.environment, cwd=event["cwd"], encoding="utf-8", timeout=PATIENCE
        )
        return str(json.loads(out.strip() or "{}").get("hookSpecificOutput", {}).get("additionalContext", ""))

    return Hook(
        lambda: offline.submit(peer.ingest, {}).result(),
        lambda event: offline.submit(tell, event).result(),
        tally,
        _PEERS_PROMPTS,
    )


def _play(replay: Replay, hooks: list[Hook]) -> tuple[dict[str, Path], list[Reminder]]:
    """Gives the hooks the real prompts in order. Returns each session's folder, and the first hook's reminders."""
    sessions = {session.path: session for session in replay.sessions}
    spoken = transcripts.read(replay.history).said
    prompts = [said for said in spoken if said.kind == "prompt" and said.required and said.file in sessions]
    prompts.sort(key=lambda said: said.at)
    samples = [set(_evenly(prompts, hook.prompts)) for hook in hooks]
    clones: dict[Path, Path] = {}

    def advance(at: datetime) -> None:
        begun: dict[Path, Session] = {each.cwd: each for each in replay.sessions if each.first.at <= at}
        for cwd in begun.keys() - clones.keys():
            clones[cwd] = replay.advance(at, begun[cwd], begun[cwd].first.branch)
        replay.write_until(at)

    given = []
    for said in prompts:
        session = sessions[said.file]
        for hook, sample in zip(hooks, samples, strict=True):
            if said in sample and said.at >= session.first.at:
                advance(said.at)
                hook.catch_up()
                text = hook.ask(said.text, session.id, clones[session.cwd])
                hook.tally.real.append(bool(text))
                if text and hook is hooks[0]:
                    given.append(Reminder(session.id, said.at, said.text, text))
    advance(max(session.last.at for session in replay.sessions) + timedelta(days=1))
    return {session.id: clones[session.cwd] for session in replay.sessions}, given


def _foreign_questions(name: str) -> list[str]:
    """Sets whose names differ only in a number are about one repository."""
    paths = sorted((ROOT / "eval/data/questions").glob("*.jsonl"))
    others = [path for path in paths if path.stem.rstrip("0123456789") != name.rstrip("0123456789")]
    return _evenly([row["question"] for path in others for row in json_lines(path.read_bytes())], _FOREIGN)


def _ask_questions(hooks: list[Hook], questions: list[Question], foreign: list[str], folders: dict[str, Path]) -> None:
    """Each as the first prompt of a new session, once the history has ended."""
    for hook in hooks:
        hook.catch_up()
        for question in questions:
            text = hook.ask(question.question, str(uuid4()), folders[question.session])
            hook.tally.answered.append(question.is_answered_by(text))
        for prompt in foreign:
            hook.tally.foreign.append(bool(hook.ask(prompt, str(uuid4()), folders[questions[0].session])))


def _for_judging(replay: Replay, reminder: Reminder) -> str:
    """A reminder between its prompt and what the session, which never saw it, went on to say and do."""
    with replay.box.core.db.begin() as tx:
        after = tx.tuples(
            """SELECT who, what FROM (
                   SELECT session_id, at, role AS who, text AS what FROM turns UNION ALL
                   SELECT session_id, at, 'call', coalesce(command, array_to_string(paths, ' ')) FROM calls) done
               JOIN sessions s ON s.id = session_id WHERE s.name = %(name)s AND done.at > %(at)s AND what <> ''
               ORDER BY done.at LIMIT 20""",
            name=reminder.session,
            at=reminder.at,
        )
    digest = "\n".join(f"{who}: {line(what, 150 if who == 'call' else 600)}" for who, what in after)
    return f"# Prompt\n{reminder.prompt}\n\n# Reminder\n{reminder.text}\n\n# What the session did next\n{digest}\n"


def _figures(group: str, tallies: dict[str, dict[str, Tally]], *, targets: bool) -> Iterator[Figure]:
    def figure(name: str, cases: Callable[[Tally], list[bool]], text: str, **target: float) -> Figure:
        pooled: dict[str, list[bool]] = defaultdict(list)
        for by_system in tallies.values():
            for system, tally in by_system.items():
                pooled[system] += cases(tally)
        ours = pooled.pop(PRODUCT)
        beside = {system: percent(scores) for system, scores in pooled.items()}
        limits = (target.get("at_least"), target.get("at_most")) if targets else (None, None)
        text += f" Replays of {', '.join(tallies)}."
        return Figure(f"{group}.{name}", percent(ours), "%", len(ours), beside, text, *limits, model=None)

    text = "Model-written questions, given as prompts, with an answer string in the hook's text."
    yield figure("answers", lambda tally: tally.answered, text, at_least=40)
    yield figure("speaks_on_foreign", lambda tally: tally.foreign, "Questions about other repositories.", at_most=15)
    text = f"Real prompts in order, at most {_PROMPTS} of each history; a peer gets {_PEERS_PROMPTS} of each."
    yield figure("speaks_on_real", lambda tally: tally.real, text, at_most=20)

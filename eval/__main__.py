"""Runs evals on throwaway databases, and updates their figures in the results file."""

import argparse
import signal
import sys
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from eval import (
    audit,
    cards,
    corrections,
    decay,
    dedup,
    faults,
    habits,
    handoff,
    lessons,
    locomo,
    memories,
    packs,
    questions,
    redaction,
    reminders,
    results,
    savings,
    suggestions,
    superseded,
    tokens,
)
from eval.inputs import ROOT, Inputs, NotGiven
from eval.peers import comparison, histories
from eval.results import Figure
from eval.speed import doors, growth, history, upkeep
from eval.speed import memories as memory_speed
from memory_core.base.errors import MemcoreError

Part = Callable[[Inputs], Iterator[Figure]]
HISTORY_PARTS: dict[str, Part] = {
    "audit": audit.run,
    "questions": questions.run,
    "packs": packs.run,
    "lessons": lessons.run,
    "suggestions": suggestions.run,
    "cards": cards.run,
    "reminders": reminders.run,
    "savings": savings.run,
    "peers_history": histories.run,
    "speed_history": doors.run_on_histories,
}
PARTS: dict[str, Part] = {
    "locomo": locomo.run,
    "dedup": dedup.run,
    "corrections": corrections.run,
    "memories": memories.run,
    "decay": decay.run,
    "superseded": superseded.run,
    "handoff": handoff.run,
    "tokens": tokens.run,
    "redaction": redaction.run,
    "habits": habits.run,
    "speed_500mb": history.run,
    "speed_upkeep": upkeep.run,
    "speed_memories": memory_speed.run,
    "speed_growth": growth.run,
    "speed_doors": doors.run,
    "peers_small": comparison.run,
    "faults": faults.run,
    **HISTORY_PARTS,
}


def _parts(name: str) -> list[str]:
    """`speed` names all of `speed_…`."""
    if not (named := [part for part in PARTS if name in (part, part.partition("_")[0])]):
        raise argparse.ArgumentTypeError(f"{name} is not one of {', '.join(PARTS)}")
    return named


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text).resolve()


def _path(text: str) -> Path:
    return Path(text).absolute()


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m eval", description=__doc__)
    parser.add_argument("parts", nargs="*", type=_parts, metavar="PART", help=f"{', '.join(PARTS)}; by default all")
    parser.add_argument("--locomo", type=_folder, metavar="DIR", help="LoCoMo, one JSON file for each conversation")
    parser.add_argument("--corpora", type=_folder, metavar="DIR", help="keeps generated transcripts for the next run")
    staged = "staged homes; with no part named, runs the parts that read them"
    parser.add_argument("--history", type=_folder, nargs="+", default=[], metavar="DIR", help=staged)
    parser.add_argument("--released", type=_path, metavar="PROGRAM", help="another build, to measure beside this one")
    parser.add_argument("--texts", type=_path, metavar="DIR", help="keeps packs, cards and reminders for judging")
    parser.add_argument("--kills", type=int, metavar="N", help="about how many kills `faults` makes, in place of 200")
    parser.add_argument("--output", type=Path, metavar="FILE", default=ROOT / "eval/results.json")
    given = parser.parse_args(arguments)
    commit = results.commit()
    inputs = Inputs(given.locomo, given.corpora, tuple(given.history), given.released, given.texts, given.kills)
    default = HISTORY_PARTS if given.history else PARTS
    for name in dict.fromkeys(chain(*given.parts or [default])):
        try:
            figures = list(PARTS[name](inputs))
        except NotGiven as option:
            print(f"{name}: skipped, since it needs {option} (see eval/data/README.md).", flush=True)
            continue
        results.update(given.output, name, figures, commit)
        print(f"{name}:", *(f"  {figure}" for figure in figures), sep="\n", flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that a sandbox still stops its Postgres.
    try:
        main(sys.argv[1:])
    except MemcoreError as error:
        sys.exit(f"eval: {error}")
